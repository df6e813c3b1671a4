package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

// A schema may come from anywhere, so a type is declared only if it matches one of these from end to end.
var (
	// fixedType is for numbers, dates and the like. A result set tells no width for a BIT, which then does not match.
	fixedType = regexp.MustCompile(`^(?:(?:(?:tiny|small|medium|big)?int|float|double|decimal)(?:\(\d+(?:,\d+)?\))?(?: unsigned)?(?: zerofill)?|` +
		`(?:year|date|time|datetime|timestamp)(?:\(\d\))?|bit\(\d+\)|json|` +
		`geometry|(?:multi)?(?:point|linestring|polygon)|geom(?:etry)?collection)$`)
	sizedType = regexp.MustCompile(`^(?:var)?(?:char|binary)\(\d+\)$`)
	blobType  = regexp.MustCompile(`^(?:tiny|medium|long)?(?:text|blob)$`)
	// The catalogue shows ? for a character beyond three bytes, and a backslash depends on the sql_mode.
	listType = regexp.MustCompile(`^(?:enum|set)\('(?:[^'\\?]|'')*'(?:,'(?:[^'\\?]|'')*')*\)$`)
	// mariaDBType is asked of the server, since MySQL and older releases lack them.
	mariaDBType = regexp.MustCompile(`^(?:uuid|inet4|inet6)$`)
)

// nativeTypes is what a server can declare of a MySQL or MariaDB source's columns. A job learns it once.
type nativeTypes struct {
	mu sync.Mutex
	// known has the server's collations, and widths the most bytes that a character takes in each character set.
	known  map[string]bool
	widths map[string]int
	// special says which of MariaDB's own types the server has, as far as it was asked.
	special sync.Map
}

type nativeTypesKey struct{ *server }

func (d writeDialect) knownTypes(ctx context.Context, conn *sql.Conn, schema haul.Schema) (*nativeTypes, error) {
	n := d.env.Shared(nativeTypesKey{d.servers.of(conn)}, new(nativeTypes)).(*nativeTypes)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.known == nil {
		collations, err := sqlcore.LookUp(ctx, conn, "SELECT collation_name AS name, character_set_name AS charset, maxlen AS width "+
			"FROM information_schema.collations JOIN information_schema.character_sets USING (character_set_name) /*M!101001 UNION SELECT full_collation_name, "+
			"character_set_name, maxlen FROM information_schema.collation_character_set_applicability JOIN information_schema.character_sets USING (character_set_name) */")
		if err != nil {
			return nil, err
		}
		n.known, n.widths = map[string]bool{}, map[string]int{"": 1}
		for _, c := range collations {
			n.known[c["name"]] = true
			n.widths[c["charset"]], _ = strconv.Atoi(c["width"]) // it is a number
		}
	}
	for _, c := range schema {
		name := c.Native.Type
		if _, asked := n.special.Load(name); !asked && c.Native.Store == "mysql" && mariaDBType.MatchString(name) {
			err := sqlcore.Exec(ctx, conn, "DO CAST(NULL AS "+name+")")
			if unlessRefused(err) != nil {
				return nil, err
			}
			n.special.Store(name, err == nil)
		}
	}
	return n, nil
}

// padded is the collation of last resort, which ignores blanks at the end.
const padded = " CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"

// exact spells the collation that keeps most strings apart. The last one ignores blanks at the end.
func (n *nativeTypes) exact() string {
	for _, name := range []string{"utf8mb4_0900_bin", "utf8mb4_nopad_bin"} {
		if n.known[name] {
			return " CHARACTER SET utf8mb4 COLLATE " + name
		}
	}
	return padded
}

// own returns the source's very type, or nothing for a column that must get one by its kind.
func (n *nativeTypes) own(c haul.Column) newType {
	declared, t := c.Native.Type, parseType(c.Native.Type)
	own := t.column(c.Name, false)
	// A result set may leave out a length or a scale, and a job may have converted the values.
	if c.Native.Store != "mysql" || own.Kind != c.Kind || own.Length != c.Length || own.Precision != c.Precision || own.Scale != c.Scale {
		return newType{}
	}
	charset, width := n.charset(c)
	switch has, _ := n.special.Load(declared); {
	case has == true:
		return newType{name: declared, own: true}
	case fixedType.MatchString(declared):
		name := strings.Replace(declared, "geomcollection", "geometrycollection", 1) // MariaDB knows only the long name
		return newType{name: name, own: true, opaque: c.Kind == haul.KindString || c.Kind == haul.KindBytes}
	case width == 0:
	case listType.MatchString(declared):
		return newType{name: declared, charset: charset, own: true}
	case blobType.MatchString(declared):
		return newType{name: declared, charset: charset, own: true, width: width}
	case sizedType.MatchString(declared):
		return newType{name: declared, charset: charset, own: true, width: width, length: t.size}
	}
	return newType{}
}

// charset spells how a column stores and compares its text. The width is zero if the server cannot do the same.
func (n *nativeTypes) charset(c haul.Column) (clause string, width int) {
	name := c.Native.Charset
	switch {
	case c.Kind != haul.KindString:
		return "", 1
	case name == "" || n.widths[name] == 0:
		return "", 0
	case n.known[c.Collation] && strings.HasPrefix(c.Collation, name+"_"):
		return fmt.Sprintf(" CHARACTER SET %s COLLATE %s", name, c.Collation), n.widths[name]
	case c.Key > 0 || c.Unique > 0 || listType.MatchString(c.Native.Type):
		return n.exact(), 4 // so that no two keys or members become one
	}
	return " CHARACTER SET " + name, n.widths[name]
}
