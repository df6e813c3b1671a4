package datax_test

import (
	"strings"
	"testing"

	"github.com/rowhaul/haul/datax"
)

func withTransformers(transformers string) string {
	return `{"job": {"content": [{
		"reader": {"name": "streamreader", "parameter": {"sliceRecordCount": 1, "column": [{"value": "abc"}, {"type": "long", "value": 7}]}},
		"writer": {"name": "streamwriter", "parameter": {"fieldDelimiter": ","}},
		"transformer": [` + transformers + `]}]}}`
}

func dx(name, paras string) string {
	return `{"name": "dx_` + name + `", "parameter": {"columnIndex": 0, "paras": [` + paras + `]}}`
}

func TestTransformers(t *testing.T) {
	for transformers, want := range map[string]string{
		dx("substr", `"1", "1"`):                                                                    "b,7\n",
		dx("pad", `"R", "5", "*"`):                                                                  "abc**,7\n",
		dx("pad", `"l", 5, " "`):                                                                    "  abc,7\n",
		dx("replace", `"0", "2", ""`):                                                               "c,7\n",
		dx("digest", `"md5", "toUpperCase"`):                                                        "900150983CD24FB0D6963F7D28E17F72,7\n",
		dx("digest", `"sha1", "toLowerCase"`):                                                       "a9993e364706816aba3e25717850c26c9cd0d89d,7\n",
		dx("filter", `"like", "b"`):                                                                 "abc,7\n",
		dx("substr", `"1", "1"`) + dx("filter", `"=", "b"`):                                         "",
		`{"name": "expr", "parameter": {"keep": "$env[\"column1\"] == 7"}}`:                         "abc,7\n",
		`{"name": "expr", "parameter": {"keep": "row[1] > 7"}}`:                                     "",
		`{"name": "expr", "parameter": {"columnIndex": 0, "code": "upper(row[0])"}}`:                "ABC,7\n",
		`{"name": "expr", "parameter": {"column": "twice", "type": "Long", "code": "column1 * 2"}}`: "abc,7,14\n",
	} {
		var out strings.Builder
		runJob(t, parseJob(t, withTransformers(transformers), datax.Options{Stdout: &out, Strict: true}))
		if out.String() != want {
			t.Errorf("%s: got %q, want %q", transformers, out.String(), want)
		}
	}
}

func TestTransformerMistakesStopTheLoad(t *testing.T) {
	for transformers, want := range map[string]string{
		dx("substr", `"1"`):                  "paras: must be a list of start, length",
		dx("substr", `"-1", "1"`):            "paras[0]: must be from 0",
		dx("pad", `"l", "5", ""`):            "a pad that is not empty",
		dx("filter", `"like", "(?=a)"`):      "unsupported Perl syntax",
		dx("filter", `"<>", "1"`):            "unknown operator",
		dx("digest", `"MD5", "toLowerCase"`): "where DataX computes SHA-1",
		dx("subtsr", ``):                     `did you mean "dx_substr"`,
		`{"name": "dx_groovy", "parameter": {"code": "return record;"}}`:   `use the "expr" transformer`,
		`{"name": "expr", "parameter": {"columnIndex": 0, "code": "1 +"}}`: "code: at 1:3 of the expression",
		`{"name": "expr", "parameter": {"code": "1"}}`:                     "either column or columnIndex",
	} {
		wantLoadError(t, withTransformers(transformers), datax.Options{Strict: true}, want)
	}
}
