package file_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"testing/fstest"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
)

var errNoSuchUpload = fmt.Errorf("no such upload: %w", fs.ErrNotExist)

// bucket is an object store in memory: flat keys, whole objects, and uploads that show only once completed.
type bucket struct {
	mu      sync.Mutex
	objects map[string][]byte
	uploads map[string]*upload
	begun   int
	// replaces is for a store with no conditional writes.
	replaces bool
}

type upload struct {
	key  string
	data []byte
}

func newBucket() *bucket {
	return &bucket{objects: map[string][]byte{}, uploads: map[string]*upload{}}
}

// contents lists the objects, and the unfinished uploads under hidden names.
func (b *bucket) contents() tree {
	b.mu.Lock()
	defer b.mu.Unlock()
	files := tree{}
	for key, data := range b.objects {
		files[key[1:]] = string(data)
	}
	for id, u := range b.uploads {
		files[".haul-unfinished-"+id+u.key] = ""
	}
	return files
}

func (b *bucket) store(key string, data []byte) error {
	if _, used := b.objects[key]; used && !b.replaces {
		return fs.ErrExist
	}
	b.objects[key] = data
	return nil
}

// client is a process's connection to a bucket. Its hooks may be nil.
type client struct {
	*bucket
	// An error from before takes a request's place, and one from after that of its reply.
	before, after func(op, key string) error
}

var _ file.Uploader = client{}

func (c client) request(ctx context.Context, op, key string, do func() error) (err error) {
	if c.before != nil {
		err = c.before(op, key)
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	c.mu.Lock()
	err = do()
	c.mu.Unlock()
	if c.after != nil {
		if lost := c.after(op, key); lost != nil {
			return lost
		}
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: key, Err: err}
	}
	return nil
}

func (c client) Connect(context.Context, haul.Env) (file.Conn, error) { return c, nil }
func (client) Close(context.Context) error                            { return nil }
func (client) MkdirAll(context.Context, string) error                 { return nil }
func (client) Rename(context.Context, string, string) error           { panic("a bucket cannot rename") }

func describe(name string, size int, mode fs.FileMode) fs.FileInfo {
	info, _ := fstest.MapFS{name: {Data: make([]byte, size), Mode: mode}}.Stat(name)
	return info
}

func (b *bucket) below(dir string) (entries []fs.FileInfo) {
	seen := map[string]bool{}
	for key, data := range b.objects {
		rest, ok := strings.CutPrefix(key, strings.TrimSuffix(dir, "/")+"/")
		switch name, _, deeper := strings.Cut(rest, "/"); {
		case !ok:
		case !deeper:
			entries = append(entries, describe(name, len(data), 0))
		case !seen[name]:
			seen[name] = true
			entries = append(entries, describe(name, 0, fs.ModeDir))
		}
	}
	return entries
}

func (c client) Stat(ctx context.Context, key string) (info fs.FileInfo, err error) {
	err = c.request(ctx, "stat", key, func() error {
		switch data, ok := c.objects[key]; {
		case ok:
			info = describe(path.Base(key), len(data), 0)
		case len(c.below(key)) > 0:
			info = describe(path.Base(key), 0, fs.ModeDir)
		default:
			return fs.ErrNotExist
		}
		return nil
	})
	return info, err
}

func (c client) List(ctx context.Context, dir string) (entries []fs.FileInfo, _ error) {
	if err := c.request(ctx, "list", dir, func() error { entries = c.below(dir); return nil }); err != nil {
		return nil, err
	}
	return entries, nil
}

type object struct{ *bytes.Reader }

func (object) Close() error { return nil }

func (c client) Open(ctx context.Context, key string) (source file.Source, err error) {
	err = c.request(ctx, "open", key, func() error {
		data, ok := c.objects[key]
		if !ok {
			return fs.ErrNotExist
		}
		source = object{bytes.NewReader(data)}
		return nil
	})
	return source, err
}

// body is sent when it is closed.
type body struct {
	bytes.Buffer
	send func(data []byte) error
}

func (b *body) Close() error { return b.send(b.Bytes()) }

func (c client) Create(ctx context.Context, key string) (io.WriteCloser, error) {
	return &body{send: func(data []byte) error {
		return c.request(ctx, "put", key, func() error { return c.store(key, data) })
	}}, nil
}

func (c client) Remove(ctx context.Context, key string) error {
	return c.request(ctx, "remove", key, func() error {
		delete(c.objects, key)
		return nil
	})
}

func (c client) Upload(ctx context.Context, key string) (id string, _ io.WriteCloser, _ error) {
	err := c.request(ctx, "begin", key, func() error {
		c.begun++
		id = fmt.Sprint(c.begun)
		c.uploads[id] = &upload{key: key}
		return nil
	})
	if err != nil {
		return "", nil, err
	}
	return id, &body{send: func(data []byte) error {
		return c.onUpload(ctx, "part", key, id, func(u *upload) error {
			u.data = data
			return nil
		})
	}}, nil
}

func (c client) onUpload(ctx context.Context, op, key, id string, do func(*upload) error) error {
	return c.request(ctx, op, key, func() error {
		if u := c.uploads[id]; u != nil && u.key == key {
			return do(u)
		}
		return errNoSuchUpload
	})
}

func (c client) Uploads(ctx context.Context, key string) (map[string]int64, error) {
	sizes := map[string]int64{}
	err := c.request(ctx, "uploads", key, func() error {
		for id, u := range c.uploads {
			if u.key == key {
				sizes[id] = int64(len(u.data))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return sizes, nil
}

func (c client) Complete(ctx context.Context, key, id string) error {
	return c.onUpload(ctx, "complete", key, id, func(u *upload) error {
		err := c.store(key, u.data)
		if err == nil {
			delete(c.uploads, id)
		}
		return err
	})
}

func (c client) Abort(ctx context.Context, key, id string) error {
	return c.onUpload(ctx, "abort", key, id, func(*upload) error {
		delete(c.uploads, id)
		return nil
	})
}
