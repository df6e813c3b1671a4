package haul_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
)

func wantDifferences(t *testing.T, err error, lines ...string) {
	t.Helper()
	found, ok := errors.AsType[*haul.MismatchError](err)
	if want := strings.Join(lines, "\n  "); !ok || !errors.Is(err, haul.ErrMismatch) || found.Error() != want || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got error %v\nwant %s", err, want)
	}
}

func TestVerifyNamesTheKeysAndColumnsThatDiffer(t *testing.T) {
	before, after := nights(1000, asIs)
	out := &table{comparison: haul.Comparison{Key: []int{0}}, rows: append(before, before[0])}
	job := haul.Job{Reader: reader.Memory(peopleSchema, after...), Writer: out}
	_, err := haul.Verify(t.Context(), job, haul.VerifyOptions{Rejected: []haul.Rejection{{Stage: "writer", Record: haul.Row(103, "old")}}})
	wantDifferences(t, err, "rows: 9 missing, 11 extra, 10 changed",
		"extra   id = 0", "missing id = 3", "changed id = 7: name", "extra   id = 50", "changed id = 107: name", "extra   id = 150",
		"missing id = 203", "changed id = 207: name", "extra   id = 250", "missing id = 303", "and 20 more")

	job.Reader, out.rows = reader.Memory(peopleSchema, after[:60]...), before
	_, err = haul.Verify(t.Context(), job, haul.VerifyOptions{ByKey: true})
	wantDifferences(t, err, "rows: 1 missing, 0 extra, 1 changed", "missing id = 3", "changed id = 7: name")
}

func TestVerifyNamesTheFirstOfLongKeys(t *testing.T) {
	schema := haul.Schema{{Name: "code", Key: 1, KeyOf: 2}, {Name: "n", Key: 2, KeyOf: 2}, {Name: "secret"}}
	want, out := []string{"rows: 0 missing, 0 extra, 30 changed"}, new(table) // it has no key of its own
	var rows []haul.Record
	for i := range 30 {
		rows, out.rows = append(rows, haul.Row("a long prefix", i, "new")), append(out.rows, haul.Row("a long prefix", i, "old"))
		want = append(want, fmt.Sprintf(`changed code = "a long prefix", n = %d: secret`, i))
	}
	_, err := haul.Verify(t.Context(), haul.Job{Reader: reader.Memory(schema, rows...), Writer: out}, haul.VerifyOptions{})
	wantDifferences(t, err, append(want[:11], "and 20 more")...)
}

func TestVerifyCountsTheRowsThatDifferWithNoKey(t *testing.T) {
	var rows []haul.Record
	for range 200 {
		rows = append(rows, haul.Row(1, "same"))
	}
	out := &table{rows: append(rows[:198:198], haul.Row(1, "other"), haul.Row(1, "other"))}
	_, err := haul.Verify(t.Context(), haul.Job{Reader: reader.Memory(peopleSchema, rows...), Writer: out}, haul.VerifyOptions{})
	wantDifferences(t, err, "rows: 2 missing, 2 extra; with no key, a changed row counts as both", "the values differ in name")
}

func TestAFailedVerifyNamesRowsUnlessTheSourceHasChanged(t *testing.T) {
	rows := []haul.Record{haul.Row(1, "a"), haul.Row(2, "b")}
	newJob := func(hook func(string) error) haul.Job {
		out := &table{comparison: haul.Comparison{Key: []int{0}}, store: spoil(2, spoilers["lost row"]), hook: hook}
		return haul.Job{Reader: reader.Generate(peopleSchema, 2, func(i int64, row haul.Record) { copy(row, rows[i]) }), Writer: out, Verify: true}
	}
	_, err := haul.Run(t.Context(), newJob(nil))
	wantDifferences(t, err, "rows: 1 missing, 0 extra, 0 changed", "missing id = 2")

	_, err = haul.Run(t.Context(), newJob(func(call string) error {
		if call == "commit" {
			rows[0] = haul.Row(1, "edited")
		}
		return nil
	}))
	if _, named := errors.AsType[*haul.MismatchError](err); named || !errors.Is(err, haul.ErrMismatch) {
		t.Errorf("got error %v", err)
	}
}
