package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/record"
)

// maxPrefix is how many characters of long text an index takes. It fits every row format.
const maxPrefix = 191

// addition is a part of a table, in the forms that may follow ADD, best first.
type addition struct {
	what  string
	forms []string
}

type newIndex struct {
	addition
	// plain is the form that has no expression, if there is one.
	name, leader, plain string
	// early means that it must be there during the load.
	early bool
}

// indexes gives each the same name every time, by which a second run knows it.
func (t *draft) indexes() (all []newIndex) {
	taken := map[string]bool{"primary": true}
	name := func(index record.Index) string {
		name := index.Name
		for n := 1; name == "" || checkName(name) != nil || taken[strings.ToLower(name)]; n++ {
			name = fmt.Sprintf("%.50s_%d", strings.Join(index.Columns, "_"), n)
			if checkName(name) != nil {
				name = fmt.Sprint("key_", n)
			}
		}
		taken[strings.ToLower(name)] = true
		return name
	}
	indexes := t.Indexes
	if t.longKey {
		key := record.Index{Columns: t.Primary.Columns}
		all = append(all, t.digestKey(key, name(key)))
		indexes = append([]record.Index{key}, indexes...)
	}
	for _, index := range indexes {
		i := newIndex{name: name(index), addition: addition{what: sqlcore.IndexTitle(index)}}
		if len(index.Columns) > 0 && index.Method == "" {
			i.leader, i.plain = index.Columns[0], t.plainIndex(index, i.name)
		}
		if kind, known := map[string]string{"": "", "fulltext": "FULLTEXT ", "spatial": "SPATIAL "}[index.Method]; known && index.Definition != "" && t.declaredAlike(index) {
			if index.Unique {
				kind = "UNIQUE "
			}
			i.forms = []string{kind + "KEY " + quote(i.name) + " " + index.Definition}
			if index.Columns != nil {
				i.plain = i.forms[0]
			}
		} else if i.plain != "" {
			i.forms = []string{i.plain}
		} else {
			continue
		}
		i.early = index.Unique || i.leader != "" && t.Details[t.Schema.Index(i.leader)].Serial
		all = append(all, i)
	}
	return all
}

// declaredAlike reports whether an index's columns have their sources' types.
func (t *draft) declaredAlike(index record.Index) bool {
	return !slices.ContainsFunc(index.Columns, func(name string) bool { return !t.types[t.Schema.Index(name)].own })
}

// plainIndex cuts long text to a prefix, and is then not unique. Nor is it if it could take two of the source's values for one.
func (t *draft) plainIndex(index record.Index, name string) string {
	size, unique := 0, index.Unique && (index.Definition == "" || !index.Partial)
	for _, column := range index.Columns {
		at := t.Schema.Index(column)
		declared := t.types[at]
		if declared.opaque {
			return ""
		}
		if size += declared.bytes(); declared.long() {
			size += maxKeyBytes
		}
		unique = unique && (declared.own || declared.charset != padded && (!t.folds || t.Schema[at].Kind != haul.KindInstant))
	}
	if size > maxKeyBytes {
		unique = false
	}
	parts := t.Parts(index, func(at int) string {
		prefix := min(maxPrefix, maxKeyBytes/4/len(index.Columns))
		if declared := t.types[at]; size > maxKeyBytes && (declared.long() || declared.length > prefix) {
			return fmt.Sprintf("(%d)", prefix)
		}
		return ""
	})
	if unique {
		return "UNIQUE KEY " + quote(name) + " " + parts
	}
	return "KEY " + quote(name) + " " + parts
}

// digestKey keeps a primary key unique that is too long for an index. MariaDB digests such a key by itself.
func (t *draft) digestKey(key record.Index, name string) newIndex {
	parts := sqlcore.Join(key.Columns, ", ", func(column string) string {
		if t.mariaDB || t.types[t.Schema.Index(column)].width == 0 {
			return quote(column)
		}
		return "(UNHEX(SHA2(" + quote(column) + ", 256)))"
	})
	form := "UNIQUE KEY " + quote(name) + " (" + parts + ")"
	return newIndex{name: name, early: true, addition: addition{sqlcore.IndexTitle(key), []string{form}}}
}
