package table_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/record"
)

// ledger cuts off the statements that say so.
type ledger struct {
	status map[string]table.Status
	ran    []string
}

func (l *ledger) Status(_ context.Context, step table.Step) (table.Status, error) {
	return l.status[step.Key], nil
}

func (l *ledger) Run(_ context.Context, step table.Step) error {
	l.status[step.Key] = table.InDoubt
	err := step.Exec(func(_ int, statement string) error {
		l.ran = append(l.ran, statement)
		if strings.Contains(statement, "cut") {
			return errors.New("lost")
		}
		return nil
	})
	if err == nil {
		l.status[step.Key] = table.Done
	}
	return err
}

func TestStatementsRunOnce(t *testing.T) {
	l := &ledger{status: map[string]table.Status{}}
	const add = "INSERT INTO t VALUES (1)"
	for _, try := range []struct{ list, ran, failure string }{
		{"SET a = 1|INSERT INTO @table VALUES (1);| |TRUNCATE cut", "SET a = 1|" + add + "|TRUNCATE cut", "statement 4 after the load: lost"},
		{"SET a = 1|" + add + "|TRUNCATE cut", "SET a = 1|TRUNCATE cut", "statement 3 after the load: lost"},
		{"DROP TABLE u|" + add + "|" + add, "DROP TABLE u|" + add, ""},
		{"ALTER TABLE cut UPDATE n = n + 1 WHERE 1", "ALTER TABLE cut UPDATE n = n + 1 WHERE 1", "lost"},
		{add + "|ALTER TABLE cut UPDATE n = n + 1 WHERE 1", "", "statement 2 after the load failed or was cut off"},
		{"ATTACH TABLE u", "ATTACH TABLE u", ""},
		{"ATTACH TABLE u", "", ""},
	} {
		l.ran = nil
		err := table.Statements{When: "after", Table: "t", SQL: strings.Split(try.list, "|")}.RunOnce(t.Context(), l)
		if got := strings.Join(l.ran, "|"); got != try.ran || (err != nil) != (try.failure != "") || err != nil && !strings.Contains(err.Error(), try.failure) {
			t.Errorf("%s: ran %q, and ended with %v", try.list, got, err)
		}
	}
}

func TestKeysAreThoseOfTheFirstRelease(t *testing.T) {
	steps, err := table.Statements{When: "before", SQL: []string{" abc;", "BEGIN", "abc", "COMMIT"}, Transactions: true}.Steps()
	const key = "before ba7816bf8f01cfea414140de5dae2223 " // the SHA-256 of abc
	if err != nil || len(steps) != 2 || steps[0].Key != key+"1" || steps[1].Key != key+"2" {
		t.Errorf("got %+v, %v", steps, err)
	}
}

func TestDecode(t *testing.T) {
	for data, want := range map[string]string{
		`{"n": 7}`:                  "",
		`{"version": 2, "n": 7}`:    "",
		`{"version": 3, "n": "no"}`: "the token has version 3, and this release reads up to version 2",
		`{"version": -1}`:           "has version -1",
		`{"n": "no"}`:               "the token is damaged",
	} {
		got, err := table.Decode[struct{ N int }]("token", []byte(data), 2)
		if want == "" && (err != nil || got.N != 7) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, %v", data, got, err)
		}
	}
}

func TestShardsOfTwoTypesHaveNoNativeType(t *testing.T) {
	column := func(declared string, bits int) haul.Schema {
		return haul.Schema{{Name: "n", Kind: haul.KindLong, Bits: bits, Native: record.Native{Store: "mysql", Type: declared}}}
	}
	schema := column("smallint", 16)
	if err := table.Widen(schema, column("smallint", 16)); err != nil || schema[0].Native.Type != "smallint" {
		t.Errorf("got %+v, %v", schema, err)
	}
	if err := table.Widen(schema, column("int", 32)); err != nil || schema[0].Native.Type != "" || schema[0].Bits != 32 {
		t.Errorf("got %+v, %v", schema, err)
	}
}
