package file_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/compress"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/format/orc"
	"github.com/rowhaul/haul/format/parquet"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
)

// awkward returns values of every kind that some setting spells in a way of its own, or rejects.
func awkward(t *testing.T) (values []haul.Value) {
	for kind, texts := range map[haul.Kind][]string{
		haul.KindString: {
			"", " ", "a ", "null", `\N`, "0", "1.50", "1e3", "true", "a\tb", "a,b|", "|", "l\r\nm", `q"\`, "=1", "'=1", "#", "\uFEFFx", "订单", "¥‾€−", "😀",
			"2025-01-02", "02/01/2025", "2025-01-02 03:04:05", "a/b%41", "__HIVE_DEFAULT_PARTITION__",
		},
		haul.KindBytes:    {"", "=a\tb", "\xb6\xa9", "\xff\x00"},
		haul.KindLong:     {"0", "-1", "300", "10000000", "9007199254740993", "-9223372036854775808"},
		haul.KindDouble:   {"0", "-0", "0.1", "1e7", "1e-4", "16777217", "1.7976931348623157e308", "NaN", "-Infinity"},
		haul.KindDecimal:  {"0.00", "-12.50", "0.0001", "10000000.00", "12345678901234567890.123456789"},
		haul.KindBool:     {"true", "false"},
		haul.KindDate:     {"0001-01-01", "2025-01-02", "9999-12-31"},
		haul.KindTime:     {"00:00:00", "03:04:05.5", "-838:59:59"},
		haul.KindDateTime: {"1969-12-31 23:59:59.5", "2025-03-30 02:30:00", "2025-01-02 03:04:05.123456789"},
		haul.KindInstant:  {"1800-01-01 00:00:00Z", "2025-10-26 00:30:00Z", "2025-10-26 01:30:00.25Z"},
	} {
		for _, text := range texts {
			v, err := haul.Parse(kind, []byte(text), nil)
			must(t, err)
			values = append(values, v)
		}
	}
	return append(values, haul.Null())
}

// oneValueARow has a column of every kind, the open one too, and so a bad value spoils no other.
func oneValueARow(t *testing.T) (schema haul.Schema, rows []haul.Record) {
	for kind := haul.KindNull; kind <= haul.KindInstant; kind++ {
		schema = append(schema, haul.Column{Name: fmt.Sprint("c", int(kind)), Kind: kind})
	}
	for _, v := range awkward(t) {
		for _, at := range []haul.Kind{haul.KindNull, v.Kind()} {
			rows = append(rows, make(haul.Record, len(schema)))
			rows[len(rows)-1][at] = v
		}
	}
	return schema, rows
}

func TestARightCopyPassesWhateverTheSettings(t *testing.T) {
	schema, rows := oneValueARow(t)
	writers := map[string]file.Writer{}
	for i, f := range []format.Writer{
		text.Format{},
		text.Format{Null: new(""), Header: true, LocalTime: true, JavaDoubles: true, BytesAsText: true},
		text.Format{Null: new(""), Collision: text.Escape, Delimiter: "."},
		text.Format{Null: new("null"), Collision: text.Escape, Compression: compress.Gzip},
		text.Format{Null: new("0"), Collision: text.Replace, Delimiter: "||", DatePattern: "dd/MM/yy"},
		text.Format{Null: new("2025-01-02"), Collision: text.Replace, Encoding: "GBK", BytesAsText: true},
		text.Format{Encoding: "Shift_JIS", LineEnd: "|", SkipLines: 2, NoNulls: true, SkipEmptyLines: true},
		csv.Format{SpreadsheetSafe: true, BytesAsText: true, Header: true, Comment: "#", Trim: true},
		csv.Format{Null: "null", QuotedNull: true, QuoteAll: true, Encoding: "UTF-16", Compression: compress.Zip},
		csv.Format{NoQuotes: true, DatePattern: "yyyy-MM-dd'T'HH:mmXXX"},
		orc.Format{},
		parquet.Format{},
		parquet.Format{Timestamps: parquet.Int96Instant},
		parquet.Format{Timestamps: parquet.Int96WallClock},
	} {
		writers[fmt.Sprintf("%T %d", f, i)] = file.Writer{Format: f}
	}
	for _, hive := range []string{
		"string", "varchar(3)", "char(9)", "binary", "boolean", "tinyint", "bigint", "float", "double", "decimal(12,2)", "date", "timestamp", "timestamp with local time zone",
	} {
		types := slices.Repeat([]string{hive}, len(schema))
		writers["text of "+hive] = file.Writer{Format: text.Format{Types: types, Null: new("null"), Collision: text.Replace}}
		writers["local text of "+hive] = file.Writer{Format: text.Format{Types: types, LocalTime: true, BytesAsText: true}}
		writers["dated text of "+hive] = file.Writer{Format: text.Format{Types: types, DatePattern: "yyyy-dd-MM"}}
		writers["ORC of "+hive] = file.Writer{Format: orc.Format{Columns: slices.Repeat([]orc.Column{{Type: hive}}, len(schema))}}
		writers["Parquet of "+hive] = file.Writer{Format: parquet.Format{Columns: slices.Repeat([]parquet.Column{{Type: hive}}, len(schema))}}
	}
	writers["partitions"] = file.Writer{Format: text.Format{}, MaxOpenFiles: 2, Partitions: []file.Partition{
		{Name: "c0"}, {Name: "month", From: schema[haul.KindDate].Name, Pattern: "yyyyMM"}, {Name: schema[haul.KindInstant].Name, Pattern: "yy-dd-MM"},
	}}

	zone, err := time.LoadLocation("Europe/Berlin")
	must(t, err)
	notation, err := haul.NewNotation(haul.Spellings{DateTime: "dd/MM/yyyy HH:mm", Date: "dd/MM/yyyy", Time: "HHmm"})
	must(t, err)
	for name, w := range writers {
		for _, notation := range []*haul.Notation{nil, notation} {
			w.Dir = t.TempDir()
			var rejected []haul.Rejection
			job := haul.Job{Reader: reader.Memory(schema, rows...), Writer: w, Verify: true, Zone: zone, Notation: notation, ErrorLimit: haul.ErrorLimit{Fraction: 1}}
			job.OnReject = func(r haul.Rejection) error {
				rejected = append(rejected, r)
				return nil
			}
			report, err := haul.Run(t.Context(), job)
			job.OnReject = nil
			if err == nil {
				_, err = haul.Verify(t.Context(), job, haul.VerifyOptions{Rejected: rejected})
			}
			if err != nil || report.Written < 4 {
				t.Errorf("%s, notation %t: %d rows, %v", name, notation != nil, report.Written, err)
			}
		}
	}
}

var keyedOrders = haul.Schema{
	{Name: "id", Kind: haul.KindLong, Key: 1, KeyOf: 1},
	{Name: "amount", Kind: haul.KindDecimal, Precision: 12, Scale: 2},
	{Name: "status", Kind: haul.KindString},
	{Name: "placed", Kind: haul.KindDateTime},
}

func someOrders(t *testing.T, n int) (rows []haul.Record) {
	amount, err := haul.Parse(haul.KindDecimal, []byte("12.50"), nil)
	must(t, err)
	for i := range n {
		rows = append(rows, haul.Record{haul.Long(int64(i)), amount, haul.String([]string{"paid", "sent"}[i%2]), haul.DateTime(time.Date(2025, 1, 2, 3, 4, 5, 0, time.UTC))})
	}
	return rows
}

func TestAChangedLostOrDoubledRowIsFoundAndPlaced(t *testing.T) {
	rows := someOrders(t, 100)
	changed := slices.Clone(rows)
	changed[7] = haul.Record{rows[7][0], rows[7][1], haul.String("paid"), rows[7][3]}
	for _, f := range []format.Writer{text.Format{}, csv.Format{DatePattern: "yyyyMMdd"}, orc.Format{}, parquet.Format{}} {
		for _, partitions := range [][]file.Partition{nil, {{Name: "status"}}} {
			for name, stored := range map[string][]haul.Record{"changed": changed, "lost": rows[1:], "doubled": slices.Concat(rows, rows[:1], rows[:1])} {
				job := haul.Job{Reader: reader.Memory(keyedOrders, stored...), Writer: file.Writer{Dir: t.TempDir(), Format: f, Partitions: partitions}}
				_, err := haul.Run(t.Context(), job)
				must(t, err)
				job.Reader = reader.Memory(keyedOrders, rows...)
				if _, err = haul.Verify(t.Context(), job, haul.VerifyOptions{}); !errors.Is(err, haul.ErrMismatch) || !strings.Contains(err.Error(), "look where id is from") {
					t.Errorf("%T, %v, %s: got %v", f, partitions, name, err)
				}
			}
		}
	}
}

func TestOnlyThisRunsStagedFilesAreVerifiedAndASpoiltOneIsNotPublished(t *testing.T) {
	dir := plant(t, tree{"part__before_00001": "old\n"})
	w := file.Writer{Dir: dir, Mode: file.Append, Format: text.Format{}}
	w.FS = faulty{before: func(op, name string) error {
		if staged, _ := filepath.Glob(dir + "/.haul-staging-*/" + name); op == "close" && len(staged) == 1 {
			return os.WriteFile(staged[0], []byte("b\n"), 0o666)
		}
		return nil
	}}
	job := haul.Job{Reader: reader.Memory(oneName, haul.Row("a")), Writer: w, Verify: true}
	if _, err := haul.Run(t.Context(), job); !errors.Is(err, haul.ErrMismatch) || len(harvest(t, dir)) != 1 {
		t.Errorf("got %v and %v", err, harvest(t, dir))
	}
	w.FS = nil
	job.Writer, job.State = w, new(state.Memory)
	if _, err := haul.Run(t.Context(), job); err != nil || visible(t, dir) != "a old" {
		t.Errorf("got %v and %v", err, harvest(t, dir))
	}
}

func TestLoadsWithoutRowsOrWithOnlyBlankOnesVerify(t *testing.T) {
	for _, r := range []haul.Reader{reader.Memory(nil), reader.Memory(oneName), reader.Memory(oneName, haul.Row(""), haul.Row(nil), haul.Row(" "), haul.Row("a,b"))} {
		for _, f := range []format.Writer{text.Format{Null: new("")}, csv.Format{Header: true}, orc.Format{}, parquet.Format{}} {
			job := haul.Job{Reader: r, Writer: file.Writer{Dir: t.TempDir(), Format: f, Extension: ".gz"}, Verify: true}
			_, err := haul.Run(t.Context(), job)
			_, again := haul.Verify(t.Context(), job, haul.VerifyOptions{})
			if err != nil || again != nil {
				t.Errorf("%T: got %v, and then %v", f, err, again)
			}
		}
	}
}

func TestFilesThatMayNotReadBackAreRefusedBeforeTheCopy(t *testing.T) {
	for _, f := range []format.Writer{text.Format{Collision: text.Keep}, struct{ format.Writer }{text.Format{}}} {
		dir := t.TempDir()
		_, err := haul.Run(t.Context(), haul.Job{Reader: reader.Memory(oneName, haul.Row("a")), Writer: file.Writer{Dir: dir + "/new", Format: f}, Verify: true})
		wantError(t, err, "cannot be verified")
		if len(harvest(t, dir)) > 0 {
			t.Errorf("got %v", harvest(t, dir))
		}
	}
}

func TestOrdersAreNotSpeltAgainForTheDigest(t *testing.T) {
	const rows = 50_000
	for _, types := range [][]string{nil, {"bigint", "string", "string", "string"}, {"int", "double", "varchar(9)", "timestamp"}} {
		f := text.Format{Types: types, Null: new("null"), Collision: text.Replace}
		_, forms, err := f.ReadBack(keyedOrders, systemtest.Env())
		must(t, err)
		for i, form := range forms {
			if keyedOrders[i].Kind != haul.KindString && (form.Stored != nil || form.Normalize != nil || form.Kind != keyedOrders[i].Kind) {
				t.Errorf("%v: %s is converted", types, keyedOrders[i].Name)
			}
		}
		job := haul.Job{Reader: reader.Memory(keyedOrders, someOrders(t, rows)...), Writer: file.Writer{Dir: t.TempDir(), Mode: file.Append, Format: f}, Verify: true}
		if got := testing.AllocsPerRun(1, func() {
			_, err := haul.Run(t.Context(), job)
			must(t, err)
		}); got > rows/10 {
			t.Errorf("%v: %v allocations for %d rows", types, got, rows)
		}
	}
}
