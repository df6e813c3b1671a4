// Package filelock has locks on the local disk, which end with their process.
package filelock

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/rowhaul/haul/connector"
)

// Take locks a file that exists only while it is held, or fails with
// [connector.ErrBusy]. Where the disk has no locks, the error is [errors.ErrUnsupported].
func Take(ctx context.Context, path string) (connector.Lock, error) {
	for ctx.Err() == nil {
		l := fileLock{flock.New(path, flock.SetPermissions(0o666))}
		switch locked, err := l.file.TryLock(); {
		case errors.Is(err, errors.ErrUnsupported), errors.Is(err, syscall.ENOLCK):
			return nil, errors.Join(errors.ErrUnsupported, err, os.Remove(path))
		case err != nil:
			return nil, err
		case !locked:
			return nil, connector.ErrBusy
		}
		err := l.Check(ctx)
		if err == nil {
			return l, nil
		}
		_ = l.file.Close() // the last holder has removed this file
		if !errors.Is(err, errLockRemoved) {
			return nil, err
		}
	}
	return nil, context.Cause(ctx)
}

var errLockRemoved = errors.New("was removed while the run held it")

type fileLock struct{ file *flock.Flock }

func (l fileLock) Check(context.Context) error {
	held, err := l.file.Stat()
	if err != nil {
		return err
	}
	named, err := os.Stat(l.file.Path())
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(held, named) {
		return fmt.Errorf("the lock %s %w", l.file.Path(), errLockRemoved)
	}
	return err
}

func (l fileLock) Release(ctx context.Context) error {
	removed := l.Check(ctx) != nil || os.Remove(l.file.Path()) == nil
	err := l.file.Close()
	if !removed {
		_ = os.Remove(l.file.Path()) // Windows removes only a file that no one has open
	}
	return err
}

// ForSQLite locks a file beside the database. To open and close the database itself would drop SQLite's own locks on it.
func ForSQLite(ctx context.Context, place connector.Place, name string) (connector.Lock, error) {
	file := place.Name[:max(strings.LastIndex(place.Name, ":"), 0)]
	return Take(ctx, file+"-haul-"+name[:16])
}
