package clickhouse

import (
	"regexp"
	"slices"
	"strings"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/rowhaul/haul/clickhouse/internal/native"
)

// definition is a CREATE TABLE statement as the server spells it, less the table's name.
type definition struct {
	// items are its columns, indexes, projections and constraints.
	items     []string
	engine    string
	arguments []string
	// keys has the clauses between the engine and the TTL.
	keys          string
	ttl, settings []string
	// comment is a literal.
	comment string
}

var (
	engineName = regexp.MustCompile(`^\w+`)
	// definitionTail is what follows the engine. It takes only the last word of each kind for a keyword, since a column may have that name.
	definitionTail = regexp.MustCompile(`(?s)^(.*?)(?: TTL (.*?))?(?: SETTINGS (\w+ = .*?))?(?: COMMENT ('_*'))?$`)
)

// masked has underscores for what is in quotes.
func masked(text string) string {
	return quotedText.ReplaceAllStringFunc(text, func(quoted string) string {
		return quoted[:1] + strings.Repeat("_", len(quoted)-2) + quoted[:1]
	})
}

// closing returns the place of the bracket that closes the one at start, or -1.
func closing(text string, start int) int {
	depth := 0
	for i := start; i < len(text); i++ {
		switch text[i] {
		case '(':
			depth++
		case ')':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

// parseDefinition gives no engine for what is not a table with columns of its own.
func parseDefinition(text string) (d definition) {
	const keyword = ") ENGINE = "
	bare := masked(text)
	start := strings.Index(bare, "(")
	if start < 0 || !strings.HasPrefix(bare, "CREATE TABLE ") {
		return d
	}
	end := closing(bare, start)
	if end < 0 || !strings.HasPrefix(bare[end:], keyword) {
		return d
	}
	at := end + len(keyword)
	d.items, d.engine = native.SplitList(text[start+1:end]), engineName.FindString(bare[at:])
	if at += len(d.engine); strings.HasPrefix(bare[at:], "(") {
		if end = closing(bare, at); end < 0 {
			return definition{}
		}
		d.arguments, at = native.SplitList(text[at+1:end]), end+1
	}
	spans := definitionTail.FindStringSubmatchIndex(bare[at:])
	group := func(i int) string {
		if spans[2*i] < 0 {
			return ""
		}
		return text[at+spans[2*i] : at+spans[2*i+1]]
	}
	d.keys, d.ttl, d.settings, d.comment = strings.TrimSpace(group(1)), native.SplitList(group(2)), native.SplitList(group(3)), group(4)
	return d
}

// String is what follows the table's name.
func (d definition) String() string {
	return "(" + strings.Join(d.items, ", ") + ") ENGINE = " + d.fullEngine()
}

func (d definition) fullEngine() string {
	text := d.engine
	if len(d.arguments) > 0 {
		text += "(" + strings.Join(d.arguments, ", ") + ")"
	}
	for _, clause := range [][2]string{{" ", d.keys}, {" TTL ", strings.Join(d.ttl, ", ")}, {" SETTINGS ", strings.Join(d.settings, ", ")}, {" COMMENT ", d.comment}} {
		if clause[1] != "" {
			text += clause[0] + clause[1]
		}
	}
	return text
}

// layout is that of the table which it would make. Of the keys, it only tells whether there are partitions.
func (d definition) layout() layout {
	l := newLayout(d.engine, d.fullEngine(), "CREATE TABLE t "+d.String())
	if strings.Contains(masked(d.keys), "PARTITION BY ") {
		l.partitionKey = []string{d.keys}
	}
	return l
}

// unreplicated leaves out the path in ZooKeeper, with which a new table would be another replica of the old.
func (d definition) unreplicated() definition {
	plain := layout{engine: d.engine}.plainEngine()
	if plain != d.engine && len(d.arguments) >= 2 && strings.HasPrefix(d.arguments[0], "'") {
		d.arguments = d.arguments[2:]
	}
	d.engine = plain
	return d
}

// column returns a column's item, less its name.
func (d definition) column(name string) (declared string, ok bool) {
	for _, item := range d.items {
		if own, rest := columnOf(item); own == name {
			return rest, true
		}
	}
	return "", false
}

var notColumn = regexp.MustCompile(`^(INDEX|PROJECTION|CONSTRAINT|PRIMARY KEY) `)

// columnOf gives no name for an item that is not a column.
func columnOf(item string) (name, declared string) {
	switch {
	case notColumn.MatchString(item):
		return "", ""
	case strings.HasPrefix(item, "`"):
		name, declared = native.CutQuoted(item)
	default:
		name, declared, _ = strings.Cut(item, " ")
	}
	return name, strings.TrimSpace(declared)
}

// set gives it the settings, in place of any of those names.
func (d definition) set(settings ...string) definition {
	d.settings = slices.Clone(d.settings)
	for _, setting := range settings {
		name, _, _ := strings.Cut(setting, "=")
		d.settings = append(slices.DeleteFunc(d.settings, func(s string) bool { return strings.HasPrefix(s, name) }), setting)
	}
	return d
}

// asDeclared are the settings under which the server takes a definition that it once took, and reads it in the same way.
func asDeclared() ch.Settings {
	settings := statementSettings()
	for _, name := range []string{"allow_suspicious_low_cardinality_types", "allow_suspicious_codecs", "allow_suspicious_indices", "allow_suspicious_primary_key",
		"allow_suspicious_ttl_expressions", "allow_suspicious_fixed_string_types", "allow_deprecated_syntax_for_merge_tree"} {
		settings[name] = 1
	}
	settings["data_type_default_nullable"], settings["flatten_nested"] = 0, 0
	return settings
}
