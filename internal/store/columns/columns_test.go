package columns_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/columns"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		source, target string
		want           []int
	}{
		{"id payer payee", "id payee payer", []int{0, 2, 1}},
		{"id Payer payee", "ID payee PAYER", []int{0, 2, 1}},
		{"a A", "A a", []int{1, 0}},
		{"id name", "id full_name", []int{0, 1}},
		{"column0 column1", "id name", []int{0, 1}},
		{"id phone ssn", "id email phone", nil},
		{"id v id", "id v other_id", []int{0, 1, 2}},
		{"v id id", "id v other_id", nil},
		{"id", "id name", nil},
	} {
		got, err := columns.Match(strings.Fields(c.source), strings.Fields(c.target))
		if !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) {
			t.Errorf("%s into %s: got %v, %v; want %v", c.source, c.target, got, err, c.want)
		}
	}
}

func TestQualifiedNames(t *testing.T) {
	for _, c := range []struct{ source, target, want string }{
		{"t.id t.a db.t.b", "id b a", "id a b"},
		{"t.a t.b added", "b a added", "a b added"},
		{"t.a t.b", "t.b t.a", "t.a t.b"},
		{"id user.name title", "id login name", "id user.name title"},
		{"0.5 1.5", "x 5", "0.5 1.5"},
	} {
		var named, labelled haul.Schema
		for _, name := range strings.Fields(c.source) {
			named, labelled = append(named, haul.Column{Name: name}), append(labelled, haul.Column{Name: "column", Label: name})
		}
		for _, source := range []haul.Schema{named, labelled} {
			if got := strings.Join(columns.Names(source, strings.Fields(c.target)), " "); got != c.want {
				t.Errorf("%s into %s: got %s, want %s", c.source, c.target, got, c.want)
			}
		}
	}
}
