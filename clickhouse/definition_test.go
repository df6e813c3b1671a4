package clickhouse

import (
	"strings"
	"testing"
)

func TestADefinitionLosesItsReplicationPathAndNothingElse(t *testing.T) {
	for engine, want := range map[string]string{
		"ReplicatedMergeTree('/a/{shard}', '{replica}') ORDER BY n":                        "MergeTree ORDER BY n",
		"ReplicatedReplacingMergeTree('/a,)', 'r', v) ORDER BY n TTL d + 1, d TO DISK 'x'": "ReplacingMergeTree(v) ORDER BY n TTL d + 1, d TO DISK 'x'",
		"SharedSummingMergeTree('/a', 'r', (a, b)) ORDER BY n SETTINGS a = 1 COMMENT 'c'":  "SummingMergeTree((a, b)) ORDER BY n SETTINGS a = 1 COMMENT 'c'",
		"ReplicatedMergeTree('/a', 'r', day, n, 8192)":                                     "MergeTree(day, n, 8192)",
	} {
		d := parseDefinition("CREATE TABLE d.t (`n` Int8) ENGINE = " + engine).unreplicated()
		if got := d.fullEngine(); got != want || !d.portable() {
			t.Errorf("%s: got %s", engine, got)
		}
	}
	for _, engine := range []string{"URL('x', CSV)", "MergeTree ORDER BY n AS SELECT 1", "ReplicatedSharedReplicatedMergeTree('/a', 'r')"} {
		if parseDefinition("CREATE TABLE t (n Int8) ENGINE = " + engine).unreplicated().portable() {
			t.Errorf("%s would be created", engine)
		}
	}
}

func FuzzDefinition(f *testing.F) {
	f.Add("CREATE TABLE d.`a (` (`n` Int8 COMMENT ')') ENGINE = ReplicatedMergeTree('/a', 'r') ORDER BY n TTL d SETTINGS x = 1 COMMENT ' TTL '")
	f.Fuzz(func(t *testing.T, text string) {
		d := parseDefinition(text)
		for _, item := range d.items {
			columnOf(item)
		}
		if len(masked(text)) != len(text) || !strings.Contains(text, d.engine) {
			t.Errorf("got %s", d.unreplicated().anywhere())
		}
	})
}
