package clickhouse

import (
	"slices"
	"testing"
)

// No test server has these engines.
func TestASharedMergeTreeTakesNoStagedRows(t *testing.T) {
	for engine, want := range map[string]bool{"MergeTree": true, "ReplacingMergeTree": true, "ReplicatedMergeTree": true,
		"SharedMergeTree": false, "SharedReplacingMergeTree": false, "Buffer": false, "": false} {
		if reason := (layout{engine: engine}).whyNoParts(); (reason == "") != want {
			t.Errorf("%s: got %q", engine, reason)
		}
	}
}

func TestAColumnThatMarksDeletedRowsIsNotTakenForAReplicasName(t *testing.T) {
	for engine, want := range map[string]bool{
		"ReplacingMergeTree(v) ORDER BY (a, b)":                          false,
		"ReplacingMergeTree(v, gone) ORDER BY a":                         true,
		"ReplicatedReplacingMergeTree('/a,b', 'r') ORDER BY (a, b)":      false,
		"ReplicatedReplacingMergeTree('/a', 'r', v) ORDER BY (a, b)":     false,
		"ReplicatedReplacingMergeTree('/a', 'r', v, gone) ORDER BY a":    true,
		"SharedReplacingMergeTree('/a', 'r', `v 1`, `is gone`) ORDER BY": true,
	} {
		if got := replacingWithDeletes.MatchString(quotedText.ReplaceAllString(engine, "")); got != want {
			t.Errorf("%s: got %t", engine, got)
		}
	}
}

func TestADefinitionIsCutOutsideItsQuotes(t *testing.T) {
	d := parseDefinition("CREATE TABLE d.`a (1)` (`n` Int8 COMMENT ') ENGINE = ', CONSTRAINT c CHECK n IN (1, 2)) ENGINE = ReplicatedMergeTree('/a', 'r')" +
		" ORDER BY n SETTINGS storage_policy = 'a, b', x = 1 COMMENT ' SETTINGS '")
	items, settings := d.items, d.settings
	if !slices.Equal(items, []string{"`n` Int8 COMMENT ') ENGINE = '", "CONSTRAINT c CHECK n IN (1, 2)"}) || !slices.Equal(settings, []string{"storage_policy = 'a, b'", "x = 1"}) {
		t.Errorf("got %q and %q", items, settings)
	}
}
