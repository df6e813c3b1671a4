package statements

import (
	"strings"
	"testing"
)

func keepNames(Mention) (string, bool) { return "", true }

func TestRewriteAdmitsOnlyWhatStaysInItsPlace(t *testing.T) {
	for _, c := range []struct {
		syntax Syntax
		text   string
		want   bool
	}{
		{MySQL, "(`a;b` <> _utf8mb4'it\\'s; --') and f(1, -(2))", true},
		{PostgreSQL, `a = ANY (ARRAY['\', ');'::text])`, true},
		{SQLite, `[a)] > x'00'`, true},
		{MySQL, "1), DROP COLUMN a, ADD CHECK (1", false},
		{MySQL, "1, b INT", false},
		{MySQL, "1 /*!50000 , b INT */", false},
		{MySQL, "1 # rest", false},
		{MySQL, `'\'`, false},
		{PostgreSQL, "1; DROP TABLE t", false},
		{PostgreSQL, `1e'\'' ; DROP TABLE t; --'`, false},
		{PostgreSQL, `1$a$ ' $a$; DROP TABLE t; --'`, false},
		{PostgreSQL, `U&"\0061"()`, false},
		{SQLite, "1 -- rest", false},
		{SQLite, "'a\x00'", false},
		{SQLite, " ", false},
	} {
		if text, ok := c.syntax.Rewrite(c.text, keepNames); ok != c.want || ok && text != c.text {
			t.Errorf("%q gives %q, %t", c.text, text, ok)
		}
	}
}

func FuzzPhrase(f *testing.F) {
	f.Add("CREATE TABLE `t` (`a` decimal(5, 2) DEFAULT 'x' CHECK (a > 0), KEY k ([a], \"b\")) STRICT")
	f.Fuzz(func(t *testing.T, text string) {
		for _, syntax := range []Syntax{MySQL, PostgreSQL, SQLite} {
			body, _ := syntax.Phrase(text).Bracket()
			for _, item := range body.Items() {
				_, rest := item.Name()
				term, _ := rest.After("default").Term()
				term.FromBracket().Bracket()
			}
			admitted, ok := syntax.Rewrite(text, keepNames)
			if !ok {
				continue
			}
			all := syntax.split("f(" + admitted + ") end")
			if len(all) != 1 {
				t.Fatalf("%q makes %d statements", admitted, len(all))
			}
			if _, after := (Phrase{all[0]}).Bracket(); strings.TrimSpace(after.String()) != "end" {
				t.Fatalf("%q leaves its brackets", admitted)
			}
		}
	})
}
