package datax

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/internal/cell/hivetype"
	"github.com/rowhaul/haul/internal/java/javadate"
)

// filePartitions maps partitionBy, whose elements are names or objects.
func filePartitions(p Param) (partitions []file.Partition) {
	for _, item := range p.List() {
		if !item.IsObject() {
			partitions = append(partitions, file.Partition{Name: item.Text("")})
			continue
		}
		pattern, typeName := item.Get("format"), item.Get("type")
		if _, err := javadate.Compile(pattern.Text("yyyy")); err != nil {
			pattern.Failf("%v", err)
		}
		if _, err := hivetype.Parse(typeName.Text("string")); err != nil {
			typeName.Failf("%v", err)
		}
		partitions = append(partitions, file.Partition{
			Name: item.Get("name").Required().Text(""), From: item.Get("column").Text(""), Pattern: pattern.Text(""), Type: typeName.Text(""),
		})
	}
	return partitions
}

// partitionHiveColumns gives the writer the names and types of hdfswriter's columns, and returns
// those that stay in the files.
func partitionHiveColumns(w *file.Writer, columns []hiveColumn, partitionBy Param) []hiveColumn {
	if len(columns) == 0 {
		return nil
	}
	for _, c := range columns {
		w.Names = append(w.Names, c.name)
	}
	stored := slices.Clone(columns)
	for i, item := range partitionBy.List() {
		key := &w.Partitions[i]
		from := cmp.Or(key.From, key.Name)
		at := slices.IndexFunc(columns, func(c hiveColumn) bool { return strings.EqualFold(c.name, from) })
		if at < 0 {
			item.Failf("the writer has no column %.60q%s", from, didYouMean(from, w.Names))
		} else if key.Pattern == "" {
			key.Type = cmp.Or(key.Type, columns[at].typeName)
		}
		stored = slices.DeleteFunc(stored, func(c hiveColumn) bool { return strings.EqualFold(c.name, key.Name) })
	}
	return stored
}
