package datax_test

import (
	"testing"

	"github.com/rowhaul/haul/datax"
)

// internal/test/matrix/jobs has the refusals of every store. These are the keys that ask for nothing.
func TestKeyOfAnotherStoreThatAsksForNothingIsAWarning(t *testing.T) {
	const connection = `"column": "*", "connection": {"jdbcUrl": "jdbc:sqlite:a.db", "table": "t"}`
	const files = `"path": "/data", "fileName": "f", "writeMode": "append"`
	wantLoadError(t, jobText("sqlitereader", `{"snapshot": true, `+connection+`}`, "txtfilewriter", `{`+files+`}`), datax.Options{},
		"snapshot: sqlitereader does not support this key")
	for name, text := range map[string]string{
		"false":                  jobText("sqlitereader", `{"snapshot": false, `+connection+`}`, "txtfilewriter", `{`+files+`}`),
		"copied from the reader": jobText("sqlitereader", `{"session": "PRAGMA x", `+connection+`}`, "txtfilewriter", `{"session": "PRAGMA x", `+files+`}`),
		"a reader's key":         jobText("sqlitereader", `{`+connection+`}`, "sqlitewriter", `{"splitPk": "id", `+connection+`}`),
		"a stream":               jobText("sqlitereader", `{`+connection+`}`, "streamwriter", `{"writeMode": "insert"}`),
	} {
		if warnings := parseJob(t, text, datax.Options{}).Warnings; len(warnings) != 1 {
			t.Errorf("%s: got the warnings %v", name, warnings)
		}
	}
}
