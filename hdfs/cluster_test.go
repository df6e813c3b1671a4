package hdfs_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/hdfs"
	"github.com/rowhaul/haul/internal/test/hdfstest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

const (
	testRoot  = "/tmp/hdfs-test"
	blockSize = 1 << 20
)

var must = systemtest.Must

// TestMain lets all tests start at once. They mostly wait, for a time-out or for their turn on a
// cluster, and with a slot for each CPU they would keep the other clusters idle.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "64"); err != nil {
		panic(err)
	}
	m.Run()
}

func plain(t *testing.T) hdfs.Cluster {
	return hdfs.Cluster{NameNodes: []string{testenv.Get(t, "HDFS")}, BlockBytes: blockSize}
}

func folderOn(t *testing.T, cluster hdfs.Cluster) systemtest.Folder {
	t.Helper()
	cluster.BlockBytes = blockSize
	return systemtest.NewFolder(t, cluster, hdfstest.Root)
}

// begin creates a file and writes its first bytes.
func begin(t *testing.T, f systemtest.Folder, name string, data []byte) io.WriteCloser {
	t.Helper()
	w, err := f.Conn.Create(t.Context(), f.Join(name))
	must(t, err)
	_, err = w.Write(data)
	must(t, err)
	return w
}

func finish(w io.WriteCloser, rest []byte) error {
	_, err := w.Write(rest)
	return errors.Join(err, w.Close())
}

// wantStored has Hadoop's own client check a file.
func wantStored(t *testing.T, c *hdfstest.Cluster, path string, data []byte) {
	t.Helper()
	want := fmt.Sprintf("closed=true replication=%d sha256=%x", c.System.Replication, sha256.Sum256(data))
	if got := c.Do("describe", path); got != want {
		t.Errorf("Hadoop finds %s, want %s", got, want)
	}
}

func connectError(t *testing.T, cluster hdfs.Cluster) error {
	conn, err := cluster.Connect(t.Context(), systemtest.Env())
	if err == nil {
		return conn.Close(t.Context())
	}
	return err
}

// The contract looks for leaked goroutines, so it runs alone.
func TestKeepsTheFileSystemContract(t *testing.T) { systemtest.Run(t, plain(t), testRoot) }

func TestRefusesWrongSettings(t *testing.T) {
	for want, cluster := range map[string]hdfs.Cluster{
		"no NameNode":     {},
		"host:port":       {NameNodes: []string{"hdfs://127.0.0.1:1"}},
		"protection":      {NameNodes: []string{"127.0.0.1:1"}, Protection: "high"},
		"replication":     {NameNodes: []string{"127.0.0.1:1"}, Replication: -1},
		"multiple of 512": {NameNodes: []string{"127.0.0.1:1"}, BlockBytes: 1000},
	} {
		cluster.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("dialled") }
		systemtest.WantError(t, connectError(t, cluster), want)
	}
}

func TestAnUndefinedNameserviceIsNamed(t *testing.T) {
	cluster, err := hdfs.Config{}.Cluster("hdfs://warehouse")
	must(t, err)
	cluster.Dial = func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.DNSError{Err: "no such host", Name: "warehouse", IsNotFound: true}
	}
	systemtest.WantError(t, connectError(t, cluster), "if warehouse is a nameservice, give dfs.ha.namenodes.warehouse")
}

func TestRenameNeverReplacesAFile(t *testing.T) {
	t.Parallel()
	systemtest.RenameKeepsBoth(t, folderOn(t, plain(t)))
}

func TestRenameSurvivesALostReply(t *testing.T) {
	t.Parallel()
	cluster := plain(t)
	var cuts atomic.Int32
	cluster.NameNodes = []string{testenv.Proxy(t, cluster.NameNodes[0], func() testenv.Filter {
		asked := false
		return func(toServer bool, data []byte) testenv.Action {
			if asked && !toServer {
				cuts.Add(1)
				return testenv.Cut
			}
			asked = asked || bytes.Contains(data, []byte("rename"))
			return testenv.Pass
		}
	})}
	f := folderOn(t, plain(t))
	f.Write("a", []byte("a"))
	conn, err := cluster.Connect(t.Context(), systemtest.Env())
	must(t, err)
	must(t, errors.Join(conn.Rename(t.Context(), f.Join("a"), f.Join("b")), conn.Close(t.Context())))
	if got := f.Sizes(""); len(got) != 1 || got["b"] != 1 || cuts.Load() != 1 {
		t.Errorf("after %d lost replies the folder holds %v", cuts.Load(), got)
	}
}

func TestPermissionErrorNamesTheUser(t *testing.T) {
	t.Parallel()
	f := folderOn(t, plain(t))
	guest := plain(t)
	guest.User = "guest"
	conn, err := guest.Connect(t.Context(), systemtest.Env())
	must(t, err)
	err = systemtest.WriteFile(t.Context(), conn, f.Join("a"), nil)
	systemtest.WantError(t, err, "permission denied for HDFS user guest", f.Join("a"))
	if !errors.Is(err, fs.ErrPermission) || errors.Is(err, haul.ErrRetryable) {
		t.Errorf("got %v, want a lasting fs.ErrPermission", err)
	}
	must(t, conn.Close(t.Context()))
}

func TestRefusesToReadAFileThatIsStillWritten(t *testing.T) {
	t.Parallel()
	f := folderOn(t, plain(t))
	w := begin(t, f, "a", systemtest.Noise(blockSize-1000))
	_, err := f.Conn.Open(t.Context(), f.Join("a"))
	systemtest.WantError(t, err, "still open for writing")
	must(t, w.Close())
}

func TestReachesDataNodesByNameOnRequest(t *testing.T) {
	t.Parallel()
	c := hdfstest.HA(t)
	for _, byName := range []bool{false, true} {
		var named atomic.Bool
		c.System.UseDataNodeHostname = byName
		c.System.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			named.CompareAndSwap(false, strings.HasPrefix(address, "localhost:"))
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		folderOn(t, c.System).Write("a", []byte("a"))
		if named.Load() != byName {
			t.Errorf("UseDataNodeHostname is %v, and a name was dialled: %v", byName, named.Load())
		}
	}
}

func TestNoWaitIsEndless(t *testing.T) {
	t.Parallel()
	f := folderOn(t, plain(t))
	f.Write("old", systemtest.Noise(3*blockSize))
	systemtest.Stalls(t, f, "old", func(dial systemtest.Dial, timeout time.Duration) file.System {
		cluster := plain(t)
		cluster.Dial, cluster.Timeout = dial, timeout
		return cluster
	})
}
