// Package hdfstest gives tests the HA cluster and the secure cluster of scripts/servers/hdfs-clusters.sh.
// A test has its cluster to itself, across packages, and may break it: the next one finds it whole.
// A test that needs both takes the secure one first.
package hdfstest

import (
	"bufio"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rowhaul/haul/hdfs"
	"github.com/rowhaul/haul/internal/test/testenv"
)

// Root is a folder in which every user may write.
const Root = "/tmp"

// Cluster is a running cluster.
type Cluster struct {
	// System reaches it. On the secure cluster it logs in as haul@HAUL.TEST with a keytab.
	System hdfs.Cluster
	// ConfDir holds its site files.
	ConfDir string

	t       testing.TB
	control net.Conn
	replies *bufio.Reader
}

// HA returns the nameservice ns2, with three DataNodes. The first of its two NameNodes is the standby.
func HA(t testing.TB) *Cluster {
	t.Helper()
	return lease(t, "HDFS_HA", "ha")
}

// Secure returns a cluster with Kerberos, whose DataNode requires the protection "integrity".
// A job file needs KRB5_CONFIG set to System.Kerberos.Config.
func Secure(t testing.TB) *Cluster {
	t.Helper()
	c := lease(t, "HDFS_SECURE", "secure")
	c.System.Kerberos = &hdfs.Kerberos{Principal: "haul@HAUL.TEST", Keytab: c.Keytab("haul"), Config: filepath.Join(c.ConfDir, "..", "krb5.conf")}
	return c
}

// turns keeps a process to one place in each cluster's queue, so that its parallel tests do not starve other packages.
var turns = map[string]*sync.Mutex{"ha": {}, "secure": {}}

func lease(t testing.TB, variable, name string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, ConfDir: filepath.Join(testenv.Get(t, "HDFS_CLUSTERS"), name)}
	config, err := hdfs.LoadConfig(c.ConfDir)
	c.must(err)
	c.System, err = config.Cluster("")
	c.must(err)
	turns[name].Lock()
	t.Cleanup(turns[name].Unlock)
	c.control, err = new(net.Dialer).DialContext(t.Context(), "tcp", testenv.Get(t, variable))
	c.must(err)
	t.Cleanup(func() { c.control.Close() })
	c.replies = bufio.NewReader(c.control)
	c.Do("reset")
	return c
}

// Do runs a command of scripts/servers/hdfs-clusters.java, and returns its answer. Any goroutine
// may call it, one at a time.
func (c *Cluster) Do(words ...string) string {
	c.t.Helper()
	_ = c.control.SetDeadline(time.Now().Add(5 * time.Minute))
	_, _ = fmt.Fprintln(c.control, strings.Join(words, " ")) // if this fails, so does the read
	reply, err := c.replies.ReadString('\n')
	answer, ok := strings.CutPrefix(reply, "ok ")
	if !ok {
		c.t.Errorf("%v: %s %v", words, reply, err)
	}
	return strings.TrimSpace(answer)
}

// Keytab returns the keytab of "haul", or of "brief", whose tickets last four seconds.
func (c *Cluster) Keytab(user string) string { return filepath.Join(c.ConfDir, "..", user+".keytab") }

// Kinit has MIT's kinit write the user's ticket to a cache file.
func (c *Cluster) Kinit(user, cache string, options ...string) {
	c.t.Helper()
	options = append(options, "-k", "-t", c.Keytab(user), "-c", cache, user)
	if out, err := exec.CommandContext(c.t.Context(), filepath.Join(c.ConfDir, "..", "kinit"), options...).CombinedOutput(); err != nil {
		c.t.Fatalf("kinit: %v: %s", err, out)
	}
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
