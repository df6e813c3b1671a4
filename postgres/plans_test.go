package postgres

import (
	"fmt"
	"testing"
)

func FuzzNamesBecomeParameters(f *testing.F) {
	for _, name := range []string{"t", `"it's\"`, "E'x'::pg_catalog.regclass", "to_regclass(E'", "$1\n"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		const form = `SELECT %s, 'E', "E'" FROM pg_class WHERE oid IN (%s, to_regclass(%s))`
		query, args := withParameters(fmt.Sprintf(form, literal(name), relation(name), literal(name)))
		if query != fmt.Sprintf(form, literal(name), "$1::pg_catalog.regclass", "$2") || len(args) != 2 || args[0].Value != name || args[1].Value != name {
			t.Errorf("got %s with %v", query, args)
		}
	})
}
