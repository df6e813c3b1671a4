// Package remote adds contexts, time-outs and pooling to network clients that have none.
package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"time"
)

// DialFunc opens a network connection.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// dialTimeout is short so that a wrong address fails in seconds.
const dialTimeout = 10 * time.Second

// Sockets are the connections of one client. Closing them ends whatever the client waits for.
type Sockets struct {
	dial    DialFunc
	timeout time.Duration
	open    context.Context
	// Close closes every connection, and refuses new ones.
	Close func()
}

// NewSockets returns sockets on which no read or write waits longer than timeout. Dial may be nil.
func NewSockets(dial DialFunc, timeout time.Duration) *Sockets {
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	open, cancel := context.WithCancel(context.Background())
	return &Sockets{dial: dial, timeout: timeout, open: open, Close: cancel}
}

// Closed reports whether Close was called.
func (s *Sockets) Closed() bool { return s.open.Err() != nil }

// Bind closes the sockets if ctx ends before release is called. Release reports whether they are still open.
func (s *Sockets) Bind(ctx context.Context) (release func() bool) {
	stop := context.AfterFunc(ctx, s.Close)
	return func() bool { return stop() && !s.Closed() }
}

// Dial opens a TCP connection.
func (s *Sockets) Dial(address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.open, min(s.timeout, dialTimeout))
	defer cancel()
	conn, err := s.dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &socket{Conn: conn, timeout: s.timeout, forget: context.AfterFunc(s.open, func() { conn.Close() })}, nil
}

type socket struct {
	net.Conn
	timeout time.Duration
	forget  func() bool
}

func (s *socket) Read(p []byte) (int, error) {
	_ = s.SetReadDeadline(time.Now().Add(s.timeout)) // if this fails, so does the read
	return s.Conn.Read(p)
}

func (s *socket) Write(p []byte) (int, error) {
	_ = s.SetWriteDeadline(time.Now().Add(s.timeout))
	return s.Conn.Write(p)
}

// SetDeadline keeps a client from lifting the time-out.
func (*socket) SetDeadline(time.Time) error { return nil }

func (s *socket) Close() error {
	s.forget()
	return s.Conn.Close()
}

// Lost reports whether err comes from the network and not from a server's answer.
func Lost(err error) bool {
	_, isNet := errors.AsType[*net.OpError](err)
	return isNet || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrDeadlineExceeded)
}

// Failure names the operation and the path. Once ctx has ended, that is the cause of whatever failed.
func Failure(ctx context.Context, op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: cmp.Or(context.Cause(ctx), err)}
}

// Timeout returns a configured time-out, or the default of one minute.
func Timeout(configured time.Duration) time.Duration { return cmp.Or(max(configured, 0), time.Minute) }
