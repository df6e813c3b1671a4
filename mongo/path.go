package mongo

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// pathTree holds the columns' paths, so that one pass over a document finds them all.
type pathTree struct {
	children map[string]*pathTree
	// columns end here.
	columns []int
	// across go on from here by a name, and so take from every item if there is an array here.
	across []pathRest
	// unprojected, in the root, asks for whole documents.
	unprojected bool
}

type pathRest struct {
	column int
	steps  []string
}

func newPathTree(columns []Column) (*pathTree, error) {
	root := new(pathTree)
	for i, column := range columns {
		steps, err := splitPath(column.Name)
		if err != nil {
			return nil, err
		}
		root.add(i, steps)
	}
	return root, nil
}

func (t *pathTree) add(column int, steps []string) {
	node := t
	for j, step := range steps {
		if !isPosition(step) {
			node.across = append(node.across, pathRest{column, steps[j:]})
		}
		if node.children == nil {
			node.children = map[string]*pathTree{}
		}
		if node.children[step] == nil {
			node.children[step] = new(pathTree)
		}
		node = node.children[step]
	}
	node.columns = append(node.columns, column)
}

// splitPath gives no steps for the whole document.
func splitPath(path string) ([]string, error) {
	if path == WholeDocument {
		return nil, nil
	}
	steps := strings.Split(path, ".")
	switch {
	case path == "*":
		return nil, fmt.Errorf("* stands for a document's fields only as a reader's first column: list them, or name %s for the whole document", WholeDocument)
	case slices.Contains(steps, "") || strings.ContainsRune(path, 0):
		return nil, fmt.Errorf("%q is not a field's name, nor names joined by dots", path)
	case len(steps) > maxDepth:
		return nil, fmt.Errorf("the path %.40q... has more than %d steps", path, maxDepth)
	}
	return steps, nil
}

func isPosition(step string) bool { return strings.Trim(step, "0123456789") == "" }

// projection asks the server for no more than the columns need. It is nil if they need everything.
func (t *pathTree) projection() bson.D {
	if t.unprojected || len(t.columns) > 0 || t.hasChild(isOperator) {
		return nil
	}
	var fields bson.D
	if t.children["_id"] == nil {
		fields = bson.D{{Key: "_id", Value: 0}}
	}
	return t.project(fields, "")
}

func (t *pathTree) project(fields bson.D, prefix string) bson.D {
	for _, name := range slices.Sorted(maps.Keys(t.children)) {
		// A projection can name neither a position in an array nor a field that begins with $.
		if child := t.children[name]; len(child.columns) > 0 || child.hasChild(isPosition) || child.hasChild(isOperator) {
			fields = append(fields, bson.E{Key: prefix + name, Value: 1})
		} else {
			fields = child.project(fields, prefix+name+".")
		}
	}
	return fields
}

func (t *pathTree) hasChild(is func(string) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(t.children)), is)
}

func isOperator(name string) bool { return strings.HasPrefix(name, "$") }

// elements yields the names and values of a document or array. Damage ends it with a value of type 0.
func elements(document []byte) iter.Seq2[[]byte, bsoncore.Value] {
	return func(yield func([]byte, bsoncore.Value) bool) {
		for rest := document[min(4, len(document)):]; len(rest) > 1; {
			var name []byte
			var value bsoncore.Value
			name, value, rest = cutElement(rest)
			if !yield(name, value) {
				return
			}
		}
	}
}

func cutElement(data []byte) (name []byte, value bsoncore.Value, rest []byte) {
	name, rest, ok := bytes.Cut(data[1:], []byte{0})
	if ok {
		value, rest, ok = bsoncore.ReadValue(rest, bsoncore.Type(data[0]))
	}
	if !ok {
		return nil, bsoncore.Value{}, nil
	}
	return name, value, rest
}

// follow finds the value at a path, and gives type 0 if there is none. What it gathers from the
// items of an array, it appends to dst as a new array.
func follow(dst []byte, v bsoncore.Value, steps []string) ([]byte, bsoncore.Type) {
	switch {
	case len(steps) == 0:
		return append(dst, v.Data...), v.Type
	case v.Type == bsoncore.TypeArray && !isPosition(steps[0]):
		start, dst := bsoncore.ReserveLength(dst)
		for _, item := range elements(v.Data) {
			at := len(dst)
			var typ bsoncore.Type
			// Nothing reads the names of these items, so they are left empty.
			dst, typ = follow(append(dst, 0, 0), item, steps)
			if typ == 0 {
				dst = dst[:at]
			} else {
				dst[at] = byte(typ)
			}
		}
		return endDocument(dst, start), bsoncore.TypeArray
	case v.Type == bsoncore.TypeArray || v.Type == bsoncore.TypeEmbeddedDocument:
		for name, field := range elements(v.Data) {
			if string(name) == steps[0] {
				return follow(dst, field, steps[1:])
			}
		}
	}
	return dst, 0
}

func endDocument(dst []byte, start int32) []byte {
	return bsoncore.UpdateLength(append(dst, 0), start, int32(len(dst)+1)-start)
}
