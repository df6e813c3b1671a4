package file

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/filelock"
)

var (
	_ System   = Local{}
	_ Namer    = Local{}
	_ Resolver = localConn{}
	_ Locker   = localConn{}
	_ Replacer = localConn{}
)

// Local is the file system of this machine. It follows symbolic links, and syncs files and renames
// to the disk.
type Local struct {
	// Shared says that every machine of a distributed run has the same files under the same paths,
	// as on NFS. Without it such a run is refused.
	Shared bool
}

// Connect implements [System].
func (l Local) Connect(_ context.Context, env haul.Env) (Conn, error) {
	if env.Distributed && !l.Shared {
		return nil, errors.New(`a local path cannot span machines; if every worker has it mounted, say so with "shared": true, or file.Local.Shared`)
	}
	return localConn{shared: l.Shared}, nil
}

// URL implements [Namer].
func (Local) URL(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return "file://" + filepath.ToSlash(path)
}

func connect(ctx context.Context, system System, env haul.Env) (Conn, error) {
	if system == nil {
		system = Local{}
	}
	return system.Connect(ctx, env)
}

type localConn struct{ shared bool }

func (localConn) Close(context.Context) error { return nil }

func (localConn) Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return os.Stat(path)
}

// Resolve does not name the machine: a container has a new name each time, and the same files.
func (localConn) Resolve(_ context.Context, path string) (server, resolved string, err error) {
	if resolved, err = filepath.Abs(path); err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	return "local", filepath.ToSlash(resolved), err
}

func (localConn) List(ctx context.Context, dir string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	infos := make([]fs.FileInfo, 0, len(entries))
	for _, entry := range entries {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		info, err := os.Stat(filepath.Join(dir, entry.Name()))
		if err != nil {
			info, err = entry.Info() // a broken link is listed as a link
		}
		if err == nil {
			infos = append(infos, info)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return infos, nil
}

func (localConn) Open(ctx context.Context, path string) (Source, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return localSource{ctx, f}, nil
}

func (localConn) Create(ctx context.Context, path string) (io.WriteCloser, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	return localTarget{ctx, f}, nil
}

func (localConn) MkdirAll(_ context.Context, dir string) error { return os.MkdirAll(dir, 0o777) }
func (localConn) Remove(_ context.Context, path string) error  { return os.Remove(path) }

// Rename syncs the folder, so that no later deletion can reach the disk first.
func (localConn) Rename(_ context.Context, from, to string) error {
	if err := os.Rename(from, to); err != nil || runtime.GOOS == "windows" {
		return err
	}
	return syncFolder(filepath.Dir(to))
}

// Replace gives the new file the permissions of the old, which may be private.
func (c localConn) Replace(ctx context.Context, from, to string) error {
	if old, err := os.Stat(to); err == nil {
		_ = os.Chmod(from, old.Mode().Perm()) // some disks have none
	}
	return c.Rename(ctx, from, to)
}

func syncFolder(name string) error {
	dir, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // another run has removed the folder since
	} else if err != nil {
		return err
	}
	if err = dir.Sync(); errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		err = nil // some network and user-space file systems cannot
	}
	return errors.Join(err, dir.Close())
}

type localSource struct {
	ctx  context.Context
	file *os.File
}

func (s localSource) ReadAt(p []byte, offset int64) (int, error) {
	if err := context.Cause(s.ctx); err != nil {
		return 0, err
	}
	return s.file.ReadAt(p, offset)
}

func (s localSource) Close() error { return s.file.Close() }

type localTarget struct {
	ctx  context.Context
	file *os.File
}

func (t localTarget) Write(p []byte) (int, error) {
	if err := context.Cause(t.ctx); err != nil {
		return 0, err
	}
	return t.file.Write(p)
}

func (t localTarget) Close() error {
	err := context.Cause(t.ctx)
	if err == nil {
		err = t.file.Sync()
	}
	return errors.Join(err, t.file.Close())
}

// Lock implements [Locker]. Machines that share a disk need not share its locks.
func (c localConn) Lock(ctx context.Context, path string) (connector.Lock, error) {
	if c.shared {
		return nil, errors.ErrUnsupported
	}
	return filelock.Take(ctx, path)
}
