package ftp_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/ftp"
	"github.com/rowhaul/haul/internal/test/ftptest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

var must = systemtest.Must

// server is one of the real servers, with a folder to write in and that folder's place on the local disk.
type server struct {
	system      func(systemtest.Dial, time.Duration) file.System
	root, local string
}

func servers(t *testing.T) map[string]server {
	plain, secure := ftptest.FTP(t), ftptest.SFTP(t)
	over := func(s ftp.Server) func(systemtest.Dial, time.Duration) file.System {
		return func(dial systemtest.Dial, timeout time.Duration) file.System {
			return ftp.Server{Address: s.Address, User: s.User, Password: s.Password, Dial: dial, Timeout: timeout}
		}
	}
	return map[string]server{
		"ProFTPD": {over(plain), ftptest.Root, ftptest.Local(t, ftptest.Root)},
		"vsftpd":  {over(ftp.Server{Address: testenv.Get(t, "VSFTPD")}), testenv.Get(t, "VSFTPD_FOLDER"), ftptest.Local(t, "../anonymous/upload")},
		"SFTP": {func(dial systemtest.Dial, timeout time.Duration) file.System {
			s := secure
			s.Dial, s.Timeout = dial, timeout
			return s
		}, ftptest.Root, ftptest.Local(t, ftptest.Root)},
	}
}

// onEach runs a test on every server, in a new folder.
func onEach(t *testing.T, test func(t *testing.T, s server, f systemtest.Folder)) {
	for name, s := range servers(t) {
		t.Run(name, func(t *testing.T) {
			f := systemtest.NewFolder(t, s.system(nil, 0), s.root)
			s.local = filepath.Join(s.local, filepath.Base(f.Path))
			test(t, s, f)
		})
	}
}

func connect(t *testing.T, system file.System) file.Conn {
	t.Helper()
	conn, err := system.Connect(t.Context(), systemtest.Env())
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close(t.Context())) })
	return conn
}

func TestKeepsTheFileSystemContract(t *testing.T) {
	for name, s := range servers(t) {
		t.Run(name, func(t *testing.T) { systemtest.Run(t, s.system(nil, 0), s.root) })
	}
}

func TestBytesReachTheServersDiskUnchanged(t *testing.T) {
	onEach(t, func(t *testing.T, s server, f systemtest.Folder) {
		data := append(systemtest.Noise(2<<20), "\r\n\n\r"...)
		f.Write("a", data)
		got, err := os.ReadFile(filepath.Join(s.local, "a"))
		must(t, err)
		if !bytes.Equal(got, data) {
			t.Error("the disk holds other bytes")
		}
	})
}

func TestNoWaitIsEndless(t *testing.T) {
	onEach(t, func(t *testing.T, s server, f systemtest.Folder) {
		f.Write("old", systemtest.Noise(3<<20))
		systemtest.Stalls(t, f, "old", s.system)
	})
}

// cutOnce closes the first connection that carries more than limit bytes.
func cutOnce(t *testing.T, limit int, cut *atomic.Bool) systemtest.Dial {
	return systemtest.Through(t, func() testenv.Filter {
		passed := 0
		return func(_ bool, data []byte) testenv.Action {
			passed += len(data)
			if passed > limit && cut.CompareAndSwap(false, true) {
				return testenv.Cut
			}
			return testenv.Pass
		}
	})
}

func TestACutUploadIsNoSuccess(t *testing.T) {
	onEach(t, func(t *testing.T, s server, f systemtest.Folder) {
		const size = 100_000
		// So near the end, every write has succeeded and an FTP server reports a complete transfer.
		conn := connect(t, s.system(cutOnce(t, size-1, new(atomic.Bool)), 0))
		if err := systemtest.WriteFile(t.Context(), conn, f.Join("a"), systemtest.Noise(size)); !errors.Is(err, haul.ErrRetryable) {
			t.Errorf("got %v, want a transient error", err)
		}
	})
}

func TestACutDownloadGoesOnWhereItStopped(t *testing.T) {
	onEach(t, func(t *testing.T, s server, f systemtest.Folder) {
		var cut atomic.Bool
		data := systemtest.Noise(3 << 20)
		f.Write("a", data)
		got, err := systemtest.ReadFile(t.Context(), connect(t, s.system(cutOnce(t, 3<<19, &cut), 0)), f.Join("a"))
		must(t, err)
		if !bytes.Equal(got, data) || !cut.Load() {
			t.Errorf("read %d bytes that differ, or was never cut (%v)", len(got), cut.Load())
		}
	})
}

func TestAFileThatChangesIsNotPiecedTogether(t *testing.T) {
	onEach(t, func(t *testing.T, s server, f systemtest.Folder) {
		f.Write("a", []byte("old bytes"))
		source, err := f.Conn.Open(t.Context(), f.Join("a"))
		must(t, err)
		must(t, os.Truncate(filepath.Join(s.local, "a"), 3))
		_, err = io.ReadAll(io.NewSectionReader(source, 0, 9))
		systemtest.WantError(t, errors.Join(err, source.Close()), "changed while it was read")
	})
}

func TestLinksListAsTheirTargets(t *testing.T) {
	onEach(t, func(t *testing.T, s server, f systemtest.Folder) {
		f.Write("target", systemtest.Noise(1000))
		must(t, os.Symlink("target", filepath.Join(s.local, "link")))
		defer func() { must(t, os.Remove(filepath.Join(s.local, "link"))) }()
		if diff := cmp.Diff(map[string]int64{"link": 1000, "target": 1000}, f.Sizes("")); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAnIdleLoginIsKeptOrReplaced(t *testing.T) {
	onEach(t, func(t *testing.T, s server, f systemtest.Folder) {
		t.Parallel()
		var generation atomic.Int32
		dropped := connect(t, s.system(systemtest.Through(t, func() testenv.Filter {
			born := generation.Load()
			return func(bool, []byte) testenv.Action {
				if born < generation.Load() {
					return testenv.Cut
				}
				return testenv.Pass
			}
		}), 0))
		w, err := connect(t, s.system(nil, 2*time.Second)).Create(t.Context(), f.Join("a"))
		must(t, err)
		generation.Add(1)
		time.Sleep(2500 * time.Millisecond)
		_, err = w.Write([]byte("late"))
		must(t, errors.Join(err, w.Close()))
		got, err := systemtest.ReadFile(t.Context(), dropped, f.Join("a"))
		must(t, err)
		if string(got) != "late" {
			t.Errorf("read %q", got)
		}
	})
}

func TestRenameNeverReplacesAFile(t *testing.T) {
	onEach(t, func(t *testing.T, _ server, f systemtest.Folder) { systemtest.RenameKeepsBoth(t, f) })
}

func TestRelativePathsStartAtHome(t *testing.T) {
	for _, system := range []file.System{ftptest.FTP(t), ftptest.SFTP(t)} {
		f := systemtest.NewFolder(t, system, ftptest.Root)
		f.Write("d/a", []byte("a"))
		got, err := systemtest.ReadFile(t.Context(), f.Conn, strings.TrimPrefix(f.Join("d/a"), "/"))
		must(t, err)
		if string(got) != "a" {
			t.Errorf("read %q", got)
		}
	}
}

func TestARefusedWriteIsAPermissionError(t *testing.T) {
	for _, system := range []file.System{ftptest.FTP(t), ftptest.SFTP(t)} {
		err := systemtest.WriteFile(t.Context(), connect(t, system), "/readonly/a", nil)
		if !errors.Is(err, fs.ErrPermission) || errors.Is(err, haul.ErrRetryable) {
			t.Errorf("got %v, want a lasting fs.ErrPermission", err)
		}
	}
}

func TestALockedFolderIsNeitherEmptyNorMissing(t *testing.T) {
	s := servers(t)["vsftpd"]
	f := systemtest.NewFolder(t, s.system(nil, 0), s.root)
	f.Write("d/a", nil)
	local := filepath.Join(s.local, filepath.Base(f.Path), "d")
	for _, mode := range []fs.FileMode{0, 0o311} {
		must(t, os.Chmod(local, mode))
		if entries, err := f.Conn.List(t.Context(), f.Join("d")); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("mode %v: got %v, %v, want fs.ErrPermission", mode, entries, err)
		}
	}
	must(t, os.Chmod(local, 0o755))
}

func TestALineBreakInANameIsNoCommand(t *testing.T) {
	f := systemtest.NewFolder(t, ftptest.FTP(t), ftptest.Root)
	f.Write("keep", nil)
	_, err := f.Conn.Stat(t.Context(), f.Join("x")+"\r\nDELE "+f.Join("keep"))
	systemtest.WantError(t, err, "CR or LF")
	if len(f.Sizes("")) != 1 {
		t.Error("the file is gone")
	}
}

func TestAWrongPasswordIsLastingAndNotShown(t *testing.T) {
	plain, secure := ftptest.FTP(t), ftptest.SFTP(t)
	plain.Password, secure.Password = "wrong-secret", "wrong-secret"
	for want, system := range map[string]file.System{"Login incorrect": plain, "unable to authenticate": secure} {
		_, err := system.Connect(t.Context(), systemtest.Env())
		systemtest.WantError(t, err, "as haul", want)
		if err == nil || errors.Is(err, haul.ErrRetryable) || strings.Contains(err.Error(), "wrong-secret") {
			t.Errorf("got %v", err)
		}
	}
}
