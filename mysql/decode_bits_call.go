package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/store/statements"
)

// MySQL does not buffer a result that it knows to be one row, so IF(c, bits, 0) then sends the byte 0x31 as the DECIMAL 1.
// Nothing in the result tells that from a true 1. Only the text of the procedure shows that it may be so.

// shownDecimal is a DECIMAL in the first row of a procedure's result.
type shownDecimal struct {
	haul.Column
	size int
}

func shownDecimals(decoders []decoder, row haul.Record) (all []shownDecimal) {
	for i, c := range decoders {
		// A DECIMAL that is made of a BIT has a digit for each bit, and a character of a number takes at least six.
		if size := len(row[i].Raw()); parseType(c.Native.Type).name == "decimal" && size > 0 && c.Precision >= 8*size-2 {
			all = append(all, shownDecimal{c.Column, size})
		}
	}
	return all
}

// checkLoneRow fails if one of the decimals may be the bytes of a BIT that the called procedure chooses.
func checkLoneRow(ctx context.Context, conn *sql.Conn, call string, decimals []shownDecimal) error {
	if len(decimals) == 0 {
		return nil
	}
	routines, err := sqlcore.LookUp(ctx, conn, "SELECT routine_schema AS db, routine_schema = DATABASE() AS here, routine_name AS name, routine_definition AS body "+
		"FROM information_schema.routines WHERE routine_type = 'PROCEDURE' AND VERSION() NOT LIKE '%MariaDB%'")
	if err != nil {
		return err
	}
	for _, routine := range routines {
		called := statements.Mentions(call, routine["name"]) && (routine["here"] == "1" || statements.Mentions(call, routine["db"]))
		if called && chooses.MatchString(routine["body"]) {
			if err := checkBody(ctx, conn, routine["db"], routine["body"], decimals); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkBody(ctx context.Context, conn *sql.Conn, database, body string, decimals []shownDecimal) error {
	columns, err := sqlcore.LookUp(ctx, conn, "SELECT table_schema AS db, table_name AS owner, column_name AS name, numeric_precision AS width "+
		"FROM information_schema.columns WHERE data_type = 'bit'")
	for _, bit := range columns {
		width, _ := strconv.Atoi(bit["width"]) // it is a number
		at := slices.IndexFunc(decimals, func(c shownDecimal) bool { return 8*c.size-2 <= width && width <= min(8*c.size, c.Precision) })
		if at >= 0 && (bit["db"] == database || statements.Mentions(body, bit["db"])) && statements.Mentions(body, bit["owner"]) && isBranch(body, bit["name"]) {
			return fmt.Errorf("column %s may be the bytes of the BIT %s, which the server sends as if they were digits: "+
				"in the procedure, write %[2]s + 0 wherever an IF or CASE gives it", decimals[at].Name, bit["name"])
		}
	}
	return err
}

// isBranch reports whether a column stands alone where an IF or a CASE has a result.
func isBranch(text, name string) bool {
	return regexp.MustCompile(`(?i)(,|\bthen\b|\belse\b)[\s(]*([^\s,()]+\.)?\x60?` + regexp.QuoteMeta(name) + `\x60?\s*([,)]|\b(when|else|end)\b)`).MatchString(text)
}
