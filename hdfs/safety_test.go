package hdfs_test

import (
	"slices"
	"testing"

	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/hdfs"
	"github.com/rowhaul/haul/internal/test/hdfstest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

func TestAClusterIsKnownByItsNamespace(t *testing.T) {
	t.Parallel()
	ha := hdfstest.HA(t)
	var servers []string
	for _, nameNodes := range [][]string{ha.System.NameNodes, ha.System.NameNodes[1:], {testenv.Get(t, "HDFS")}} {
		conn, err := hdfs.Cluster{NameNodes: nameNodes, User: "nobody"}.Connect(t.Context(), systemtest.Env())
		systemtest.Must(t, err)
		server, _, err := conn.(file.Resolver).Resolve(t.Context(), "/")
		systemtest.Must(t, err)
		systemtest.Must(t, conn.Close(t.Context()))
		servers = append(servers, server)
	}
	if servers[0] != servers[1] || slices.Contains(servers[:2], servers[2]) {
		t.Errorf("got %q", servers)
	}
}
