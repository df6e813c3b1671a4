package ftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"path"
	"strings"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/internal/store/remote"
)

// session is one login, in either protocol. It does one thing at a time, and takes absolute paths.
type session interface {
	home() (string, error)
	// peer tells the server from others.
	peer() string
	// resolve follows the links in a path, or fails with errNotAFolder if it can do that only for folders.
	resolve(path string) (string, error)
	stat(path string) (fs.FileInfo, error)
	list(dir string) ([]fs.FileInfo, error)
	mkdir(dir string) error
	rename(from, to string) error
	// replace is rename to a name that may be in use.
	replace(from, to string) error
	remove(path string, isDir bool) error
	download(path string, offset int64) (io.ReadCloser, error)
	upload(path string) (io.WriteCloser, error)
	// logOut is called once the sockets are closed.
	logOut()
}

type client struct {
	session
	sockets *remote.Sockets
	release func() bool // of the context that it is bound to
	used    time.Time
}

func (cl *client) Close() {
	cl.sockets.Close()
	cl.logOut()
}

// conn is one run's connection. It logs in as often as calls and open files overlap.
type conn struct {
	protocol string
	dial     remote.DialFunc
	timeout  time.Duration
	logIn    func(*remote.Sockets) (session, error)

	pool         remote.Pool[*client]
	server, home string
	links        links
}

func (c *conn) connect(ctx context.Context, user, address string) (file.Conn, error) {
	err := c.with(ctx, func(cl *client) (err error) {
		c.server = c.protocol + " " + user + "@" + cl.peer() // servers give each user a root of their own
		c.home, err = cl.home()
		return err
	})
	if err != nil {
		c.pool.Close()
		return nil, fmt.Errorf("log in to %s at %s as %s: %w", strings.ToUpper(c.protocol), address, user, cmp.Or(context.Cause(ctx), err))
	}
	return c, nil
}

func withPort(address, port string) (string, error) {
	if address == "" || strings.ContainsAny(address, "/@") {
		return "", errors.New("ftp: the address must be a host, or host:port")
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		return net.JoinHostPort(strings.Trim(address, "[]"), port), nil //nolint:nilerr // the port was left out
	}
	return address, nil
}

// urlOf names the user, since servers give each a root of their own.
func urlOf(scheme, user, address, port, name string) string {
	address, _ = withPort(address, port) // Connect reports what is wrong
	if !path.IsAbs(name) {
		name = "/~/" + name
	}
	return scheme + "://" + user + "@" + address + name
}

// trustIdle is how long a client may lie unused before it is asked whether the server has dropped it.
const trustIdle = time.Second

// take returns a client whose sockets close when ctx ends.
func (c *conn) take(ctx context.Context) (*client, error) {
	for ctx.Err() == nil {
		cl, ok := c.pool.Take()
		if !ok {
			return c.newClient(ctx)
		}
		cl.release = cl.sockets.Bind(ctx)
		if time.Since(cl.used) < trustIdle {
			return cl, nil
		}
		if _, err := cl.home(); err == nil {
			return cl, nil
		}
		cl.release()
		cl.Close()
	}
	return nil, context.Cause(ctx)
}

func (c *conn) newClient(ctx context.Context) (*client, error) {
	sockets := remote.NewSockets(c.dial, c.timeout)
	release := sockets.Bind(ctx)
	s, err := c.logIn(sockets)
	if err != nil {
		release()
		sockets.Close()
		return nil, classify(err)
	}
	return &client{session: s, sockets: sockets, release: release}, nil
}

// giveBack keeps the client, unless its last error leaves its state in doubt.
func (c *conn) giveBack(cl *client, err error) {
	cl.used = time.Now()
	if cl.release() && !errors.Is(classify(err), haul.ErrRetryable) {
		c.pool.Put(cl)
	} else {
		cl.Close()
	}
}

func (c *conn) with(ctx context.Context, f func(*client) error) error {
	cl, err := c.take(ctx)
	if err == nil {
		err = classify(f(cl))
		c.giveBack(cl, err)
	}
	return err
}

func (c *conn) failure(ctx context.Context, op, name string, err error) error {
	return remote.Failure(ctx, c.protocol+" "+op, name, classify(err))
}

func (c *conn) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(c.home, name)
}

func (c *conn) Stat(ctx context.Context, name string) (info fs.FileInfo, err error) {
	err = c.with(ctx, func(cl *client) (err error) {
		info, err = cl.stat(c.absolute(name))
		return err
	})
	return info, c.failure(ctx, "stat", name, err)
}

// List gives a symbolic link the size and kind of its target, if it has one.
func (c *conn) List(ctx context.Context, dir string) (entries []fs.FileInfo, err error) {
	err = c.with(ctx, func(cl *client) (err error) {
		if entries, err = cl.list(c.absolute(dir)); err != nil {
			return err
		}
		c.links.note(c.absolute(dir), entries)
		for i, entry := range entries {
			if entry.Mode()&fs.ModeSymlink == 0 {
				continue
			}
			if target, err := cl.stat(path.Join(c.absolute(dir), entry.Name())); err == nil {
				entries[i] = target
			} else if !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return nil
	})
	return entries, c.failure(ctx, "list", dir, err)
}

func (c *conn) MkdirAll(ctx context.Context, dir string) error {
	return c.failure(ctx, "mkdir", dir, c.with(ctx, func(cl *client) error { return mkdirAll(cl, c.absolute(dir)) }))
}

func mkdirAll(s session, dir string) error {
	info, err := s.stat(dir)
	if errors.Is(err, fs.ErrNotExist) && dir != "/" {
		if err := mkdirAll(s, path.Dir(dir)); err != nil {
			return err
		}
		refusal := s.mkdir(dir)
		if refusal == nil {
			return nil
		}
		if info, err = s.stat(dir); err != nil { // else another worker was first
			return refusal
		}
	}
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file: %w", dir, fs.ErrExist)
	}
	return err
}

// vacant returns nil if nothing has the name. Servers would replace a file without a word.
func vacant(s session, name string) error {
	_, err := s.stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return cmp.Or(err, fs.ErrExist)
}

// orMissing explains a refusal that is due to a missing path, since servers word these as they please.
func orMissing(s session, needed string, refusal error) error {
	if refusal != nil && !errors.Is(classify(refusal), haul.ErrRetryable) {
		if _, err := s.stat(needed); errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return refusal
}

func (c *conn) Rename(ctx context.Context, from, to string) error {
	return c.failure(ctx, "rename", from+" to "+to, c.with(ctx, func(cl *client) error {
		if err := vacant(cl, c.absolute(to)); err != nil {
			return err
		}
		return orMissing(cl, c.absolute(from), cl.rename(c.absolute(from), c.absolute(to)))
	}))
}

// Replace implements [file.Replacer].
func (c *conn) Replace(ctx context.Context, from, to string) error {
	return c.failure(ctx, "rename", from+" to "+to, c.with(ctx, func(cl *client) error {
		return orMissing(cl, c.absolute(from), cl.replace(c.absolute(from), c.absolute(to)))
	}))
}

func (c *conn) Remove(ctx context.Context, name string) error {
	return c.failure(ctx, "remove", name, c.with(ctx, func(cl *client) error {
		info, err := cl.stat(c.absolute(name))
		if err != nil {
			return err
		}
		return cl.remove(c.absolute(name), info.IsDir())
	}))
}

func (c *conn) Close(context.Context) error {
	c.pool.Close()
	return nil
}
