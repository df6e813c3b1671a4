package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	gohdfs "github.com/colinmarc/hdfs/v2"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/retry"
)

const (
	// writeStep bounds what the driver buffers.
	writeStep = 256 << 10
	// pipelineTries is how many pipelines one block may be offered, and after how many it makes do with one node fewer.
	pipelineTries, triesBeforeFewerReplicas = 40, 4
)

// upload is a file being written. After one failure it never completes the file.
type upload struct {
	conn    *conn
	ctx     context.Context
	path    string
	written int64
	reduced bool // the file has one replica fewer until it is complete
	err     error

	// All nil while the file is not open.
	client  *client
	release func() bool
	file    *gohdfs.FileWriter
}

func (c *conn) Create(ctx context.Context, name string) (io.WriteCloser, error) {
	u := &upload{conn: c, ctx: ctx, path: c.absolute(name)}
	if err := u.create(false); err != nil {
		return nil, failure(ctx, "create", name, err)
	}
	return u, nil
}

// create makes the file. If ours is set, a file of that name is left from an earlier try.
func (u *upload) create(ours bool) error {
	return u.open(func(cl *client) (*gohdfs.FileWriter, error) {
		folder, err := cl.Stat(path.Dir(u.path))
		if err != nil {
			return nil, err
		}
		if err := refuseErasureCoding(folder); err != nil {
			return nil, err
		}
		if ours {
			err = cl.Remove(u.path)
		} else if _, err = cl.Stat(u.path); err == nil {
			return nil, fs.ErrExist
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		ours = true
		return cl.CreateFile(u.path, u.conn.Replication, u.conn.BlockBytes, u.conn.Perm&^0o111)
	})
}

func (u *upload) open(open func(*client) (*gohdfs.FileWriter, error)) error {
	cl, f, err := hold(u.ctx, u.conn, func(cl *client, _ bool) (*gohdfs.FileWriter, error) { return open(cl) })
	if err == nil {
		u.client, u.release, u.file = cl, cl.sockets.Bind(u.ctx), f
	}
	return err
}

func (u *upload) Write(p []byte) (n int, err error) {
	for n < len(p) && u.err == nil {
		inBlock := u.written % u.conn.BlockBytes
		step := p[n:][:min(int64(len(p)-n), writeStep, u.conn.BlockBytes-inBlock)]
		switch {
		case u.ctx.Err() != nil:
			err = context.Cause(u.ctx)
		case inBlock == 0:
			err = u.beginBlock(step)
		default:
			err = u.send(step)
		}
		u.err = failure(u.ctx, "write", u.path, err)
		if err == nil {
			n, u.written = n+len(step), u.written+int64(len(step))
		}
	}
	return n, u.err
}

func (u *upload) send(p []byte) error {
	_, err := u.file.Write(p)
	return u.conn.explain(err)
}

// beginBlock writes a block's first bytes. The NameNode goes on offering a dead DataNode for ten
// minutes, and the driver cannot exclude one, so the block is asked for until its pipeline works.
func (u *upload) beginBlock(p []byte) error {
	if u.written > 0 {
		if err := u.awaitNameNode(); err != nil {
			return err
		}
	}
	deadline := time.Now().Add(u.conn.Timeout)
	for try := 1; ; try++ {
		cause := u.send(p)
		if !retry.Transient(cause) || try == pipelineTries || time.Now().After(deadline) {
			return cause
		}
		if err := u.reopen(); err != nil {
			return fmt.Errorf("%w; then: %w", cause, err)
		}
		// On a small cluster, every full pipeline holds the dead node.
		if try == triesBeforeFewerReplicas && u.conn.Replication > 2 {
			u.reduced = true
		}
		if u.reduced {
			if err := u.conn.explain(u.client.SetReplication(u.path, uint16(u.conn.Replication-1))); err != nil {
				return err
			}
		}
	}
}

var errRecovering = haul.Retryable(errors.New("the NameNode has not closed the file"))

// reopen drops the block that failed, and opens the file after the blocks that are whole.
func (u *upload) reopen() error {
	_ = u.file.Abandon() // the length is checked below
	u.free(false)
	if u.written == 0 {
		return u.create(true)
	}
	err := u.open(func(cl *client) (*gohdfs.FileWriter, error) {
		if closed, err := cl.RecoverLease(u.path); !closed {
			if err == nil || strings.Contains(err.Error(), "AlreadyBeingCreatedException") { // replicas are still to be reported
				err = errRecovering
			}
			return nil, err
		}
		return cl.Append(u.path)
	})
	if err != nil {
		return err
	}
	return u.checkLength()
}

// checkLength compares the NameNode's count with ours.
func (u *upload) checkLength() error {
	size, err := u.listedSize()
	if err == nil && size != u.written {
		return haul.Retryable(fmt.Errorf("the NameNode has %d of %d bytes", size, u.written))
	}
	return err
}

// awaitNameNode waits out a failover before a step that the driver cannot repeat.
func (u *upload) awaitNameNode() error {
	_, err := u.listedSize()
	return err
}

func (u *upload) listedSize() (size int64, err error) {
	err = u.conn.retries().Do(u.ctx, retry.Transient, func() error {
		info, err := u.client.Stat(u.path)
		if err == nil {
			size = info.Size()
		}
		return u.conn.explain(err)
	})
	return size, err
}

func (u *upload) Close() error {
	err := u.err
	if err == nil {
		err = failure(u.ctx, "close", u.path, u.complete())
	}
	u.free(err == nil)
	u.err = cmp.Or(err, fs.ErrClosed)
	return err
}

// complete returns nil once the NameNode has closed the file at its full length.
func (u *upload) complete() error {
	if err := cmp.Or(context.Cause(u.ctx), u.awaitNameNode()); err != nil {
		return err
	}
	replicating := func(err error) bool { return errors.Is(err, gohdfs.ErrReplicating) }
	err := u.conn.retries().Do(u.ctx, replicating, func() error {
		closeErr := u.file.Close()
		if closeErr != nil && !replicating(closeErr) {
			return u.conn.explain(closeErr)
		}
		// The driver names the last block only once. If the NameNode missed it, waiting is no use.
		return cmp.Or(u.checkLength(), closeErr)
	})
	if replicating(err) {
		return haul.Retryable(fmt.Errorf("the file has too few replicas after %v: %w", u.conn.Timeout, gohdfs.ErrReplicating))
	}
	if err == nil && u.reduced {
		u.conn.logger.Warn("a DataNode is out of reach, so a file has one replica fewer until the NameNode copies it", "path", u.path)
		err = u.conn.explain(u.client.SetReplication(u.path, uint16(u.conn.Replication)))
	}
	return err
}

func (u *upload) free(completed bool) {
	if u.file == nil {
		return
	}
	if !completed {
		u.client.sockets.Close()
		_ = u.file.Abandon() // only to end the driver's goroutines: the caller removes the file
	}
	u.conn.giveBack(u.client, u.release())
	u.client, u.release, u.file = nil, nil, nil
}
