package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/sqldb"
)

var _ sqldb.FileCreator = writeDialect{}

// exactDigits is how many digits of any decimal a double keeps.
const exactDigits = 15

var errNoTable = errors.New("there is no table")

func (writeDialect) QuoteTable(name string) string { return sqldb.Requote(name, quote) }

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

// ColumnTypes gives no type to a column whose kind is open.
func (writeDialect) ColumnTypes(schema haul.Schema) ([]string, error) {
	types := make([]string, len(schema))
	for i, c := range schema {
		types[i] = map[haul.Kind]string{
			haul.KindLong: "INTEGER", haul.KindDouble: "REAL", haul.KindDecimal: "TEXT", haul.KindString: "TEXT", haul.KindBytes: "BLOB", haul.KindBool: "BOOLEAN",
			haul.KindDate: "DATE", haul.KindTime: "TIME", haul.KindDateTime: "DATETIME", haul.KindInstant: "TIMESTAMPTZ",
		}[c.Kind]
		if c.Kind == haul.KindDecimal && c.Precision > 0 && c.Precision <= exactDigits {
			types[i] = fmt.Sprintf("DECIMAL(%d,%d)", c.Precision, c.Scale)
		}
	}
	return types, nil
}
