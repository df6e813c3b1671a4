package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/gofrs/flock"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _ sqlcore.FileLocker = writeDialect{}

// LockFile locks a file beside the database. To open and close the database itself would drop SQLite's own locks on it.
func (writeDialect) LockFile(place connector.Place, name string) (connector.Lock, error) {
	if place.Server != "" {
		return lockInMemory(place.Server + name)
	}
	// Other users may run the same job, and need only read the file to lock it.
	l := fileLock{flock.New(fileOf(place.Name)+"-haul-"+name[:16], flock.SetPermissions(0o644))}
	switch taken, err := l.TryLock(); {
	case err != nil:
		return nil, err
	case !taken:
		return nil, haul.ErrBusy
	case l.Check(context.Background()) != nil: // its last holder has just removed it
		return nil, errors.Join(haul.ErrBusy, l.Unlock())
	}
	return l, nil
}

type fileLock struct{ *flock.Flock }

func (l fileLock) Check(context.Context) error {
	held, err := l.Stat()
	if err != nil {
		return err
	}
	if there, err := os.Stat(l.Path()); err != nil || !os.SameFile(held, there) {
		return fmt.Errorf("%s has been removed", l.Path())
	}
	return nil
}

// Release removes the file while it has it, and leaves it where the system does not allow that.
func (l fileLock) Release(ctx context.Context) error {
	if l.Check(ctx) == nil {
		_ = os.Remove(l.Path())
	}
	return l.Unlock()
}

// memoryLocks has those of the databases in memory, which no other process can reach.
var memoryLocks sync.Map

type memoryLock string

func lockInMemory(name string) (connector.Lock, error) {
	if _, taken := memoryLocks.LoadOrStore(memoryLock(name), true); taken {
		return nil, haul.ErrBusy
	}
	return memoryLock(name), nil
}

func (memoryLock) Check(context.Context) error { return nil }

func (l memoryLock) Release(context.Context) error {
	memoryLocks.Delete(l)
	return nil
}
