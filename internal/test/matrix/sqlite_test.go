package matrix

import (
	"database/sql"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	_ "modernc.org/sqlite"
)

var _ = register(entry{name: "sqlite", page: "sqlite.md", open: func(t *testing.T) store {
	path := filepath.Join(t.TempDir(), "matrix.db")
	db := must(sql.Open("sqlite", path+"?_pragma=synchronous(off)"))
	t.Cleanup(func() { _ = db.Close() })
	return sqliteStore{path, db}
}})

type sqliteStore struct {
	path string
	db   *sql.DB
}

// sqliteType follows the rules by which SQLite gives a declared type its affinity.
func sqliteType(declared string) *column {
	name, sizes := splitType(declared)
	has := func(parts ...string) bool {
		for _, part := range parts {
			if strings.Contains(name, part) {
				return true
			}
		}
		return false
	}
	c := &column{declared: declared, listed: name, scale: 9}
	switch {
	case has("INT"):
		c = integerColumn(declared, 64, false)
		c.listed = "INT"
	case has("CHAR", "CLOB", "TEXT"):
		c.family, c.listed = text, firstIn(name, "CHAR", "CLOB", "TEXT")
	case has("BLOB"):
		c.family, c.listed = binary, "BLOB"
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // SQLite looks for these four letters
		c.family, c.listed, c.width, c.nonFinite = float, firstIn(name, "REAL", "FLOA", "DOUB"), 64, true //nolint:misspell // as above
		c.limit = func(v value) bool { return !math.IsNaN(v.float) }
	case name == "DECIMAL", name == "NUMERIC":
		c.family, c.scale = number, anyScale
		if len(sizes) == 2 {
			c = decimalColumn(declared, sizes[0], sizes[1])
		}
		c.listed = name
		c.limit = func(v value) bool { // it is stored as an integer or a real
			return v.finite() && (v.exact.IsInt() && v.exact.Num().IsInt64() || len(strings.Trim(strings.NewReplacer("-", "", ".", "").Replace(v.plain()), "0")) <= 15)
		}
	case name == "BOOL", name == "BOOLEAN":
		c.family = boolean
	case name == "DATE":
		c.family = date
	case name == "TIME":
		c.family, c.low, c.high = clock, numberOf("-3020399").exact, numberOf("3020399").exact
	case name == "DATETIME", name == "TIMESTAMP":
		c.family = datetime
	case name == "TIMESTAMPTZ":
		c.family = instant
	default:
		c.family, c.listed, c.closed, c.extra = text, "anything else", true, texts("a", "", `{"a": 1}`, "中文")
		c.untyped = true
	}
	return c
}

func firstIn(s string, parts ...string) string {
	for _, part := range parts {
		if strings.Contains(s, part) {
			return part
		}
	}
	return ""
}

func (sqliteStore) types() []*column {
	return append(append(
		typesOf(sqliteType, "INTEGER; REAL; NUMERIC; DECIMAL(10,2); DECIMAL(30,10); TEXT; VARCHAR(3); BLOB; BOOLEAN; DATE; TIME; DATETIME; TIMESTAMPTZ; JSON"),
		spellingsOf(sqliteType, "INT; int; TINYINT; SMALLINT; MEDIUMINT; BIGINT; UNSIGNED BIG INT; INT2; INT8; INT(11); DOUBLE; DOUBLE PRECISION; FLOAT; "+
			"NUMERIC(5,2); decimal (5, 2); CHARACTER(20); VARYING CHARACTER(255); NCHAR(55); NVARCHAR(100); CLOB; LONGBLOB; BOOL; TIMESTAMP; DATETIME(3); UUID")...),
		parsedTexts(sqliteType("TEXT"))...)
}

func (sqliteStore) targets(from *column) []*column {
	return typesOf(sqliteType, map[family]string{
		number: "INTEGER; NUMERIC; REAL; TEXT; BOOLEAN", float: "REAL; NUMERIC; INTEGER; TEXT", boolean: "BOOLEAN; INTEGER; TEXT", bits: "INTEGER; TEXT",
		text: "TEXT; BLOB; JSON", binary: "BLOB; TEXT", document: "TEXT; JSON", array: "TEXT", clock: "TIME; TEXT",
		date: "DATE; DATETIME; TEXT", datetime: "DATETIME; TIMESTAMPTZ; DATE; TEXT", instant: "TIMESTAMPTZ; DATETIME; TEXT",
	}[from.family])
}

func (s sqliteStore) create(t *testing.T, tab *table) {
	if _, err := s.db.ExecContext(t.Context(), createStatement(tab)); err != nil {
		t.Fatal(err)
	}
}

func (s sqliteStore) load(t *testing.T, tab *table, rows [][]value) {
	tx := must(s.db.BeginTx(t.Context(), nil))
	for _, row := range rows {
		for i, v := range row[1:] {
			var arg any = v.plain()
			switch v.family {
			case null:
				continue
			case float:
				arg = v.float
			case binary:
				arg = []byte(v.text)
			case instant:
				arg = v.plain() + "Z"
			case number: // SQLite's own parser may miss the nearest real
				if !v.exact.IsInt() {
					arg, _ = v.exact.Float64()
				}
			}
			if _, err := tx.ExecContext(t.Context(), "INSERT INTO "+tab.name+" (id, "+tab.columns[i+1].name+") VALUES (?, ?)", row[0].plain(), arg); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := tx.Commit(); err != nil {
		t.Fatal(err)
	}
}

func (s sqliteStore) read(t *testing.T, tab *table) [][]value {
	// The plus hides the declared type from the driver, which would parse dates.
	return queryValues(t, s.db, "SELECT +"+strings.Join(tab.names(), ", +")+" FROM "+tab.name, tab, func(cell any, c *column) value {
		switch cell := cell.(type) {
		case int64:
			if c.family == boolean {
				return shown(strconv.FormatInt(cell, 10), c)
			}
			return integerOf(cell)
		case float64:
			if c.family == number {
				return numberOf(strconv.FormatFloat(cell, 'g', -1, 64))
			}
			return floatOf(cell, 64)
		case []byte:
			return binaryOf(string(cell))
		}
		if c.family == number || c.family == float || c.family == binary {
			return textOf(cell.(string))
		}
		return shown(cell.(string), c)
	})
}

func (s sqliteStore) describe(t *testing.T, tab *table) []*column {
	return queryTypes(t, s.db, "SELECT type FROM pragma_table_info('"+tab.name+"') ORDER BY cid", sqliteType)
}

func (s sqliteStore) reader(tab *table) plugin {
	return sqlReader("sqlitereader", "jdbc:sqlite:"+s.path, tab, map[string]any{})
}

func (s sqliteStore) writer(tab *table) plugin {
	return sqlWriter("sqlitewriter", "jdbc:sqlite:"+s.path, tab, map[string]any{"session": []string{"PRAGMA synchronous = off"}})
}
