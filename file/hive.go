package file

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/internal/cell/hivetype"
)

// HiveDDL returns the statements that make the writer's folder a Hive table, such as "sales.orders",
// for a source of that schema. Folders like dt=2025-01-15 at the end of Dir are partitions too.
// It connects to nothing.
func (w Writer) HiveDDL(table string, source haul.Schema) (string, error) {
	describer, ok := w.Format.(format.HiveDescriber)
	switch {
	case w.Dir == "" || w.Format == nil:
		return "", errors.New("file.Writer needs a Dir and a Format")
	case w.Single:
		return "", errors.New("a Hive table is a folder, and not a single file")
	case !ok:
		return "", fmt.Errorf("no Hive table reads %T exactly: choose text, ORC or Parquet", w.Format)
	case len(source) == 0:
		return "", errors.New("the source has no columns")
	}
	l, err := w.layout(source)
	if err != nil {
		return "", err
	}
	t, err := describer.HiveTable(l.stored)
	if err != nil {
		return "", err
	}
	location, keys, err := w.tableFolder()
	if err != nil {
		return "", err
	}
	escapes := len(keys) > 0 && strings.Contains(w.Dir, "%")
	for i, key := range l.keys {
		switch pattern := w.Partitions[i].Pattern; {
		case pattern != "":
			escapes = escapes || strings.ContainsAny(pattern, escapedInHive)
		case key.hive.Kind <= hivetype.Char, key.hive.Kind == hivetype.Timestamp:
			escapes = true
		}
		// Hive would read the folder of NULL as true, or cut its name to the length.
		if (key.hive.Kind <= hivetype.Char || key.hive.Kind == hivetype.Boolean) && !source[key.from].NotNull {
			key.hive = hivetype.Type{Kind: hivetype.String}
		}
		keys = append(keys, format.HiveColumn{Name: key.name, Type: key.hive.String()})
	}
	names := strings.Split(cmp.Or(table, path.Base(location)), ".")
	if err := checkHiveNames(names, slices.Concat(t.Columns, keys)); err != nil {
		return "", err
	}
	table = hiveList(names, ".", hiveName)

	var ddl strings.Builder
	column := func(c format.HiveColumn) string { return hiveName(c.Name) + " " + c.Type }
	fmt.Fprintf(&ddl, "CREATE EXTERNAL TABLE IF NOT EXISTS %s (\n  %s\n)\n", table, hiveList(t.Columns, ",\n  ", column))
	if len(keys) > 0 {
		fmt.Fprintf(&ddl, "PARTITIONED BY (%s)\n", hiveList(keys, ", ", column))
	}
	if t.SerDe != "" {
		fmt.Fprintf(&ddl, "ROW FORMAT SERDE %s\nWITH SERDEPROPERTIES %s\n", hiveString(t.SerDe), hiveProperties(t.SerDeProperties))
	}
	fmt.Fprintf(&ddl, "STORED AS %s\nLOCATION %s", t.StoredAs, hiveString(location))
	if len(t.Properties) > 0 {
		fmt.Fprintf(&ddl, "\nTBLPROPERTIES %s", hiveProperties(t.Properties))
	}
	ddl.WriteString(";\n")
	if escapes { // or Hive adds no partition at all, once a folder has an escape such as %2F
		ddl.WriteString("SET hive.msck.path.validation=ignore;\n")
	}
	if len(keys) > 0 {
		fmt.Fprintf(&ddl, "MSCK REPAIR TABLE %s;\n", table)
	}
	return ddl.String(), nil
}

// tableFolder takes the partitions off the end of Dir.
func (w Writer) tableFolder() (location string, keys []format.HiveColumn, err error) {
	location = path.Clean(w.Dir)
	for {
		key, _, ok := cutKey(path.Base(location))
		if !ok {
			break
		}
		location, keys = path.Dir(location), slices.Insert(keys, 0, format.HiveColumn{Name: key, Type: "string"})
	}
	if w.FS == nil || w.FS == (Local{}) {
		location, err = filepath.Abs(location)
		location = "file://" + path.Join("/", filepath.ToSlash(location))
	}
	return location, keys, err
}

// notInNames holds what Hive may refuse, and what its shell acts on even between backticks.
const notInNames = ".:,;{`\r\n"

func checkHiveNames(table []string, columns []format.HiveColumn) error {
	if len(table) > 2 || slices.Contains(table, "") || strings.ContainsAny(strings.Join(table, ""), notInNames) {
		return fmt.Errorf("%q is not TABLE or DATABASE.TABLE", strings.Join(table, "."))
	}
	seen := map[string]bool{}
	for _, c := range columns {
		name := strings.ToLower(c.Name)
		switch {
		case name == "" || strings.ContainsAny(name, notInNames):
			return fmt.Errorf("no Hive column can be named %q: give it another name", c.Name)
		case seen[name]:
			return fmt.Errorf("two of the table's columns and partitions would be named %q", c.Name)
		}
		seen[name] = true
	}
	return nil
}

func hiveList[T any](items []T, separator string, spell func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = spell(item)
	}
	return strings.Join(texts, separator)
}

func hiveProperties(properties map[string]string) string {
	return "(" + hiveList(slices.Sorted(maps.Keys(properties)), ", ", func(key string) string {
		return hiveString(key) + " = " + hiveString(properties[key])
	}) + ")"
}

func hiveName(name string) string { return "`" + name + "`" }

// hiveString also spells in octal what Hive's shell would act on.
func hiveString(text string) string {
	quoted := []byte{'\''}
	for _, b := range []byte(text) {
		switch {
		case b == '\\':
			quoted = append(quoted, `\\`...)
		case b == '\t':
			quoted = append(quoted, `\t`...)
		case b < ' ' || b == '\'' || b == ';' || b == '$':
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	return string(quoted) + "'"
}
