package sqlcore

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

var (
	plainValue = regexp.MustCompile(`(?is)^\(?(?:b?'((?:[^'\\]|'')*)'|(-?\d+(?:\.\d+)?|true|false))\)?(?:::[\w ."]+)?$`)
	presentDay = regexp.MustCompile(`(?i)^\(?(?:current_timestamp|localtimestamp|now)(?:\(\d?\))?\)?$`)
	listType   = regexp.MustCompile(`^(?:enum|set)\('`)
	listMember = regexp.MustCompile(`(?s)'((?:[^'\\]|''|\\.)*)'`)
)

// plainDefault reads a default that means the same in every store. The value is NULL for any other.
func plainDefault(text string, c haul.Column) (value haul.Value, now bool) {
	if presentDay.MatchString(text) {
		return value, c.Kind == haul.KindDateTime || c.Kind == haul.KindInstant
	}
	match := plainValue.FindStringSubmatch(text)
	bits := strings.HasPrefix(text, "b'") && c.Kind != haul.KindBool
	if match == nil || bits || c.Kind == haul.KindNull || c.Kind == haul.KindBytes || c.Kind == haul.KindInstant {
		return value, false
	}
	value, err := haul.String(strings.ReplaceAll(match[1], "''", "'")+match[2]).Convert(c.Kind, nil)
	if err != nil || strings.Contains(value.String(), "\x00") {
		return haul.Null(), false
	}
	return value, false
}

// ListedMembers returns those of MySQL's ENUM or SET, and none for any other type.
func ListedMembers(declared string) (members []string) {
	if !listType.MatchString(declared) {
		return nil
	}
	unescape := strings.NewReplacer("''", "'", `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
	for _, match := range listMember.FindAllStringSubmatch(declared, -1) {
		members = append(members, unescape.Replace(match[1]))
	}
	return members
}

func membersOf(c haul.Column, source record.Table) []string {
	if c.Native.Store == "mysql" {
		return ListedMembers(c.Native.Type)
	}
	if at := slices.IndexFunc(source.Types, func(t record.Type) bool { return t.Name == c.Native.Type }); at >= 0 {
		return source.Types[at].Members
	}
	return nil
}

// TextLength is a column's Length, or else the most characters that its members or its type allow.
func TextLength(c haul.Column, members []string) (length int64) {
	switch {
	case c.Length > 0 || c.Kind != haul.KindString:
		return c.Length
	case IsUUID(c):
		return 36
	}
	isSet := strings.HasPrefix(c.Native.Type, "set(")
	for i, member := range members {
		n := int64(utf8.RuneCountInString(member))
		if isSet {
			n += length + int64(min(i, 1))
		}
		length = max(length, n)
	}
	return length
}

// IsUUID reports whether a column's store takes nothing else there.
func IsUUID(c haul.Column) bool {
	declared := strings.TrimSuffix(strings.TrimPrefix(c.Native.Type, "Nullable("), ")")
	return c.Kind == haul.KindString && strings.EqualFold(declared, "uuid") && slices.Contains([]string{"mysql", "postgres", "clickhouse"}, c.Native.Store)
}

// SecondDigits is how many digits after the second a column needs, of the six that servers keep. Some sources do not tell.
func SecondDigits(c haul.Column) int {
	if c.Native.Column == "" || c.Native.Store != "mysql" && c.Native.Store != "postgres" {
		return 6
	}
	return min(c.Scale, 6)
}

// IsFloat32 reports whether a column has a server's small floats, which another server takes as they are.
func IsFloat32(c haul.Column) bool {
	return c.Bits == 32 && (c.Native.Store == "mysql" || c.Native.Store == "postgres")
}
