package matrix

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul/internal/test/mysqltest"
)

var (
	_ = register(entry{name: "mysql", page: "mysql.md", open: func(t *testing.T) store { return mysqlStore{mysqltest.MySQL(t)} }})
	_ = register(entry{name: "mariadb", page: "mysql.md", open: func(t *testing.T) store { return mysqlStore{mysqltest.MariaDB(t)} }})
)

type mysqlStore struct{ *mysqltest.DB }

var (
	mysqlSynonyms = map[string]string{
		"INTEGER": "INT", "INT1": "TINYINT", "INT2": "SMALLINT", "INT3": "MEDIUMINT", "MIDDLEINT": "MEDIUMINT", "INT4": "INT", "INT8": "BIGINT",
		"BOOL": "TINYINT", "BOOLEAN": "TINYINT", "NUMERIC": "DECIMAL", "DEC": "DECIMAL", "FIXED": "DECIMAL", "REAL": "DOUBLE", "DOUBLE PRECISION": "DOUBLE",
		"FLOAT4": "FLOAT", "FLOAT8": "DOUBLE", "CHARACTER": "CHAR", "NCHAR": "CHAR", "CHARACTER VARYING": "VARCHAR", "NVARCHAR": "VARCHAR",
		"LONG": "MEDIUMTEXT", "LONG VARCHAR": "MEDIUMTEXT", "LONG VARBINARY": "MEDIUMBLOB", "GEOMCOLLECTION": "GEOMETRYCOLLECTION",
	}
	mysqlIntegerBits = map[string]uint{"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INT": 32, "BIGINT": 64}
	mysqlAttributes  = regexp.MustCompile(` (UNSIGNED|SIGNED|ZEROFILL|CHARACTER SET \w+|COLLATE \w+|NULL)|\('.*'\)`)
	mysqlCharset     = regexp.MustCompile(`CHARACTER SET (\w+)`)

	// mysqlRepertoires has, of the letters beyond ASCII that the samples use, those that each character set holds.
	mysqlRepertoires = map[string]string{"ascii": "", "latin1": "é€ÿß", "cp1250": "é€ß", "gbk": "中文é", "gb2312": "中文é", "big5": "中文", "sjis": "中文", "cp932": "中文", "euckr": "中文ß€"}
	// mysqlStrays are bytes that a character set stores, and that do not come back from Unicode as they were.
	mysqlStrays = map[string][]string{"gbk": {"AAA1", "3F41AAA13F"}, "gb2312": {"A2A1"}, "big5": {"C8A1"}, "cp1250": {"81"}, "sjis": {"F040"}, "cp932": {"ED40"}}

	mysqlShapes = map[string]string{
		"POINT": "POINT(1.5 -0.1)", "LINESTRING": "LINESTRING(0 0, 1 1e-7)", "POLYGON": "POLYGON((0 0, 1 0, 1 1, 0 0))", "MULTIPOINT": "MULTIPOINT(0 0, 1 1)",
		"MULTILINESTRING": "MULTILINESTRING((0 0, 1 1))", "MULTIPOLYGON": "MULTIPOLYGON(((0 0, 1 0, 1 1, 0 0)))",
		"GEOMETRYCOLLECTION": "GEOMETRYCOLLECTION(POINT(1 2))", "GEOMETRY": "POINT(10 20)",
	}
)

func (s mysqlStore) typeOf(declared string) *column {
	name, sizes := splitType(declared)
	unsigned := strings.Contains(name, " UNSIGNED") || strings.Contains(name, " ZEROFILL")
	name = mysqlAttributes.ReplaceAllString(name, "")
	charset := "utf8mb4"
	if match := mysqlCharset.FindStringSubmatch(declared); match != nil {
		charset = match[1]
	} else if name == "NCHAR" || name == "NVARCHAR" {
		charset = "utf8mb3"
	}
	if usual, ok := mysqlSynonyms[name]; ok {
		name = usual
	}
	if name == "FLOAT" && len(sizes) == 1 && sizes[0] > 24 {
		name = "DOUBLE"
	}
	size := func(i, otherwise int) int {
		if i < len(sizes) {
			return sizes[i]
		}
		return otherwise
	}

	c := &column{declared: declared, listed: name, scale: size(0, 0)}
	switch name {
	case "TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT":
		c = integerColumn(declared, mysqlIntegerBits[name], unsigned)
		c.listed = name
		if name == "BIGINT" && unsigned {
			c.listed = "BIGINT UNSIGNED"
		}
	case "SERIAL": // zero would be replaced with the next number
		c = s.typeOf("BIGINT UNSIGNED")
		c.declared, c.low, c.notNull, c.unique = declared, big.NewRat(1, 1), true, true
	case "YEAR":
		c.family, c.scale, c.low, c.high = number, 0, big.NewRat(1901, 1), big.NewRat(2155, 1)
		c.extra = []value{{family: number, literal: "0"}}
	case "DECIMAL":
		c = decimalColumn(declared, size(0, 10), size(1, 0))
		c.listed = name
		if unsigned {
			c.low = new(big.Rat)
		}
	case "FLOAT", "DOUBLE":
		c.family, c.width = float, map[string]int{"FLOAT": 32, "DOUBLE": 64}[name]
		c.limit = func(v value) bool { return !unsigned || v.float >= 0 }
		if len(sizes) == 2 {
			fixed := decimalColumn("", sizes[0], sizes[1])
			c.limit = func(v value) bool { return v.finite() && fixed.holds(numberOf(v.plain())) }
			c.extra = []value{floatOf(must(strconv.ParseFloat("1.14", c.width)), c.width)}
		}
	case "BIT": // it is a number to haul, which shows no leading zeros
		c = integerColumn(declared, uint(size(0, 1)), true)
		c.tag, c.listed = "bit", "BIT(2) to BIT(63)"
		if n := size(0, 1); n == 1 || n == 64 {
			c.listed = fmt.Sprintf("BIT(%d)", n)
		}
		if size(0, 1) == 1 {
			c.family = boolean
		}
	case "CHAR", "VARCHAR", "TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT":
		c.family, c.fixed = text, name == "CHAR"
		if name == "CHAR" || name == "VARCHAR" {
			c.length = size(0, 1)
		}
		c.limit = func(v value) bool {
			return mysqlEncodes(charset, v.text) && (name != "TINYTEXT" || len(v.text) < 256)
		}
		for _, stray := range mysqlStrays[charset] {
			c.extra = append(c.extra, literals("_"+charset+" X'"+stray+"'")...)
		}
	case "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB":
		c.family, c.fixed, c.length = binary, name == "BINARY", size(0, map[string]int{"BINARY": 1, "TINYBLOB": 255}[name])
	case "ENUM":
		c.family, c.closed = text, true
		c.extra = texts("a", "2", "1", "it's", "中")
	case "SET":
		c.family, c.closed, c.extra = text, true, texts("", "a", "2", "a,1,中")
	case "JSON":
		c.family = document
		if !s.MariaDB { // there it is text
			c.limit = mysqlKeepsNumbers
		}
	case "UUID":
		c.family, c.closed, c.tag, c.extra = text, true, "uuid", uuids
	case "INET4":
		c.family, c.closed, c.extra = text, true, texts("0.0.0.0", "192.168.0.1")
	case "INET6":
		c.family, c.closed, c.extra = text, true, texts("::", "2001:db8::ff00:42:8329", "::ffff:1.2.3.4")
	case "DATE":
		c.family, c.extra = date, literals("'0000-00-00'", "'2024-00-10'", "'2024-02-00'", "'0000-01-01'", "'2023-02-31'")
	case "DATETIME":
		c.family, c.extra = datetime, literals("'0000-00-00 00:00:00'", "'2024-00-10 01:02:03'")
	case "TIMESTAMP":
		c.family, c.zone, c.first, c.last = instant, sessionZone, time.Unix(1, 0), time.Unix(math.MaxInt32, 999999999)
		c.extra = literals("'0000-00-00 00:00:00'")
	case "TIME":
		c.family, c.low, c.high = clock, big.NewRat(-3020399, 1), big.NewRat(3020399, 1)
	default:
		c.family, c.closed, c.tag, c.listed = binary, true, "geometry "+name, "spatial types"
		c.extra = literals("ST_GeomFromText('"+mysqlShapes[name]+"')", "ST_GeomFromText('"+mysqlShapes[name]+"', 4326)")
	}
	c.zeroDates = c.family == date || c.family == datetime || c.family == instant
	return c
}

func mysqlEncodes(charset, s string) bool {
	repertoire, limited := mysqlRepertoires[charset]
	return !strings.ContainsFunc(s, func(r rune) bool {
		return limited && r > 127 && !strings.ContainsRune(repertoire, r) || r > 0xffff && (charset == "utf8mb3" || charset == "ucs2")
	})
}

var jsonNumberPattern = regexp.MustCompile(`-?\d[\d.]*([eE][-+]?\d+)?`)

// mysqlKeepsNumbers reports whether each number in JSON is an integer of 64 bits, or a double of at most 15 digits.
func mysqlKeepsNumbers(v value) bool {
	return !slices.ContainsFunc(jsonNumberPattern.FindAllString(v.text, -1), func(digits string) bool {
		if n, ok := new(big.Int).SetString(digits, 10); ok {
			return !n.IsInt64() && !n.IsUint64()
		}
		f, err := strconv.ParseFloat(digits, 64)
		return err != nil || numberOf(strconv.FormatFloat(f, 'e', 14, 64)).exact.Cmp(numberOf(digits).exact) != 0
	})
}

func (s mysqlStore) types() []*column {
	forms := "TINYINT; TINYINT(1); TINYINT UNSIGNED; SMALLINT; SMALLINT UNSIGNED; MEDIUMINT; MEDIUMINT UNSIGNED; INT; INT UNSIGNED; INT(8) ZEROFILL; " +
		"BIGINT; BIGINT UNSIGNED; BIGINT ZEROFILL; YEAR; DECIMAL; DECIMAL(10,2); DECIMAL(5,5); DECIMAL(8,2) ZEROFILL; DECIMAL(38,10); DECIMAL(65,0); DECIMAL(65,30); " +
		"FLOAT; FLOAT(7,2); DOUBLE; DOUBLE(10,2); DOUBLE ZEROFILL; BIT(1); BIT(8); BIT(63); BIT(64); " +
		"DATE; TIME; TIME(3); TIME(6); DATETIME; DATETIME(3); DATETIME(6); TIMESTAMP NULL; TIMESTAMP(3) NULL; TIMESTAMP(6) NULL; " +
		"CHAR(8); VARCHAR(20); TINYTEXT; TEXT; LONGTEXT; BINARY(4); VARBINARY(20); BLOB; ENUM('a','2','1','it''s','中'); SET('a','2','1','中'); JSON; GEOMETRY; " +
		"VARCHAR(20) CHARACTER SET latin1; VARCHAR(20) CHARACTER SET gbk; CHAR(8) CHARACTER SET gbk; TEXT CHARACTER SET gbk; VARCHAR(20) CHARACTER SET utf8mb3; " +
		"VARCHAR(20) CHARACTER SET utf16; VARCHAR(20) CHARACTER SET cp932; VARCHAR(20) CHARACTER SET cp1250"
	spellings := "SERIAL; INTEGER; INT1; INT2; INT3; MIDDLEINT; INT4; INT8; INT(11); INT SIGNED; BOOL; BOOLEAN; NUMERIC(10,2); DEC(5); FIXED(6,1); DECIMAL(10,2) UNSIGNED; " +
		"REAL; DOUBLE PRECISION; FLOAT4; FLOAT8; FLOAT(10); FLOAT(30); FLOAT UNSIGNED; BIT; BIT(2); YEAR(4); " +
		"TIME(1); TIME(2); TIME(4); TIME(5); DATETIME(1); DATETIME(2); DATETIME(4); DATETIME(5); TIMESTAMP(1) NULL; TIMESTAMP(2) NULL; TIMESTAMP(4) NULL; TIMESTAMP(5) NULL; " +
		"CHAR; CHARACTER(3); NCHAR(3); CHARACTER VARYING(5); NVARCHAR(5); VARCHAR(9) COLLATE utf8mb4_bin; MEDIUMTEXT; LONG; LONG VARCHAR; TEXT(100); " +
		"BINARY; TINYBLOB; MEDIUMBLOB; LONGBLOB; LONG VARBINARY; POINT; LINESTRING; POLYGON; MULTIPOINT; MULTILINESTRING; MULTIPOLYGON; GEOMETRYCOLLECTION"
	for _, charset := range strings.Fields("ascii big5 euckr gb2312 sjis ucs2 utf16le utf32") {
		spellings += "; VARCHAR(20) CHARACTER SET " + charset
	}
	if s.MariaDB {
		forms += "; UUID; INET4; INET6"
	} else {
		spellings += "; GEOMCOLLECTION; VARCHAR(20) CHARACTER SET gb18030"
	}
	return slices.Concat(typesOf(s.typeOf, forms), spellingsOf(s.typeOf, spellings))
}

func (s mysqlStore) targets(from *column) []*column {
	list := map[family]string{
		number:   "BIGINT; DECIMAL(65,30); DECIMAL(10,2); DOUBLE; TEXT",
		float:    "DOUBLE; FLOAT; DECIMAL(65,30); DOUBLE(10,2); BIGINT; TEXT",
		boolean:  "TINYINT(1); BIT(1); TEXT",
		bits:     "BIT(64); BIT(8); BIGINT UNSIGNED; TEXT",
		text:     "LONGTEXT; VARCHAR(3); CHAR(20); TEXT CHARACTER SET gbk; BLOB",
		binary:   "LONGBLOB; VARBINARY(3); BINARY(16); TEXT",
		document: "JSON; LONGTEXT",
		array:    "JSON; LONGTEXT",
		clock:    "TIME(6); TIME; TEXT",
		date:     "DATE; DATETIME; TIMESTAMP NULL; TEXT",
		datetime: "DATETIME(6); DATETIME; TIMESTAMP(6) NULL; DATE; TEXT",
		instant:  "TIMESTAMP(6) NULL; TIMESTAMP NULL; DATETIME(6); TEXT",
	}[from.family]
	switch {
	case from.isInteger():
		list = "BIGINT; BIGINT UNSIGNED; SMALLINT; DECIMAL(20,0); DOUBLE; BIT(64); TEXT"
	case from.tag == "uuid" && s.MariaDB:
		list = "UUID; CHAR(36)"
	case from.closed && from.family == text:
		list = "LONGTEXT; VARCHAR(3)"
	}
	return typesOf(s.typeOf, list)
}

func (s mysqlStore) create(t *testing.T, tab *table) { s.exec(t, createStatement(tab)) }

// exec runs a statement in a session that takes zero dates.
func (s mysqlStore) exec(t *testing.T, statement string) {
	conn := must(s.Pool.Conn(t.Context()))
	defer func() { _ = conn.Close() }()
	for _, statement := range []string{"SET time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES'", statement} {
		if _, err := conn.ExecContext(t.Context(), statement); err != nil {
			t.Fatalf("%.300s: %v", statement, err)
		}
	}
}

func (s mysqlStore) load(t *testing.T, tab *table, rows [][]value) {
	s.exec(t, insertStatement(tab, rows, func(v value, _ *column) string {
		switch v.family {
		case number, boolean:
			return v.plain()
		case float:
			return strconv.FormatFloat(v.float, 'e', -1, 64)
		case binary:
			return fmt.Sprintf("X'%x'", v.text)
		}
		return fmt.Sprintf("_utf8mb4 X'%x'", v.plain())
	}))
}

func (s mysqlStore) read(t *testing.T, tab *table) [][]value {
	var list []string
	for _, c := range tab.columns {
		expression := "CONCAT(%s)"
		switch {
		case c.tag == "bit", c.family == number:
			expression = "CONCAT(%s + 0)"
		case c.family == float && !strings.Contains(c.declared, ","):
			expression = "CAST(%s AS DOUBLE)" // a FLOAT prints only six digits
		case c.family == instant:
			expression = "IF(UNIX_TIMESTAMP(%s) = 0, CONCAT(%[1]s), CONCAT('1970-01-01' + INTERVAL UNIX_TIMESTAMP(%[1]s) * 1000000 MICROSECOND))"
		case c.family == binary:
			expression = "%s"
		case mysqlCharset.MatchString(c.declared):
			expression = "CONCAT(HEX(%s), ' ', HEX(CONVERT(CONVERT(%[1]s USING utf8mb4) USING " + mysqlCharset.FindStringSubmatch(c.declared)[1] + ")), ' ', CONVERT(%[1]s USING utf8mb4))"
		}
		list = append(list, fmt.Sprintf(expression, c.name))
	}
	return queryValues(t, s.Pool, "SELECT "+strings.Join(list, ", ")+" FROM "+tab.name, tab, func(cell any, c *column) value {
		if f, ok := cell.(float64); ok {
			return floatOf(f, c.width)
		}
		printed := cellText(cell)
		if c.family == text && mysqlCharset.MatchString(c.declared) {
			parts := strings.SplitN(printed, " ", 3)
			stored, again, v := parts[0], parts[1], textOf(parts[2])
			if stored != again && strings.Count(again, "3F") > strings.Count(stored, "3F") {
				return specialOf("bytes " + stored + ", which Unicode lacks")
			}
			return v
		}
		v := shown(printed, c)
		v.orNull = v.family == special && strings.HasPrefix(printed, "0000-00-00")
		return v
	})
}

func (s mysqlStore) describe(t *testing.T, tab *table) []*column {
	json := "FALSE"
	if s.MariaDB {
		json = "column_name IN (SELECT constraint_name FROM information_schema.check_constraints WHERE constraint_schema = DATABASE() AND table_name = '" + tab.name + "')"
	}
	return queryTypes(t, s.Pool, "SELECT IF("+json+", 'JSON', CONCAT(column_type, COALESCE(CONCAT(' CHARACTER SET ', NULLIF(character_set_name, 'utf8mb4')), ''))) "+
		"FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = '"+tab.name+"' ORDER BY ordinal_position", s.typeOf)
}

func (s mysqlStore) parameter() map[string]any {
	return map[string]any{"username": s.User, "password": s.Password, "session": []string{"SET time_zone = '" + sessionZone.String() + "'"}}
}

func (s mysqlStore) url() string { return "jdbc:mysql://" + s.Addr + "/" + s.Name + "?useSSL=false" }

func (s mysqlStore) reader(tab *table) plugin {
	return sqlReader("mysqlreader", s.url(), tab, s.parameter())
}
func (s mysqlStore) writer(tab *table) plugin {
	parameter := s.parameter()
	if s.MariaDB && !tab.missing && len(tab.columns)%2 == 0 { // so that some jobs go by INSERT, and not by LOAD DATA
		parameter["writeMode"] = "update"
	}
	return sqlWriter("mysqlwriter", s.url(), tab, parameter)
}
