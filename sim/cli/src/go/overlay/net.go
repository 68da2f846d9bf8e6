//go:build towtank_lockstep_1

// A network in memory, on which a program can reach only itself. So any number of runs can use the same ports.

package net

import (
	towtank "internal/nettrace"
	"io"
	"os"
	"runtime"
	"syscall"
)

var (
	towtankOn        = runtime.TowtankOn
	towtankListeners = map[int]*towtankListener{}
	towtankLastPort  = 32767
)

type towtankListener struct {
	address  *TCPAddr
	incoming chan Conn
	closed   chan struct{}
}

// towtankConn is a pipe with the addresses of a socket.
type towtankConn struct {
	Conn
	local, remote Addr
}

func (conn towtankConn) LocalAddr() Addr  { return conn.local }
func (conn towtankConn) RemoteAddr() Addr { return conn.remote }

// towtankAddress reads an address of this machine. Any other gives nil.
func towtankAddress(network, address string) *TCPAddr {
	host, service, err := SplitHostPort(address)
	port, isName := parsePort(service)
	isLocal := host == "" || host == "localhost" || ParseIP(host).IsLoopback() || ParseIP(host).IsUnspecified()
	if err != nil || isName || !isLocal || network != "tcp" && network != "tcp4" && network != "tcp6" {
		return nil
	}
	if port == 0 {
		towtankLastPort++
		port = towtankLastPort
	}
	return &TCPAddr{IP: IPv4(127, 0, 0, 1), Port: port}
}

func towtankListen(network, address string) (Listener, error) {
	local := towtankAddress(network, address)
	if local == nil {
		towtank.Refuse("listen on " + network + " " + address)
		return nil, &OpError{Op: "listen", Net: network, Err: os.NewSyscallError("bind", syscall.EADDRNOTAVAIL)}
	} else if towtankListeners[local.Port] != nil {
		return nil, &OpError{Op: "listen", Net: network, Addr: local, Err: os.NewSyscallError("bind", syscall.EADDRINUSE)}
	}
	listener := &towtankListener{local, make(chan Conn, 128), make(chan struct{})}
	towtankListeners[local.Port] = listener
	return listener, nil
}

func (listener *towtankListener) Addr() Addr { return listener.address }

func (listener *towtankListener) Accept() (Conn, error) {
	select {
	case conn := <-listener.incoming:
		return conn, nil
	case <-listener.closed:
		return nil, &OpError{Op: "accept", Net: "tcp", Addr: listener.address, Err: ErrClosed}
	}
}

func (listener *towtankListener) Close() error {
	if towtankListeners[listener.address.Port] != listener {
		return &OpError{Op: "close", Net: "tcp", Addr: listener.address, Err: ErrClosed}
	}
	delete(towtankListeners, listener.address.Port)
	close(listener.closed)
	return nil
}

func towtankDial(network, address string) (Conn, error) {
	remote := towtankAddress(network, address)
	if remote == nil {
		// The address of a name server is the machine's, and says nothing about the program.
		if _, port, _ := SplitHostPort(address); port == "53" {
			towtank.Refuse("look up a name")
		} else {
			towtank.Refuse("connect to " + network + " " + address)
		}
	} else if listener := towtankListeners[remote.Port]; listener != nil {
		local := towtankAddress("tcp", ":0")
		near, far := towtankBufferedPipe()
		listener.incoming <- towtankConn{far, remote, local}
		return towtankConn{near, local, remote}, nil
	}
	return nil, &OpError{Op: "dial", Net: network, Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
}

// towtankBufferedPipe lets both ends write at once, as they do in a TLS handshake.
func towtankBufferedPipe() (Conn, Conn) {
	near, left := Pipe()
	right, far := Pipe()
	forward := func(to, from Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go forward(left, right)
	go forward(right, left)
	return near, far
}

// towtankSocket is for whatever asks for a socket by another way than a Dialer or a ListenConfig.
func towtankSocket(network string) (*netFD, error) {
	towtank.Refuse("open a " + network + " socket")
	return nil, os.NewSyscallError("socket", syscall.EPERM)
}

// TowtankIsOwn reports whether the program itself listens at an address.
func TowtankIsOwn(address string) bool {
	local := towtankAddress("tcp", address)
	return local != nil && towtankListeners[local.Port] != nil
}
