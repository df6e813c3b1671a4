package matrix

import (
	"encoding/base64"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/rowhaul/haul/internal/test/testenv"
)

// Encodings and SequenceFile change nothing but how text is stored, so two other stores are enough for them.
var (
	textPeers = []string{"sqlite", "clickhouse"}

	_ = registerText("csv", "UTF-8", true, nil)
	_ = registerText("text", "UTF-8", false, nil)
	_ = registerText("csv-gbk", "GBK", true, textPeers)
	_ = registerText("csv-utf16", "UTF-16", true, textPeers)
	_ = registerText("text-cp1252", "windows-1252", false, textPeers)
	_ = register(entry{name: "seqfile", readOnly: true, peers: textPeers, open: func(t *testing.T) store {
		return sequenceStore{textStore{folders(t.TempDir()), "UTF-8", false}, testenv.Get(t, "HADOOP_CLASSPATH"), map[string][][]value{}}
	}})
)

func registerText(name, encoding string, quoted bool, peers []string) bool {
	return register(entry{name: name, peers: peers, open: func(t *testing.T) store {
		testenv.Get(t, "PYORC")
		return textStore{folders(t.TempDir()), encoding, quoted}
	}})
}

// textNull is no value's text. Python cannot tell whether a field was in quotes.
const textNull = "<nil>"

// textStore is CSV if it is quoted, and otherwise Hive's text with its types.
type textStore struct {
	folders
	encoding string
	quoted   bool
}

// fits reports whether the file can hold a value's text.
func (s textStore) fits(v value) bool {
	if v.family == binary {
		return true
	}
	_, err := must(htmlindex.Get(s.encoding)).NewEncoder().String(v.text)
	isEuroInGBK := s.encoding == "GBK" && strings.Contains(v.text, "€") // Windows has it, and Python and Java do not
	return err == nil && !isEuroInGBK && (s.quoted || !strings.ContainsAny(v.text, "\r\n\x01"))
}

func (s textStore) typeOf(declared string) *column {
	c := hiveType(declared)
	switch declared {
	case "time":
		c.family, c.closed, c.scale = clock, false, 9
		c.low, c.high = integerOf(-3599999).exact, integerOf(3599999).exact
	case "datetime":
		c.family, c.closed, c.scale = datetime, false, 9
	}
	own := c.limit
	c.limit, c.readOnly = func(v value) bool { return s.fits(v) && (own == nil || own(v)) }, true
	return c
}

// types are those that a reader's column can be given.
func (s textStore) types() []*column {
	return append(typesOf(s.typeOf, "string; long; double; decimal(38,10); boolean; bytes; date; time; datetime; timestamp with local time zone"), parsedTexts(s.typeOf("string"))...)
}

func (s textStore) targets(from *column) []*column {
	switch {
	case !s.quoted:
		return typesOf(s.typeOf, hiveSpellings(from))
	case from.family == binary:
		return typesOf(s.typeOf, "binary")
	}
	return typesOf(s.typeOf, "string")
}

func spellRows(tab *table, rows [][]value) [][]value {
	spelt := make([][]value, len(rows))
	for id, row := range rows {
		for i, v := range row {
			switch v.family {
			case null:
			case binary:
				v = textOf(base64.StdEncoding.EncodeToString([]byte(v.text)))
			default:
				v = tab.columns[i].spell(v)
			}
			spelt[id] = append(spelt[id], v)
		}
	}
	return spelt
}

func (s textStore) call(t *testing.T, tab *table, request map[string]any) [][]value {
	request["folder"], request["encoding"], request["quoted"], request["null"] = s.path(tab), s.encoding, s.quoted, textNull
	rows, _ := callPython(t, "PYORC", request)
	return rows
}

func (s textStore) load(t *testing.T, tab *table, rows [][]value) {
	s.call(t, tab, map[string]any{"call": "write_text", "rows": pythonRows(spellRows(tab, rows))})
}

func (s textStore) read(t *testing.T, tab *table) [][]value {
	rows := s.call(t, tab, map[string]any{"call": "read_text"})
	for _, row := range rows {
		if len(row) != len(tab.columns) {
			t.Fatalf("a row has %d fields for %d columns: %.300v", len(row), len(tab.columns), row)
		}
		for i, c := range tab.columns {
			switch {
			case row[i].family == null:
			case c.family == float && !isFloat(row[i], c): // all digits are kept
			case c.family == binary:
				row[i] = binaryOf(string(must(base64.StdEncoding.DecodeString(row[i].text))))
			default:
				row[i] = shown(row[i].text, c)
			}
		}
	}
	return rows
}

func isFloat(v value, c *column) bool {
	_, err := strconv.ParseFloat(v.text, c.width)
	return err == nil && same(v, shown(v.text, c), nil)
}

func (s textStore) reader(tab *table) plugin {
	columns := []any{map[string]any{"index": 0, "type": "long"}}
	places := []int{0}
	for _, c := range tab.columns[1:] {
		places = append(places, must(strconv.Atoi(c.name[1:])))
		columns = append(columns, map[string]any{"index": places[len(places)-1], "type": c.declared})
	}
	parameter := map[string]any{"defaultFS": "file:///", "path": s.path(tab), "column": columns, "encoding": s.encoding, "nullFormat": textNull, "fileType": "csv"}
	if !s.quoted {
		parameter["fileType"], parameter["fieldDelimiter"] = "text", "\x01"
	}
	return plugin{Name: "hdfsreader", Parameter: parameter, columnName: func(i int) string { return fmt.Sprint("column", places[i]) }}
}

func (s textStore) writer(tab *table) plugin {
	p := hdfsWriter(s.path(tab), "text", tab)
	if s.quoted {
		p = plugin{Name: "txtfilewriter", Parameter: map[string]any{
			"path": s.path(tab), "fileName": "part", "writeMode": "append", "fileFormat": "csv", "byteEncoding": "base64",
		}}
	}
	p.Parameter["encoding"], p.Parameter["nullFormat"] = s.encoding, textNull
	return p
}

// sequenceStore has Hadoop's own writer pack the lines of a text file.
type sequenceStore struct {
	textStore
	classpath string
	rows      map[string][][]value
}

func (s sequenceStore) load(t *testing.T, tab *table, rows [][]value) {
	s.textStore.load(t, tab, rows)
	s.rows[tab.name] = s.textStore.read(t, tab)
	command := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-cp", s.classpath, "testdata/Pack.java", filepath.Join(s.path(tab), "part"))
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func (s sequenceStore) read(_ *testing.T, tab *table) [][]value { return s.rows[tab.name] }

func (s sequenceStore) reader(tab *table) plugin {
	p := s.textStore.reader(tab)
	p.Parameter["fileType"] = "seq"
	return p
}
