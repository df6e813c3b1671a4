package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/step"
)

// Input returns a file system for a [Reader], in which any path names one file: the content of a stream
// such as standard input. The first run copies that to a temporary file, so it can be read in parallel and again.
func Input(from io.Reader) System { return &input{from: from, done: make(chan struct{})} }

type input struct {
	from io.Reader
	once sync.Once
	done chan struct{}

	// These are set before done is closed. The file is closed when it is collected.
	file *os.File
	info fs.FileInfo
	err  error
}

func (*input) URL(string) string { return "standard input" }

func (in *input) Connect(ctx context.Context, env haul.Env) (Conn, error) {
	if env.Distributed {
		return nil, errors.New("a stream such as standard input cannot span machines")
	}
	in.once.Do(func() {
		go func() { // no context can end a read
			defer close(in.done)
			if err := in.spool(); err != nil {
				in.err = fmt.Errorf("keep the input in a temporary file: %w", err)
			}
		}()
	})
	defer step.Excuse(ctx)() // the program that writes the stream may take any time
	select {
	case <-in.done:
		return inputConn{in}, in.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (in *input) spool() (err error) {
	if in.file, err = os.CreateTemp("", "haul-input-"); err != nil {
		return err
	}
	_ = os.Remove(in.file.Name()) // where an open file can lose its name, not even a crash leaves it behind
	if _, err = io.Copy(in.file, in.from); err != nil {
		return err
	}
	info, err := in.file.Stat()
	in.info = inputInfo{info, time.Now()}
	return err
}

// inputInfo has a finer time than the disk may keep, so that no later input passes for this one.
type inputInfo struct {
	fs.FileInfo
	ended time.Time
}

func (i inputInfo) ModTime() time.Time { return i.ended }

type inputConn struct{ *input }

func (c inputConn) Stat(context.Context, string) (fs.FileInfo, error) { return c.info, nil }

func (c inputConn) Open(ctx context.Context, _ string) (Source, error) {
	return inputSource{localSource{ctx, c.file}}, nil
}

func (inputConn) List(context.Context, string) ([]fs.FileInfo, error) { return nil, nil }
func (inputConn) Create(context.Context, string) (io.WriteCloser, error) {
	return nil, errors.ErrUnsupported
}
func (inputConn) MkdirAll(context.Context, string) error       { return errors.ErrUnsupported }
func (inputConn) Rename(context.Context, string, string) error { return errors.ErrUnsupported }
func (inputConn) Remove(context.Context, string) error         { return errors.ErrUnsupported }
func (inputConn) Close(context.Context) error                  { return nil }

type inputSource struct{ localSource }

func (inputSource) Close() error { return nil }
