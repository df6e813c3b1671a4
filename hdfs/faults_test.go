package hdfs_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/hdfstest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

func TestOpenFilesOutliveAFailover(t *testing.T) {
	t.Parallel()
	c := hdfstest.HA(t)
	f, data := folderOn(t, c.System), systemtest.Noise(2*blockSize+5)
	f.Write("old", data)
	source, err := f.Conn.Open(t.Context(), f.Join("old"))
	must(t, err)
	inBlock, atBlockEnd := begin(t, f, "a", data[:blockSize/2]), begin(t, f, "b", data[:blockSize])

	// For a while neither NameNode is active.
	c.Do("stand-by")
	done := make(chan string)
	time.AfterFunc(300*time.Millisecond, func() { done <- c.Do("fail-over") })
	f.Write("during", data)
	<-done

	must(t, finish(inBlock, data[blockSize/2:]))
	must(t, finish(atBlockEnd, data[blockSize:]))
	got, err := io.ReadAll(io.NewSectionReader(source, 0, 1<<40))
	must(t, errors.Join(err, source.Close()))
	if !bytes.Equal(got, data) {
		t.Error("the open file gave other bytes")
	}
	for _, name := range []string{"a", "b", "during"} {
		wantStored(t, c, f.Join(name), data)
	}
}

// A proxy and the NameNode behind it stand in for a pair.
func TestANameNodeThatGoesSilentIsLeftForTheOther(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		cluster func(testing.TB) *hdfstest.Cluster
		action  testenv.Action
	}{
		"Freezes": {hdfstest.HA, testenv.Freeze}, "SecureFreezes": {hdfstest.Secure, testenv.Freeze}, "SecureHangsUp": {hdfstest.Secure, testenv.Cut},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, data := fault.cluster(t), systemtest.Noise(blockSize+5)
			var action atomic.Int32
			active := c.System.NameNodes[len(c.System.NameNodes)-1]
			first := testenv.Proxy(t, active, func() testenv.Filter {
				return func(bool, []byte) testenv.Action { return testenv.Action(action.Load()) }
			})
			c.System.NameNodes, c.System.Timeout = []string{first, active}, 3*time.Second
			f := folderOn(t, c.System)
			w := begin(t, f, "open", data[:100])
			action.Store(int32(fault.action))

			var group errgroup.Group
			group.Go(func() error { return finish(w, data[100:]) })
			group.Go(func() error { return systemtest.WriteFile(t.Context(), f.Conn, f.Join("new"), data) })
			group.Go(func() error { return connectError(t, c.System) })
			must(t, group.Wait())
			wantStored(t, c, f.Join("open"), data)
			wantStored(t, c, f.Join("new"), data)
		})
	}
}

func TestCloseWaitsUntilTheNameNodeHasCompletedTheFile(t *testing.T) {
	t.Parallel()
	c := hdfstest.HA(t)
	f, data := folderOn(t, c.System), []byte("data")
	c.System.Timeout = time.Second
	impatient := folderOn(t, c.System)
	c.Do("hold-reports", "true")

	closed := make(chan error, 1)
	w := begin(t, f, "a", data)
	go func() { closed <- w.Close() }()
	err := begin(t, impatient, "a", data).Close()
	systemtest.WantError(t, err, "too few replicas")
	if !errors.Is(err, haul.ErrRetryable) {
		t.Errorf("%v is not retryable", err)
	}
	if len(closed) > 0 {
		t.Fatalf("Close returned %v before any replica was reported", <-closed)
	}
	c.Do("hold-reports", "false")
	must(t, <-closed)
	wantStored(t, c, f.Join("a"), data)
}

func TestWritingWaitsForANameNodeThatLagsBehind(t *testing.T) {
	t.Parallel()
	c := hdfstest.HA(t)
	f, data := folderOn(t, c.System), systemtest.Noise(3*blockSize)
	c.Do("hold-reports", "true")
	w := begin(t, f, "a", data[:2*blockSize])
	// The NameNode refuses a third block while it knows no replica of the first.
	done := make(chan string)
	time.AfterFunc(300*time.Millisecond, func() { done <- c.Do("hold-reports", "false") })
	err := finish(w, data[2*blockSize:])
	<-done
	must(t, err)
	wantStored(t, c, f.Join("a"), data)
}

func TestSafeModeIsNamed(t *testing.T) {
	t.Parallel()
	c := hdfstest.HA(t)
	f := folderOn(t, c.System)
	c.Do("safe-mode", "true")
	defer c.Do("safe-mode", "false")
	systemtest.WantError(t, f.Conn.MkdirAll(t.Context(), f.Join("d")), "the NameNode is in safe mode")
	systemtest.WantError(t, systemtest.WriteFile(t.Context(), f.Conn, f.Join("a"), nil), "the NameNode is in safe mode")
}

func TestErasureCodingIsRefusedByName(t *testing.T) {
	t.Parallel()
	c := hdfstest.HA(t)
	f := folderOn(t, c.System)
	c.Do("erasure-code", f.Path)
	must(t, f.Conn.MkdirAll(t.Context(), f.Join("inherits")))
	_, readErr := f.Conn.Open(t.Context(), f.Join("striped"))
	for _, err := range []error{readErr, systemtest.WriteFile(t.Context(), f.Conn, f.Join("inherits/a"), []byte("a"))} {
		systemtest.WantError(t, err, "erasure coding")
		if !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%v is not errors.ErrUnsupported", err)
		}
	}
}

func TestALostDataNodeNeverLeavesAShortFile(t *testing.T) {
	t.Parallel()
	c := hdfstest.HA(t)
	f, data := folderOn(t, c.System), systemtest.Noise(4*blockSize+5)
	f.Write("old", data)
	var open []io.WriteCloser
	for i, length := range []int{blockSize / 2, blockSize} {
		open = append(open, begin(t, f, fmt.Sprint(i), data[:length]))
	}
	c.Do("stop-datanode")

	for i, w := range open {
		if err := finish(w, data[blockSize:]); !errors.Is(err, haul.ErrRetryable) {
			t.Errorf("file %d: got %v, want a transient error", i, err)
		}
	}
	// The NameNode still counts the node as live, and puts it in every full pipeline.
	f.Write("again", data)
	wantStored(t, c, f.Join("again"), data)
	if !bytes.Equal(f.Read("old"), data) {
		t.Error("the other replicas gave other bytes")
	}
}

func TestAnIdleWriterIsKept(t *testing.T) {
	t.Parallel()
	if os.Getenv("HAUL_TEST_SLOW") == "" {
		t.Skip("set HAUL_TEST_SLOW to wait out the DataNode's time-out of a minute")
	}
	f, data := folderOn(t, plain(t)), systemtest.Noise(blockSize)
	w := begin(t, f, "a", data[:300_000])
	time.Sleep(90 * time.Second)
	must(t, finish(w, data[300_000:]))
	if !bytes.Equal(f.Read("a"), data) {
		t.Error("the file holds other bytes")
	}
}
