package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
)

const (
	twinPrefix = ".haul-swap-"
	// swapLockName is in the staging folder. It keeps a run that finishes the publish from clearing a twin that is in use.
	swapLockName = "swap-lock"
)

// swap shows a refresh at one moment, by exchanging Dir with a twin beside it. The twin is made of
// hard links: to the new files under their final names, to the manifest, and to the run's locks. So the
// manifest holds before the exchange and after it, and can be carried out file by file either way.
type swap struct {
	manifest
	dir, twin, stage, lock string
}

func (w *writing) refresh(ctx context.Context, stage string, m manifest) error {
	local, ok := w.conn.(localConn)
	if !ok || local.shared {
		return w.applyByFile(ctx, stage, m)
	}
	_, dir, err := local.Resolve(ctx, w.config.Dir)
	if err != nil {
		return err
	}
	held, err := awaitLock(ctx, local, path.Join(dir, stage, swapLockName))
	if errors.Is(err, errors.ErrUnsupported) {
		return w.applyByFile(ctx, stage, m)
	} else if err != nil {
		return err
	}
	defer func() { _ = held.Release(ctx) }() // it goes with the staging folder

	s := swap{m, dir, path.Join(path.Dir(dir), twinPrefix+lockID(path.Base(dir), stage)), stage, lockPrefix + lockID("system", w.config.Name)}
	if err := s.clear(); err != nil {
		return err
	}
	if lockPrefix+w.lock.heldID() != s.lock || len(m.Closes) > 0 || len(m.Renames)+len(m.Deletes) < 2 {
		return w.applyByFile(ctx, stage, m)
	}
	obstacle := s.exchange()
	if obstacle == nil {
		if err := syncFolder(path.Dir(dir)); err != nil {
			return err
		}
	}
	if err := s.clear(); err != nil || obstacle == nil {
		return err
	}
	w.env.Logger.Info("the folder is refreshed file by file, and not swapped", "path", w.config.Dir, "cause", obstacle)
	return w.applyByFile(ctx, stage, m)
}

func awaitLock(ctx context.Context, locker Locker, name string) (connector.Lock, error) {
	for since := time.Now(); ; {
		held, err := locker.Lock(ctx, name)
		if !errors.Is(err, haul.ErrBusy) || time.Since(since) > publishPause {
			return held, err
		}
		if err := step.Sleep(ctx, pollPause); err != nil {
			return nil, err
		}
	}
}

// exchange leaves Dir as it is if it fails.
func (s swap) exchange() error {
	if here, err := syscall.Getwd(); err == nil && strings.HasPrefix(here+"/", s.dir+"/") {
		return errors.New("the working directory is in it")
	}
	if err := s.checkAlone(); err != nil {
		return err
	}
	folders := append([]string{".", s.stage}, foldersOf(targetsOf(s.Renames))...)
	for _, folder := range folders {
		if err := makeLike(path.Join(s.twin, folder), path.Join(s.dir, folder)); err != nil {
			return err
		}
	}
	if err := s.fill(); err != nil {
		return err
	}
	for _, folder := range folders {
		if err := syncFolder(path.Join(s.twin, folder)); err != nil {
			return err
		}
	}
	if err := s.checkAlone(); err != nil { // filling has taken time
		return err
	}
	return unix.Renameat2(unix.AT_FDCWD, s.twin, unix.AT_FDCWD, s.dir, unix.RENAME_EXCHANGE)
}

func (s swap) fill() error {
	link := func(from, to string) error { return os.Link(path.Join(s.dir, from), path.Join(s.twin, to)) }
	for _, f := range s.Renames {
		if err := link(path.Join(s.stage, f.From), f.To); err != nil {
			return err
		}
	}
	for _, name := range []string{s.lock, path.Join(s.stage, manifestName), path.Join(s.stage, swapLockName)} {
		if err := link(name, name); err != nil {
			return err
		}
	}
	if s.Success {
		return os.WriteFile(path.Join(s.twin, successName), nil, 0o666)
	}
	return ignore(link(successName, successName), fs.ErrNotExist)
}

// known has the paths of some files, of their folders, and of what haul keeps beside them.
func (s swap) known(files []string) map[string]bool {
	known := map[string]bool{}
	for _, name := range slices.Concat(files, foldersOf(files), []string{".", s.stage, s.lock, successName}) {
		known[name] = true
	}
	return known
}

// checkAlone fails if Dir holds anything that the refresh does not replace.
func (s swap) checkAlone() error {
	known := s.known(s.Deletes)
	return fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == s.stage:
			return fs.SkipDir
		case !known[name] || entry.Type()&fs.ModeSymlink != 0:
			return fmt.Errorf("it also holds %s", name)
		}
		return nil
	})
}

// clear removes the twin, whether or not it was exchanged. What someone put into Dir at the last moment goes back there.
func (s swap) clear() error {
	if _, err := os.Lstat(s.twin); err != nil {
		return ignore(ignore(err, fs.ErrNotExist), fs.ErrPermission)
	}
	if err := os.RemoveAll(path.Join(s.twin, s.stage)); err != nil {
		return err
	}
	known := s.known(append(targetsOf(s.Renames), s.Deletes...))
	var folders []string
	err := fs.WalkDir(os.DirFS(s.twin), ".", func(name string, entry fs.DirEntry, err error) error {
		from, to := path.Join(s.twin, name), path.Join(s.dir, name)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			folders = append(folders, from)
			if known[name] {
				return nil
			}
			return os.MkdirAll(to, 0o777)
		case known[name]:
			return os.Remove(from)
		}
		if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
			return err
		}
		return os.Rename(from, to)
	})
	for _, folder := range slices.Backward(folders) {
		if err == nil {
			err = os.Remove(folder)
		}
	}
	return err
}

// makeLike makes a folder with the owner, permissions and access lists of a model, if that exists.
func makeLike(name, model string) error {
	if err := os.Mkdir(name, 0o777); err != nil {
		return err
	}
	var stat unix.Stat_t
	if err := unix.Stat(model, &stat); err != nil {
		return ignore(err, fs.ErrNotExist)
	}
	if err := errors.Join(os.Chown(name, int(stat.Uid), int(stat.Gid)), unix.Chmod(name, stat.Mode&0o7777)); err != nil {
		return err
	}
	wanted, err := attributes(model)
	if err != nil {
		return err
	}
	for key, value := range wanted {
		_ = unix.Setxattr(name, key, []byte(value), 0) // the result is compared
	}
	got, err := attributes(name)
	if err == nil && !maps.Equal(got, wanted) {
		err = fmt.Errorf("the extended attributes of %s cannot be copied", model)
	}
	return err
}

func attributes(name string) (map[string]string, error) {
	buffer := make([]byte, 64<<10) // the kernel's limit, for the list and for each value
	n, err := unix.Listxattr(name, buffer)
	if err != nil {
		return nil, ignore(err, errors.ErrUnsupported)
	}
	found := map[string]string{}
	for key := range strings.FieldsFuncSeq(string(buffer[:n]), func(c rune) bool { return c == 0 }) {
		if n, err = unix.Getxattr(name, key, buffer); err != nil {
			return nil, err
		}
		found[key] = string(buffer[:n])
	}
	return found, nil
}
