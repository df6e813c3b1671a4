package cli

import (
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rowhaul/haul/internal/jobjson"
)

func TestPlacesAreTakenApart(t *testing.T) {
	for text, want := range map[string]place{
		"mysql://etl@db/shop":                       {storeMySQL, "mysql", "etl", "", "db", "shop", nil},
		"MariaDB://a@b:p@#$s%2F:@[::1]:3307/a%20b/": {storeMySQL, "mariadb", "a@b", "p@#$s/:", "[::1]:3307", "a b", nil},
		"jdbc:postgresql://a:1,b/d?user=u&password=p%26&sslmode=require": {
			storePostgres, "postgresql", "u", "p&", "a:1,b", "d", []parameter{{"sslmode", "require"}},
		},
		"hdfs://nn:8020/a@b/dt=1#2": {storeHDFS, "hdfs", "", "", "nn:8020", "/a@b/dt=1#2", nil},
		"sqlite:///var/x":           {storeSQLite, "sqlite", "", "", "", "/var/x", nil},
		"sqlite:x":                  {storeSQLite, "sqlite", "", "", "", "x", nil},
		"a/x.SQLite3":               {storeSQLite, "", "", "", "", "a/x.SQLite3", nil},
		"file:///a%20b.db":          {storeLocal, "file", "", "", "", "/a b.db", nil},
		"./a:b%20?.csv":             {storeLocal, "", "", "", "", "./a:b%20?.csv", nil},
	} {
		if got, err := parsePlace(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func noEnv(string) (string, bool) { return "", false }

func jobText(t *testing.T, source string, args ...string) (string, error) {
	var flags copyFlags
	set := (Command{}).versionCommand().Flags()
	flags.register(set)
	if err := set.Parse(args); err != nil {
		t.Skip(err)
	}
	job, err := Command{LookupEnv: noEnv}.copyJob(&flags, "", source, "out.csv")
	return string(job.text), err
}

// However a password is typed, and whatever is around it, it shows in no job and no error.
func FuzzPasswordsStayHidden(f *testing.F) {
	for _, before := range []string{"", "a", "12/", "12?x=", "p@", "p@h/", "%", "#", "1,"} {
		f.Add(uint8(len(before)), before, "", "h/db")
		f.Add(uint8(2), before, "/?&", "h:1/db?sslmode=x")
	}
	f.Fuzz(func(t *testing.T, scheme uint8, before, after, rest string) {
		const secret = "hunter2"
		schemes := []string{"mysql://", "postgres://", "clickhouse://", "mongodb://", "sftp://", "ftp://", "odps://", "mysql:/", "mysq://", ""}
		if strings.Contains(rest, secret) {
			return
		}
		text, err := jobText(t, schemes[int(scheme)%len(schemes)]+"u:"+before+secret+after+"@"+rest, "--tables=t")
		if strings.Contains(text, secret) || err != nil && strings.Contains(err.Error(), secret) {
			t.Errorf("it shows in %s, %v", text, err)
		}
	})
}

func FuzzDataStaysData(f *testing.F) {
	for _, text := range []string{"$a ${b} ${env:C}", `\u0024{env:X}`, `\$a`, `"'@table`, "%41/?&=+#"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, data string) {
		_, _ = parsePlace(data) // it must not panic
		if !utf8.ValidString(data) || strings.Contains(data, "\x00") || strings.Trim(data, "/") != data || data == "" {
			return
		}
		escaped := url.QueryEscape(data)
		escaped = strings.ReplaceAll(escaped, "+", "%20")
		p, err := parsePlace("mysql://" + escaped + ":" + escaped + "@h/" + escaped)
		if err != nil || p.user != data || p.password != data || p.path != data {
			t.Fatalf("got %+v, %v", p, err)
		}
		text, err := jobText(t, "a.db", "--query=SELECT "+data)
		if err != nil {
			t.Fatal(err)
		}
		doc, err := jobjson.Parse(text, map[string]string{"a": "1", "b": "2"}, noEnv)
		if err != nil {
			t.Fatal(err)
		}
		var holds func(n *jobjson.Node) bool
		holds = func(n *jobjson.Node) bool { return n.Text == "SELECT "+data || slices.ContainsFunc(n.Children, holds) }
		if !holds(doc.Root) {
			t.Errorf("the query changed in %s", text)
		}
	})
}

func FuzzRejectFile(f *testing.F) {
	f.Add(`{"version":1,"stage":"writer","record":[1,"a",null,"AA==","2024-01-02 03:04:05+08:00"],"kinds":["long","date","long","bytes","datetime"]}` + "\r\n\n{")
	f.Fuzz(func(t *testing.T, text string) {
		lines, _ := parseRejects(strings.NewReader(text))
		for _, line := range lines {
			if line.number < 1 || line.number > 1+strings.Count(text, "\n") || len(line.kinds) != len(line.Record) {
				t.Errorf("got %+v", line)
			}
		}
	})
}
