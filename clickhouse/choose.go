package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
)

// typeChooser picks among the types that a server has.
type typeChooser struct {
	families []string
	zone     string
	major    int
	// namesZone is false if zone only stands in for a job's zone that the server has no name for.
	namesZone bool
}

func (t *target) typeChooser(ctx context.Context) (typeChooser, error) {
	rows, err := t.lookup(ctx, "SELECT name FROM system.data_type_families")
	zone := zoneName(t.rules.Zone)
	_, offset := time.Now().In(t.rules.Zone).Zone()
	return typeChooser{families: slices.Concat(rows...), zone: zone, major: t.major, namesZone: zone != "UTC" || offset == 0}, err
}

func (c typeChooser) has(family string) bool { return slices.Contains(c.families, family) }

// keeps reports whether a column can have the type that it has in its ClickHouse source.
func (c typeChooser) keeps(column haul.Column) bool {
	// A transform may have made text that an enum or a UUID cannot hold.
	unchanged := column.Native.Verbatim || column.Kind != haul.KindString
	return column.Native.Store == native.Store && unchanged && c.canDeclare(column.Native.Type)
}

// computesAlone matches a default that names no other column.
var computesAlone = regexp.MustCompile(`^(-?[\d.]+|'_*'|\w+\(\d*\))$`)

// binaryMark ends the comment of a column that was made for bytes, since they have no type of their own.
const binaryMark = "[haul:binary]"

// item declares a column apart from the others of its source.
func (c typeChooser) item(name string, column haul.Column) string {
	item := native.QuoteName(name) + " " + c.declare(column)
	if c.keeps(column) && computesAlone.MatchString(masked(column.Native.Default)) {
		item += " DEFAULT " + column.Native.Default
	}
	if cmp.Or(column.Kind, column.Declared) == haul.KindBytes {
		column.Comment = strings.TrimPrefix(column.Comment+" "+binaryMark, " ")
	}
	if column.Comment != "" {
		item += " COMMENT " + native.QuoteString(column.Comment)
	}
	return item
}

var labelled = regexp.MustCompile(`^(enum|set)\b`)

func (c typeChooser) declare(column haul.Column) string {
	if c.keeps(column) {
		return column.Native.Type
	}
	chosen := c.choose(column)
	if !column.NotNull {
		chosen = "Nullable(" + chosen + ")"
	}
	// An Enum would refuse MySQL's empty label, and those that the source gains.
	if column.Kind == haul.KindString && column.Native.Store == "mysql" && labelled.MatchString(column.Native.Type) && c.major >= 20 {
		chosen = "LowCardinality(" + chosen + ")"
	}
	return chosen
}

var (
	// typeShape is a name, and perhaps brackets around names and numbers. It has no comment, operator or statement's end.
	typeShape = regexp.MustCompile(`^\w+(\((?:[\w ,=()]|-\d)*\))?$`)
	// typeFamily finds the names of types, and not those of a tuple's elements, which a blank follows.
	typeFamily = regexp.MustCompile(`([A-Za-z]\w*)(?:[(),]|$)`)
	// resultOnly finds the types that a query may give, and that a table does not take by default.
	resultOnly = regexp.MustCompile(`\bNothing\b|\bNested\(|LowCardinality\((Nullable\()?(U?Int|B?Float|Date|Bool|IP|UUID)`)
)

// canDeclare reports whether text is one type and nothing else, and whether this server has it.
func (c typeChooser) canDeclare(text string) bool {
	bare := quotedText.ReplaceAllString(text, "0")
	if !typeShape.MatchString(bare) || resultOnly.MatchString(bare) {
		return false
	}
	depth := 0
	for i, char := range bare {
		switch char {
		case '(':
			depth++
		case ')':
			depth--
			if depth == 0 && i < len(bare)-1 {
				return false
			}
		}
	}
	lacks := func(match []string) bool { return !c.has(match[1]) }
	return depth == 0 && !slices.ContainsFunc(typeFamily.FindAllStringSubmatch(bare, -1), lacks)
}

// choose falls back on String, which holds any value exactly.
func (c typeChooser) choose(column haul.Column) string {
	store, declared := column.Native.Store, column.Native.Type
	switch cmp.Or(column.Kind, column.Declared) {
	case haul.KindLong:
		return integerOf(column)
	case haul.KindDouble:
		if column.Bits == 32 && !strings.Contains(declared, "(") { // MySQL's FLOAT(m, d) is read rounded
			return "Float32"
		}
		return "Float64"
	case haul.KindBool:
		if c.has("Bool") {
			return "Bool"
		}
		return "UInt8"
	case haul.KindDecimal:
		whole, scale := max(column.Precision-column.Scale, 0), max(column.Scale, 0)
		switch p := whole + scale; {
		case store == "mysql" && (strings.HasPrefix(declared, "bigint") || strings.HasPrefix(declared, "bit")):
			return "UInt64"
		case column.Precision > 0 && (p <= 38 || p <= 76 && c.has("Decimal256")):
			return fmt.Sprintf("Decimal(%d, %d)", p, scale)
		}
	case haul.KindDate:
		if c.has("Date32") {
			return "Date32"
		}
	case haul.KindDateTime, haul.KindInstant:
		zone := native.QuoteString(c.zone)
		if c.has("Date32") { // DateTime64 is older, and at first began in 1970
			return fmt.Sprintf("DateTime64(%d, %s)", digitsOf(column), zone)
		}
	case haul.KindTime:
		// Other stores' times may be longer than 1000 hours, and before version 26 the type needs a setting.
		if (store == "mysql" || store == "postgres") && strings.HasPrefix(declared, "time") && c.major >= 26 && c.has("Time64") {
			return fmt.Sprintf("Time64(%d)", digitsOf(column))
		}
	case haul.KindString:
		if store == "postgres" && declared == "uuid" {
			return "UUID"
		}
	}
	return "String"
}

func integerOf(column haul.Column) string {
	for _, bits := range []int{8, 16, 32} {
		switch {
		case column.Bits == 0 || column.Bits > bits:
		case column.Unsigned:
			return fmt.Sprint("UInt", bits)
		default:
			return fmt.Sprint("Int", bits)
		}
	}
	return "Int64"
}

// digitsOf counts the digits of a second. A source that does not know them says zero, and nine would end the calendar in 2262.
func digitsOf(column haul.Column) int {
	if column.Native.Store == "mysql" && column.Native.Type != "" {
		return column.Scale
	}
	return max(column.Scale, 6)
}

// zoneName names the job's zone for the server, so that it shows a wall clock as the source did.
func zoneName(zone *time.Location) string {
	if name := zone.String(); strings.Contains(name, "/") {
		return name
	}
	now := time.Now().In(zone)
	_, offset := now.Zone()
	if _, change := now.ZoneBounds(); !change.IsZero() || offset == 0 || offset%3600 != 0 || offset < -12*3600 || offset > 14*3600 {
		return "UTC"
	}
	return fmt.Sprintf("Etc/GMT%+d", -offset/3600) // these names have the sign reversed
}
