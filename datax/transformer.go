package datax

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"hash"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/dateformat"
	"github.com/rowhaul/haul/transform"
	"github.com/rowhaul/haul/transform/expr"
)

// TransformerPlugin is [ReaderPlugin] for an entry of "transformer".
type TransformerPlugin func(parameter Param) haul.Transform

func builtinTransformers() map[string]TransformerPlugin {
	return map[string]TransformerPlugin{
		"dx_substr":  substrTransformer,
		"dx_pad":     padTransformer,
		"dx_replace": replaceTransformer,
		"dx_digest":  digestTransformer,
		"dx_filter":  filterTransformer,
		"dx_groovy":  groovyTransformer,
		"date":       dateTransformer,
		"expr":       exprTransformer,
	}
}

// paras returns the column and the arguments of one of DataX's transformers, one for each name.
func paras(p Param, names ...string) (column int, args []Param) {
	list := p.Get("paras")
	args = list.elements()
	if len(args) != len(names) {
		list.Failf("must be a list of %s", strings.Join(names, ", "))
		args = slices.Repeat([]Param{list}, len(names))
	}
	return position(p.Get("columnIndex")), args
}

func position(p Param) int {
	n := p.Required().Int(0)
	if n < 0 || n > math.MaxInt32 {
		p.Failf("must be from 0 to %d", math.MaxInt32)
	}
	return int(n)
}

// checked reports at load time what the transform would refuse for a column of any kind.
func checked(p Param, build func(column int) haul.Transform, column int) haul.Transform {
	if _, _, err := build(0).Bind(haul.Schema{{Name: "this column"}}, haul.Env{Zone: time.UTC}); err != nil {
		p.Get("paras").Failf("%v", err)
	}
	return build(column)
}

func substrTransformer(p Param) haul.Transform {
	column, args := paras(p, "start", "length")
	return transform.Substr(column, position(args[0]), position(args[1]))
}

func replaceTransformer(p Param) haul.Transform {
	column, args := paras(p, "start", "length", "text")
	return transform.Replace(column, position(args[0]), position(args[1]), args[2].Text(""))
}

func padTransformer(p Param) haul.Transform {
	column, args := paras(p, "l or r", "length", "pad")
	pad := transform.PadLeft[int]
	if args[0].Required().Choice("l", "l", "r") == "r" {
		pad = transform.PadRight[int]
	}
	length, text := position(args[1]), args[2].Text("")
	return checked(p, func(column int) haul.Transform { return pad(column, length, text) }, column)
}

func filterTransformer(p Param) haul.Transform {
	column, args := paras(p, "operator", "value")
	operator, value := args[0].Text(""), args[1].Required().Text("")
	return checked(p, func(column int) haul.Transform { return transform.DropIf(column, operator, value) }, column)
}

func digestTransformer(p Param) haul.Transform {
	column, args := paras(p, "md5 or sha1", "toUpperCase or toLowerCase")
	hashes := map[string]func() hash.Hash{"md5": md5.New, "sha1": sha1.New, "sha256": sha256.New}
	name := args[0].Required().Choice("md5", slices.Sorted(maps.Keys(hashes))...)
	letters := args[1].Required().Choice("toLowerCase", "toUpperCase", "toLowerCase")
	if name == "md5" && args[0].Text(name) != name {
		args[0].Warnf("haul computes MD5, where DataX computes SHA-1 for this spelling")
	}
	if letters == "toUpperCase" && args[1].Text(letters) != letters {
		args[1].Warnf("haul writes upper case, where DataX writes lower case for this spelling")
	}
	digest := transform.Digest(column, hashes[name])
	if letters == "toLowerCase" {
		return digest
	}
	return transform.Chain(digest, transform.Map(column, haul.KindString, func(v haul.Value) (haul.Value, error) {
		if v.IsNull() {
			return v, nil
		}
		return haul.String(strings.ToUpper(v.String())), nil
	}))
}

func dateTransformer(p Param) haul.Transform {
	format := p.Get("format").Required()
	if _, err := dateformat.Compile(format.Text("days")); err != nil {
		format.Failf("%v", err)
	}
	name, index := nameOrIndex(p)
	if index.Present() {
		return transform.Date(position(index), format.Text(""))
	}
	return transform.Date(name.Text(""), format.Text(""))
}

// nameOrIndex returns the two keys that can give the column of one of haul's own transformers.
func nameOrIndex(p Param) (name, index Param) {
	name, index = p.Get("column"), p.Get("columnIndex")
	if name.Present() == index.Present() {
		p.Failf("needs either column or columnIndex")
	}
	return name, index
}

func groovyTransformer(p Param) haul.Transform {
	p.Accept("code", "extraPackage")
	p.Failf(`dx_groovy is not supported: use the "expr" transformer, such as {"name": "expr", "parameter": {"columnIndex": 1, "code": "upper(row[1])"}}`)
	return nil
}

func exprTransformer(p Param) haul.Transform {
	source := func(p Param) string {
		code := p.Required().Text("nil")
		if err := expr.Validate(code); err != nil {
			p.Failf("%v", err)
		}
		return code
	}
	if keep := p.Get("keep"); keep.Present() {
		for _, key := range []string{"code", "column", "columnIndex", "type"} {
			p.Get(key).Refuse("an entry with keep only drops rows")
		}
		return expr.Keep(source(keep))
	}
	code := source(p.Get("code"))
	var kind haul.Kind
	if err := kind.UnmarshalText([]byte(strings.ToLower(p.Get("type").Text("null")))); err != nil {
		p.Get("type").Failf("%v", err)
	}
	name, index := nameOrIndex(p)
	if index.Present() {
		return expr.Set(position(index), kind, code)
	}
	return expr.Set(name.Text(""), kind, code)
}
