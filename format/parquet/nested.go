package parquet

import (
	"context"

	meta "github.com/parquet-go/parquet-go/format"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/jsoncell"
)

var errLevels = corrupt("the fields of a nested value do not agree")

// assembler puts the leaves of a nested field together as JSON. Its methods take the repetition
// level that the next entry of every leaf below must have.
type assembler struct {
	cursors  []*cursor
	json     []byte // of one row
	bad      error  // why the last value makes a bad row
	elements int
}

func (a *assembler) value(ctx context.Context, n *node) (haul.Value, error) {
	a.bad = nil
	start := len(a.json)
	if err := a.field(ctx, n, 0); err != nil {
		return haul.Value{}, err
	}
	if text := a.json[start:]; string(text) != "null" {
		return haul.RawString(text), nil
	}
	return haul.Null(), nil
}

func (a *assembler) field(ctx context.Context, n *node, rep uint32) error {
	if n.repetition == meta.Repeated {
		return a.repeated(ctx, n, rep, "[]", a.content)
	}
	if absent, err := a.skipAbsent(n, rep); absent || err != nil {
		a.json = append(a.json, "null"...)
		return err
	}
	return a.content(ctx, n, rep)
}

// skipAbsent passes the one entry that each leaf has for a NULL or an empty list.
func (a *assembler) skipAbsent(n *node, rep uint32) (bool, error) {
	if err := a.cursors[n.first].peek(); err != nil || a.cursors[n.first].def >= n.def {
		return false, err
	}
	for _, c := range a.cursors[n.first:n.end] {
		if _, _, err := c.take(); err != nil {
			return false, err
		}
		if c.rep != rep || c.def != n.def-1 || n.repetition == meta.Required {
			return false, errLevels
		}
	}
	return true, nil
}

func (a *assembler) repeated(ctx context.Context, n *node, rep uint32, brackets string, element func(context.Context, *node, uint32) error) error {
	a.json = append(a.json, brackets[0])
	empty, err := a.skipAbsent(n, rep)
	if err != nil {
		return err
	}
	for c := a.cursors[n.first]; !empty; rep = n.rep {
		a.elements++
		if a.elements%cancelEvery == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := element(ctx, n, rep); err != nil {
			return err
		}
		if err := a.checkSize(); err != nil {
			return err
		}
		if c.done() {
			break
		}
		if err := c.peek(); err != nil {
			return err
		}
		if c.rep < n.rep {
			break
		}
		a.json = append(a.json, ',')
	}
	a.json = append(a.json, brackets[1])
	return nil
}

func (a *assembler) checkSize() error {
	if len(a.json) > maxValue {
		return tooLarge("the JSON of one row", maxValue)
	}
	return nil
}

// content appends one occurrence of a field that is present.
func (a *assembler) content(ctx context.Context, n *node, rep uint32) error {
	switch {
	case n.shape == shapeLeaf:
		return a.leaf(n, rep)
	case n.shape == shapeMap:
		return a.repeated(ctx, n.children[0], rep, "{}", a.entry)
	case n.shape == shapeList || n.wrapper:
		return a.field(ctx, n.children[0], rep)
	}
	separator := byte('{')
	for _, child := range n.children {
		a.json = append(jsoncell.AppendValue(append(a.json, separator), haul.String(child.name)), ':')
		if err := a.field(ctx, child, rep); err != nil {
			return err
		}
		separator = ','
	}
	a.json = append(a.json, '}')
	return nil
}

// entry appends a map's key, as a string of its JSON unless it is one already, and its value.
func (a *assembler) entry(ctx context.Context, n *node, rep uint32) error {
	start := len(a.json)
	if err := a.field(ctx, n.children[0], rep); err != nil {
		return err
	}
	if key := a.json[start:]; key[0] != '"' {
		a.json = jsoncell.AppendValue(a.json[:start], haul.String(string(key)))
	}
	if err := a.checkSize(); err != nil {
		return err
	}
	a.json = append(a.json, ':')
	return a.field(ctx, n.children[1], rep)
}

func (a *assembler) leaf(n *node, rep uint32) error {
	c := a.cursors[n.first]
	raw, defined, err := c.take()
	if err != nil {
		return err
	}
	if !defined || c.rep != rep {
		return errLevels
	}
	if len(a.json)+len(raw) > maxValue {
		return tooLarge("the JSON of one row", maxValue)
	}
	v, bad := n.logical.value(raw)
	if a.bad == nil {
		a.bad = bad
	}
	a.json = jsoncell.AppendValue(a.json, v)
	return nil
}
