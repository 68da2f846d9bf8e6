//go:build towtank_lockstep_1

// The runtime's part of lockstep: a clock that is set from outside, randomness from a seed, and word of when no
// goroutine can run.

package runtime

import "internal/runtime/atomic"

// TowtankOn is always true. The edits test it, so that the code which they cut off still counts as reachable.
var TowtankOn = true

// TowtankLastWords is called as the program exits of its own accord.
var TowtankLastWords = func() {}

var towtank struct {
	// The goroutine that waits for the others to block, and when the next timer was due as they had.
	waiter    guintptr
	nextTimer int64
	// The goroutine that was last given the processor.
	latest guintptr
	// Each use has a stream of its own, as the runtime's own draws depend on which thread runs a goroutine.
	general, selects, internal uint64
	// Apart from those, for what is drawn as the program starts and for each new thread.
	bootstrap uint64
	hasOutput atomic.Bool
}

// towtankStart runs before any package is initialized.
func towtankStart() {
	start := towtankNumber("TOWTANK_START_MICROS")
	if start == 0 {
		print("This program is built for lockstep. Start it with `towtank run` or `towtank explore`.\n")
		exit(2)
	}
	faketime = int64(start) * 1000
	towtank.general = towtankNumber("TOWTANK_RUN_SEED")
	towtank.selects = towtankDraw(&towtank.general)
	MemProfileRate = 0
	towtankStartThreads()
}

// towtankStartThreads makes ahead all that a program will need. The runtime makes one when none has gone idle yet, which
// is a race, and its memory would move what comes after. A map whose keys are pointers has its order from their addresses.
func towtankStartThreads() {
	const threads = 8
	for range threads {
		newm(func() { stopm(); schedule() }, nil, -1)
	}
	for idle := int32(0); idle < threads; osyield() {
		lock(&sched.lock)
		idle = sched.nmidle
		unlock(&sched.lock)
	}
}

func towtankNumber(variable string) (number uint64) {
	for _, digit := range gogetenv(variable) {
		number = number*10 + uint64(digit-'0')
	}
	return number
}

// towtankDraw is SplitMix64.
//
//go:nosplit
func towtankDraw(state *uint64) uint64 {
	*state += 0x9e3779b97f4a7c15
	z := *state
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// towtankOnGoroutine is false on the stacks of the scheduler and of signal handlers.
//
//go:nosplit
func towtankOnGoroutine() bool {
	running := getg()
	return running == running.m.curg
}

// towtankBeforeIdle gives the scheduler a goroutine to run where it would otherwise sleep.
func towtankBeforeIdle(nextTimer int64) (*g, bool) {
	waiter := towtank.waiter.ptr()
	towtank.waiter, towtank.nextTimer = 0, nextTimer
	return waiter, false
}

// towtankPassOn sends a signal to the thread of the goroutine that has the processor, unless this is that thread. A
// dump of stacks begins with the thread that got the signal.
func towtankPassOn(signal uint32) bool {
	latest := towtank.latest.ptr()
	if latest == nil || latest.m == nil || latest.m == getg().m {
		return false
	}
	signalM(latest.m, int(signal))
	return true
}

// TowtankAwaitIdle returns once no other goroutine can run, with the time of the next timer, or 0 if there is none.
func TowtankAwaitIdle() int64 {
	towtank.waiter.set(getg())
	gopark(nil, nil, waitReasonZero, traceBlockGeneric, 1)
	// The global queue gets a turn every so many ticks, and a collection takes any number of those.
	getg().m.p.ptr().schedtick = 1
	return towtank.nextTimer
}

// TowtankRandom draws from the run's seed.
func TowtankRandom() uint64 {
	return towtankDraw(&towtank.general)
}

// TowtankSetTime moves the clock. It never goes back.
func TowtankSetTime(nanos int64) {
	faketime = max(faketime, nanos)
}

// TowtankTime reads the clock.
func TowtankTime() int64 {
	return faketime
}

// TowtankHasOutput reports whether anything was written to standard output or error since it was last asked.
func TowtankHasOutput() bool {
	had := towtank.hasOutput.Load()
	towtank.hasOutput.Store(false)
	return had
}

// TowtankExit ends the program with no goroutine run but for the hook that writes what a -cover build has counted.
func TowtankExit() {
	TowtankLastWords = func() {}
	runExitHooks(0)
	exit(0)
}
