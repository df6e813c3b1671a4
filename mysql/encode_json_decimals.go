package mysql

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

// MySQL's JSON can hold a DECIMAL, but reads none from text. Only an expression puts it back, which LOAD DATA cannot take.

// needsInsert marks a line for LOAD DATA that has such a value. No other line has that byte, since it is escaped.
const needsInsert = 0

// isDecimal reports whether MySQL can have printed a number in JSON only from a DECIMAL.
func isDecimal(number []byte) bool {
	if len(number) <= 15 {
		point := bytes.IndexByte(number, '.')
		return number[len(number)-1] == '0' && point >= 0 && point < len(number)-2 && !bytes.ContainsAny(number, "eE")
	}
	whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(number, []byte("-")), []byte("."))
	switch {
	case bytes.ContainsAny(number, "eE"), len(whole)+len(fraction) > maxDecimalDigits, len(fraction) > maxDecimalScale:
		return false
	case len(fraction) == 0:
		return !parsesExactly(number)
	case len(whole) > 15 && string(fraction) == "0", string(whole) == "0" && bytes.HasPrefix(fraction, []byte("000000000000000")):
		return true // a double would have an exponent
	}
	x, _ := strconv.ParseFloat(string(number), 64) // it is in range
	var buffer [32]byte
	shortest := strconv.AppendFloat(buffer[:0], x, 'f', -1, 64)
	return !bytes.Equal(shortest, bytes.TrimSuffix(number, []byte(".0")))
}

// restoreDecimals wraps the document, which dst has from begin on, in a call that sets each of its decimals.
func (l *loader) restoreDecimals(dst []byte, begin int, document []byte) ([]byte, error) {
	if l.infile {
		return append(dst, needsInsert), nil
	}
	var root any
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	err := decoder.Decode(&root)
	return append(appendDecimals(slices.Insert(dst, begin, []byte("JSON_REPLACE(")...), "$", root), ')'), err
}

// appendDecimals appends a path and a literal for each decimal in a node.
func appendDecimals(dst []byte, path string, node any) []byte {
	switch node := node.(type) {
	case json.Number:
		if isDecimal([]byte(node)) {
			dst = append(append(appendEscaped(append(dst, ",'"...), []byte(path)), "',"...), node...)
		}
	case []any:
		for i, item := range node {
			dst = appendDecimals(dst, fmt.Sprintf("%s[%d]", path, i), item)
		}
	case map[string]any:
		for key, member := range node {
			quoted, _ := json.Marshal(key) // it is a string
			dst = appendDecimals(dst, path+"."+string(quoted), member)
		}
	}
	return dst
}

// hasDecimals reports whether rows that were spelt for LOAD DATA must go by INSERT.
func (l *loader) hasDecimals(rows sqlcore.Rows) bool {
	return l.infile && slices.ContainsFunc(l.fields, func(f field) bool { return f.keepsDecimals }) && bytes.IndexByte(rows.Encoded(), needsInsert) >= 0
}

// insertAnew spells the rows once more, for a loader that does not use LOAD DATA.
func (l *loader) insertAnew(ctx context.Context, conn *sql.Conn, rows sqlcore.Rows) (_ int64, err error) {
	var values []byte
	task := l.quietTask()
	for i := range rows.Len() {
		if values, err = l.Append(values, rows.Record(i), task); err != nil {
			return 0, haul.BadRow("", err)
		}
	}
	if len(values) > l.maxInsert {
		return 0, haul.BadRow("", errTooLarge) // so that the halves are tried
	}
	return affectedBy(ctx, conn, l.insertHead+strings.TrimSuffix(string(values), ",")+l.insertTail)
}
