package ftp

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"sync"

	"github.com/rowhaul/haul/file"
)

const maxLinks = 40

var (
	_ file.Resolver = (*conn)(nil)

	errNotAFolder = errors.New("it is not a folder")
)

func (c *conn) Resolve(ctx context.Context, name string) (server, resolved string, err error) {
	err = c.with(ctx, func(cl *client) (err error) {
		resolved, err = c.resolve(cl, c.absolute(name))
		return err
	})
	return c.server, resolved, c.failure(ctx, "resolve", name, err)
}

func (c *conn) resolve(s session, name string) (string, error) {
	for range maxLinks {
		resolved, err := s.resolve(name)
		if !errors.Is(err, errNotAFolder) {
			return resolved, err
		}
		dir, err := s.resolve(path.Dir(name))
		if err != nil {
			return "", err
		}
		if _, listed := c.links.listed.Load(path.Dir(name)); !listed {
			entries, err := s.list(dir)
			if err != nil && !errors.Is(classify(err), fs.ErrPermission) {
				return "", err
			}
			c.links.note(path.Dir(name), entries)
		}
		target := c.links.follow(name)
		if target == "" {
			return path.Join(dir, path.Base(name)), nil
		}
		name = target
		if !path.IsAbs(target) {
			name = path.Join(dir, target)
		}
	}
	return "", errors.New("it leads through too many links")
}

// links is what FTP's listings have told of links to files, about which there is no other way to ask.
type links struct {
	listed sync.Map // of folders
	byPath sync.Map // the entry of each link
	files  sync.Map // a path for each unique
}

func (l *links) note(dir string, entries []fs.FileInfo) {
	l.listed.Store(dir, nil)
	for _, info := range entries {
		switch e, _ := info.(entry); {
		case e.mode == fs.ModeSymlink:
			l.byPath.Store(path.Join(dir, e.name), e)
		case e.unique != "":
			l.files.Store(e.unique, path.Join(dir, e.name))
		}
	}
}

// follow returns where a link leads, or nothing. A file that was never listed goes by its first link.
func (l *links) follow(name string) string {
	value, _ := l.byPath.Load(name)
	link, _ := value.(entry)
	if link.target != "" || link.unique == "" {
		return link.target
	}
	value, _ = l.files.LoadOrStore(link.unique, name)
	if target, _ := value.(string); target != name {
		return target
	}
	return ""
}
