//go:build towtank_lockstep_1

// A program's end of its link to towtank, which is the socket that it was given as standard input.
//
// The two take turns. towtank sends frames and then a Turn. The program runs until no goroutine can, and sends its
// frames and then Idle. Only one goroutine runs at a time and none is preempted, so nothing here needs a lock.
//
// Go 1.25 finds no standard package that is only in an overlay, so this joins a small one that imports nothing.

package nettrace

import (
	"internal/byteorder"
	"runtime"
	"syscall"
)

// The kinds of frame, each with its fields. They are the same in towtank's frames.rs.
const (
	Turn     = 'T' // the time, and how far the timers may run ahead
	Idle     = 'I' // the time, that of the next timer or 0, and whether there is output
	Request  = 'Q' // the method, the URL, the body, and then names and values of headers
	Response = 'R' // the status, the start of the body, whether more follows, and then headers
	Data     = 'D' // more of a body
	End      = 'E' // of a body, or from the program, of its interest in one
	Failure  = 'F' // why a Request or a Call has no Response
	Call     = 'C' // to a webhook: the port, the host, the path and the body
	Refused  = 'X' // what the program has tried that lockstep does not allow
)

// The collector runs after so many turns, since the size of the heap is not quite the same in any two runs.
const turnsPerCollection = 1000

// A Frame belongs to the exchange with its ID. Numbers are eight bytes, with the lowest first.
type Frame struct {
	Kind   byte
	ID     uint64
	Fields [][]byte
}

// Take is given each frame that is no Turn. It must not block.
var Take = func(frame Frame) {
	Send(Failure, frame.ID, []byte("connection refused"))
}

var (
	socket   int
	received []byte
	outbox   []byte
	scratch  [64 << 10]byte
)

func init() {
	socket, _ = syscall.Dup(0)
	if null, err := syscall.Open("/dev/null", syscall.O_RDONLY, 0); err == nil {
		_ = syscall.Dup3(null, 0, 0)
		_ = syscall.Close(null)
	}
	runtime.TowtankLastWords = tellTimeOfExit
	go takeTurns()
}

// tellTimeOfExit asks for one more turn, at which towtank finds the program gone. Its clock may have run ahead.
func tellTimeOfExit() {
	now := Number(runtime.TowtankTime() / 1000)
	Send(Idle, 0, now, now, Number(1))
	flush()
}

// Number makes a field.
func Number(number int64) []byte {
	return byteorder.LEAppendUint64(nil, uint64(number))
}

// Number reads a field.
func (frame Frame) Number(index int) int64 {
	return int64(byteorder.LEUint64(frame.Fields[index]))
}

// Send puts a frame among those that go out when the turn ends.
func Send(kind byte, id uint64, fields ...[]byte) {
	outbox = byteorder.LEAppendUint64(append(outbox, kind), id)
	outbox = byteorder.LEAppendUint32(outbox, uint32(len(fields)))
	for _, field := range fields {
		outbox = append(byteorder.LEAppendUint32(outbox, uint32(len(field))), field...)
	}
}

// Refuse tells towtank what the program has tried.
func Refuse(what string) {
	Send(Refused, 0, []byte(what))
}

func takeTurns() {
	for turn := 1; ; turn++ {
		frame := receive()
		for ; frame.Kind != Turn; frame = receive() {
			Take(frame)
		}
		runAhead(frame.Number(0), frame.Number(1))
		flush()
		if turn%turnsPerCollection == 0 {
			runtime.GC()
		}
	}
}

// runAhead goes from timer to timer until there is something to tell. Its times are in microseconds.
func runAhead(now, limit int64) {
	for {
		runtime.TowtankSetTime(now * 1000)
		next := (runtime.TowtankAwaitIdle() + 999) / 1000
		output := int64(0)
		if runtime.TowtankHasOutput() {
			output = 1
		}
		if output != 0 || len(outbox) > 0 || next == 0 || next > limit {
			Send(Idle, 0, Number(now), Number(next), Number(output))
			return
		}
		now = max(now, next)
	}
}

func receive() Frame {
	head := read(13)
	frame := Frame{head[0], byteorder.LEUint64(head[1:]), make([][]byte, byteorder.LEUint32(head[9:]))}
	for index := range frame.Fields {
		frame.Fields[index] = read(int(byteorder.LEUint32(read(4))))
	}
	return frame
}

// read holds up the whole program, which is the point. The end of the link is the end of the program.
// What it allocates must not depend on the pieces in which the bytes come.
func read(length int) []byte {
	taken := make([]byte, 0, length)
	for len(taken) < length {
		if len(received) == 0 {
			count, err := syscall.Read(socket, scratch[:])
			if err == syscall.EINTR {
				continue
			} else if count <= 0 {
				runtime.TowtankExit()
			}
			received = scratch[:count]
		}
		count := min(len(received), length-len(taken))
		taken, received = append(taken, received[:count]...), received[count:]
	}
	return taken
}

func flush() {
	for rest := outbox; len(rest) > 0; {
		count, err := syscall.Write(socket, rest)
		if err == syscall.EINTR {
			continue
		} else if err != nil {
			runtime.TowtankExit()
		}
		rest = rest[count:]
	}
	outbox = outbox[:0]
}
