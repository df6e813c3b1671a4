package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/record"
)

const (
	maxDecimalDigits, maxDecimalScale = 65, 30
	// maxKeyBytes is InnoDB's limit, and fixedBytes the most that a number or a date takes of it, or of a row.
	maxKeyBytes, fixedBytes = 3072, 32
	// minKeyChars is the least that a key's text of unknown length gets, unless the mode needs the key at any cost.
	minKeyChars = 512
	// A row may have maxRowBytes in all. Of those, maxPageBytes stay in InnoDB's page, where a long column takes pointerBytes.
	maxRowBytes, maxPageBytes, pointerBytes = 65_000, 8000, 42
)

// newType is the type of a new column.
type newType struct {
	name, charset string
	// width is the bytes of a character, in text or bytes that are no fixed size. Without a length they are a BLOB or a TEXT.
	width, length int
	// own means that it is the source's, and opaque that no plain index takes it.
	own, opaque bool
}

func (t newType) String() string { return t.name + t.charset }

func (t newType) long() bool { return t.width > 0 && t.length == 0 }

func (t newType) bytes() int {
	if t.length == 0 {
		return fixedBytes
	}
	return t.length * t.width
}

// resized returns text or bytes of another length, of which zero is any.
func (t newType) resized(length int) newType {
	t.length, t.own, t.opaque = length, false, false
	switch {
	case t.charset == "" && length == 0:
		t.name = "LONGBLOB"
	case t.charset == "":
		t.name = fmt.Sprintf("VARBINARY(%d)", length)
	case length == 0:
		t.name = "LONGTEXT"
	default:
		t.name = fmt.Sprintf("VARCHAR(%d)", length)
	}
	return t
}

// closest returns the least type that holds every value of a column from elsewhere.
func (n *nativeTypes) closest(c haul.Column, members []string) newType {
	switch c.Kind {
	case haul.KindString:
		t := newType{charset: " CHARACTER SET utf8mb4", width: 4}
		if c.Key > 0 || c.Unique > 0 || len(members) > 0 {
			t.charset = n.exact()
		}
		if charset, width := n.charset(c); c.Native.Store == "mysql" && width > 0 && (lossyText(c) || c.Key == 0 && c.Native.Column != "") {
			t.charset, t.width = charset, width // Unicode may lack some of its text
		}
		if c.Native.Store == "postgres" && canList(members) {
			return newType{name: "ENUM(" + sqlcore.Join(members, ",", stringLiteral) + ")", charset: t.charset}
		}
		length := sqlcore.TextLength(c, members)
		if length*int64(t.width) > maxRowBytes {
			length = 0
		}
		if t = t.resized(int(length)); sqlcore.IsUUID(c) {
			t.name = "CHAR(36)"
		}
		return t
	case haul.KindBytes:
		if c.Length > maxRowBytes {
			c.Length = 0
		}
		return newType{width: 1}.resized(int(c.Length))
	case haul.KindDecimal:
		if c.Precision > maxDecimalDigits || c.Scale > maxDecimalScale {
			return newType{charset: n.exact(), width: 4}.resized(max(c.Precision, c.Scale) + len("-0."))
		}
	}
	return newType{name: fixedTypeOf(c)}
}

// canList reports whether an ENUM would keep the members as they are, and take each for itself.
func canList(members []string) bool {
	return len(members) > 0 && len(members) < 1000 && !slices.ContainsFunc(members, func(m string) bool {
		return m == "" || strings.HasSuffix(m, " ") || isNumber([]byte(m)) || strings.ContainsFunc(m, func(r rune) bool { return r < ' ' || r > 0xffff || r == '\\' })
	})
}

// fixedTypeOf gives an instant a DATETIME, since a TIMESTAMP holds only the years from 1970 to 2038.
func fixedTypeOf(c haul.Column) string {
	switch c.Kind {
	case haul.KindLong:
		name := [...]string{"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"}[min((cmp.Or(c.Bits, 64)-1)/8, 4)]
		if c.Unsigned && name != "BIGINT" {
			name += " UNSIGNED"
		}
		return name
	case haul.KindDouble:
		if sqlcore.IsFloat32(c) {
			return "FLOAT"
		}
		return "DOUBLE"
	case haul.KindDecimal:
		if c.Precision == 0 {
			return "DECIMAL(65,30)"
		}
		return fmt.Sprintf("DECIMAL(%d,%d)", max(c.Precision, c.Scale), max(c.Scale, 0))
	case haul.KindBool:
		return "BIT(1)"
	case haul.KindDate:
		return "DATE"
	case haul.KindTime:
		return fmt.Sprintf("TIME(%d)", sqlcore.SecondDigits(c))
	case haul.KindDateTime, haul.KindInstant:
		return fmt.Sprintf("DATETIME(%d)", sqlcore.SecondDigits(c))
	}
	return ""
}

// layout is the types of a new table.
type layout struct {
	types []newType
	// longKey means that the source's primary key is too long to be one here.
	longKey bool
}

func (l layout) spell() (types []string) {
	for _, t := range l.types {
		types = append(types, t.String())
	}
	return types
}

// layOut fits the columns into a key and a row. With keyed, the key's text is cut to fit. The blueprint may be nil.
func (n *nativeTypes) layOut(schema haul.Schema, b *sqlcore.Blueprint, keyed bool) (l layout, _ error) {
	same := b != nil && b.Own && !b.Source.Merged // the source has shown that they fit
	for i, c := range schema {
		t := n.own(c)
		if t.name == "" {
			var members []string
			if b != nil {
				members = b.Details[i].Members
			}
			t = n.closest(c, members)
			// No value is longer than the parent's key that it refers to.
			if b != nil && t.long() && slices.ContainsFunc(b.Parents, func(k record.ForeignKey) bool { return slices.Equal(k.Columns, []string{c.Name}) }) {
				t = t.resized(maxKeyBytes / t.width)
			}
		}
		if t.name == "" {
			return l, fmt.Errorf("the source does not say of which kind the column %s is", c.Name)
		}
		l.types, same = append(l.types, t), same && t.own && c.Native.Column != ""
	}
	if !same || b.Primary.Definition == "" {
		l.fitKey(schema, keyed)
	}
	if !same {
		l.fitRow(schema)
	}
	return l, nil
}

func (l *layout) fitKey(schema haul.Schema, keyed bool) {
	var texts []int
	room, own := maxKeyBytes, true
	for i, t := range l.types {
		switch {
		case schema[i].Key == 0:
			continue
		case t.width > 0:
			texts = append(texts, i)
		default:
			room -= fixedBytes
		}
		own = own && t.own && !t.long()
	}
	if own {
		room = maxKeyBytes
	}
	// The short ones take what they need, and the others share the rest.
	need := func(i int) int { return cmp.Or(l.types[i].length*l.types[i].width, maxRowBytes) }
	slices.SortStableFunc(texts, func(a, b int) int { return need(a) - need(b) })
	fitted := slices.Clone(l.types)
	for done, i := range texts {
		if t, share := l.types[i], room/(len(texts)-done); need(i) > share {
			fitted[i] = t.resized(max(share/t.width, 1))
			l.longKey = l.longKey || !keyed && (!t.long() || fitted[i].length < minKeyChars)
		}
		room -= fitted[i].bytes()
	}
	if !l.longKey {
		l.types = fitted
	}
}

// fitRow makes TEXT of the columns for which the row has no room, and last of those in keys.
func (l *layout) fitRow(schema haul.Schema) {
	inPage := func(t newType) int {
		switch {
		case t.width == 0 && !t.opaque:
			return 10
		case t.length == 0 || t.bytes() > 255:
			return pointerBytes
		}
		return t.bytes() + 2
	}
	row, page := maxRowBytes, maxPageBytes
	var sized []int
	for i, t := range l.types {
		row, page = row-t.bytes()-3, page-inPage(t)
		if t.length > 0 && (schema[i].Key == 0 || l.longKey) {
			sized = append(sized, i)
		}
	}
	slices.SortStableFunc(sized, func(a, b int) int {
		return cmp.Or(int(schema[a].Unique)-int(schema[b].Unique), l.types[b].bytes()-l.types[a].bytes())
	})
	for _, i := range sized {
		if t := l.types[i]; row < 0 && t.bytes() > fixedBytes || page < 0 && inPage(t) > pointerBytes {
			l.types[i] = t.resized(0)
			row, page = row+t.bytes()-fixedBytes, page+inPage(t)-pointerBytes
		}
	}
}

// stringLiteral is for a session whose sql_mode lets backslashes escape.
func stringLiteral(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", "''", "\x00", `\0`).Replace(text) + "'"
}
