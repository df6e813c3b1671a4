package sqlite

import (
	"context"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/filelock"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _ sqlcore.FileLocker = writeDialect{}

func (writeDialect) LockFile(ctx context.Context, place connector.Place, name string) (connector.Lock, error) {
	if place.Server != "" {
		return lockInMemory(place.Server + name)
	}
	return filelock.ForSQLite(ctx, place, name)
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
