package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _ sqlcore.FileCreator = writeDialect{}

// exactDigits is how many digits of any decimal a double keeps.
const exactDigits = 15

var errNoTable = errors.New("there is no table")

func (writeDialect) QuoteTable(name string) string { return sqlcore.Requote(name, quote) }

func (writeDialect) NoTable(err error) bool {
	return errors.Is(err, errNoTable) || resultCode(err) != 0 && strings.Contains(err.Error(), "no such table")
}

func (writeDialect) NoFile(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// CreateFile makes an empty file, which is an empty database.
func (writeDialect) CreateFile(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return file.Close()
}

var plainType = regexp.MustCompile(`(?i)^(?:(?:tiny|small|big)?int|integer|real|float|double|decimal|numeric|n?(?:var)?char|text|blob|bool(?:ean)?|` +
	`date|time|datetime|timestamp(?:tz)?)(?:\(\d+(?:, ?\d+)?\))?$`)

// nativeType quotes any unusual type, since SQLite takes any text for one. It stores the type without the quotes.
func nativeType(declared string) string {
	switch {
	case declared == "", strings.EqualFold(declared, "ANY"): // outside a STRICT table, ANY turns text into numbers
		return ""
	case plainType.MatchString(declared):
		return declared
	}
	return quote(declared)
}

// ColumnTypes gives no type to a column whose kind is open.
func (writeDialect) ColumnTypes(_ context.Context, _ *sql.Conn, schema haul.Schema) ([]string, error) {
	types := make([]string, len(schema))
	for i, c := range schema {
		types[i] = map[haul.Kind]string{
			haul.KindLong: "INTEGER", haul.KindDouble: "REAL", haul.KindDecimal: "TEXT", haul.KindString: "TEXT", haul.KindBytes: "BLOB", haul.KindBool: "BOOLEAN",
			haul.KindDate: "DATE", haul.KindTime: "TIME", haul.KindDateTime: "DATETIME", haul.KindInstant: "TIMESTAMPTZ",
		}[c.Kind]
		if c.Kind == haul.KindDecimal && c.Precision > 0 && c.Precision <= exactDigits {
			types[i] = fmt.Sprintf("DECIMAL(%d,%d)", c.Precision, c.Scale)
		}
		if c.Kind == haul.KindString && c.Length > 0 && c.Length < 1<<16-1 { // it binds nothing here, and tells the next reader
			types[i] = fmt.Sprintf("VARCHAR(%d)", c.Length)
		}
		if c.Native.Store == "sqlite" && columnOf(c.Name, c.Native.Type).Kind == c.Kind {
			types[i] = nativeType(c.Native.Type)
		}
	}
	return types, nil
}
