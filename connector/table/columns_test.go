package table_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

// match takes a target in which = marks a generated column and ~ a hidden one, and returns the chosen names.
func match(source haul.Schema, byName bool, list, target string) string {
	var columns []table.Column
	for name := range strings.FieldsSeq(target) {
		columns = append(columns, table.Column{Name: strings.Trim(name, "=~"), Generated: strings.Contains(name, "="), Hidden: strings.Contains(name, "~")})
	}
	positions, err := table.Match(columns, strings.Fields(list), haul.Load{Schema: source, ByName: byName})
	if err != nil {
		return fmt.Sprint("error: ", err)
	}
	var names []string
	for _, at := range positions {
		names = append(names, columns[at].Name)
	}
	return strings.Join(names, " ")
}

func schemaOf(names string) (schema haul.Schema) {
	for name := range strings.FieldsSeq(names) {
		schema = append(schema, haul.Column{Name: name})
	}
	return schema
}

func TestMatch(t *testing.T) {
	for _, c := range []struct{ source, list, target, want string }{
		{"id payer payee", "*", "id payee payer", "id payer payee"},
		{"id Payer payee", "*", "ID payee PAYER", "ID PAYER payee"},
		{"id name", "*", "id full_name", "id full_name"},
		{"id phone ssn", "*", "id email phone", "error: phone is column 2 of the source and column 3"},
		{"id v id", "*", "id v other_id", "id v other_id"},
		{"v id id", "*", "id v other_id", "error: v is column 1"},
		{"id", "*", "id name", "error: the source has 1 columns (id), and 2 are to be written (id, name)"},
		{"", "*", "id g= h~", "id"},

		{"a A", "*", "A a", "a A"},
		{"a A x", "*", "A a y", "error: a is column 1"},
		{"a A", "*", "A b", "error: A is column 2"},
		{"Ab x", "", "x ab AB", "error: the source has 2"},
		{"x", "Ab", "ab AB", "error: the column Ab could be ab or AB"},
		{"x y", "AB ab", "ab AB", "AB ab"},

		{"b", "", "a b", "b"},
		{"x y", "", "a b", "a b"},
		{"x y", "B a", "a b", "b a"},
		{"x y", "a A", "a b", "error: the column a is listed twice"},
		{"x", "c", "a b", "error: there is no column c; the columns are a, b"},
		{"x y z", "* h", "a g= b h~", "a b h"},

		{"a g", "*", "g= a", "a g"},
		{"x", "*", "g= a", "a"},
		{"x", "g", "g= a", "error: only generated"},
		{"h a", "*", "a h~", "h a"},
		{"a", "*", "a h~", "a"},
		{"id at", "", "id raw at=~", "id raw"},
		{"id at", "", "id at=~", "id at"},

		{"t.id t.a db.t.b", "*", "id b a", "id a b"},
		{"t.a t.b added", "*", "b a added", "a b added"},
		{"t.a t.b", "*", "t.b t.a", "t.a t.b"},
		{"id user.name title", "*", "id login name", "id login name"},
		{"0.5 1.5", "*", "5 x", "5 x"},
	} {
		got := match(schemaOf(c.source), true, c.list, c.target)
		if got != c.want && (!strings.HasPrefix(c.want, "error") || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%s as [%s] into %s: got %s, want %s", c.source, c.list, c.target, got, c.want)
		}
	}
}

func TestAStarGoesByPositionIfTheSourceListsItsColumns(t *testing.T) {
	if got := match(schemaOf("b a"), false, "*", "a b"); got != "a b" {
		t.Error(got)
	}
}

func TestLabelsStandForNames(t *testing.T) {
	source := haul.Schema{{Name: "column0", Label: "t.b"}, {Name: "column1", Label: "t.a"}}
	if got := match(source, true, "*", "a b"); got != "b a" {
		t.Error(got)
	}
}
