package parquet

import (
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/hivetype"
)

type shape uint8

const (
	shapeLeaf shape = iota
	shapeStruct
	shapeList // one repeated child, which is or holds the element
	shapeMap  // one repeated child, which holds a key and a value
)

// node is a field of a file's schema.
type node struct {
	name       string
	repetition meta.FieldRepetitionType
	def, rep   uint32 // the levels at which the field is present, and repeats
	first, end int    // the range of the leaves at or below it
	shape      shape
	children   []*node
	wrapper    bool // a list's repeated group that only holds the element

	element  *meta.SchemaElement
	physical meta.Type
	width    int // of a value in bytes, or zero for booleans and byte arrays
	logical  logicalType
}

// flat reports whether a top-level field has one value a row, and so is not read as JSON.
func (n *node) flat() bool { return n.shape == shapeLeaf && n.rep == 0 }

func (n *node) column() haul.Column {
	column := haul.Column{Kind: haul.KindString}
	if n.flat() {
		column = n.logical.column
	}
	column.Name, column.NotNull = n.name, n.repetition != meta.Optional && column.Kind != haul.KindNull
	for depth := 0; ; n = n.children[0] {
		if n.repetition == meta.Repeated {
			depth++
		}
		if n.shape == shapeLeaf {
			column.Native = hivetype.ArrayOf("parquet", depth, n.logical.column.Kind)
		}
		if n.shape != shapeList && !n.wrapper {
			return column
		}
	}
}

func (n *node) eachLeaf(visit func(*node)) {
	if n.shape == shapeLeaf {
		visit(n)
	}
	for _, child := range n.children {
		child.eachLeaf(visit)
	}
}

// treeBuilder turns the depth-first list of a footer into nodes.
type treeBuilder struct {
	rest      []meta.SchemaElement
	reckoning reckoning
	leaves    []*node
}

func (b *treeBuilder) root() ([]*node, error) {
	if len(b.rest) == 0 {
		return nil, corrupt("it has no schema")
	}
	var root node
	count := b.rest[0].NumChildren.V
	b.rest = b.rest[1:]
	if err := b.addChildren(&root, count, 0); err != nil {
		return nil, err
	}
	if len(b.rest) > 0 {
		return nil, corrupt("its schema has fields outside the root")
	}
	return root.children, nil
}

func (b *treeBuilder) addChildren(parent *node, count int32, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("the schema is nested beyond the limit of %d levels", maxDepth)
	}
	for range count {
		if len(b.rest) == 0 {
			return corrupt("its schema ends early")
		}
		element := &b.rest[0]
		b.rest = b.rest[1:]
		n := &node{name: element.Name, repetition: element.RepetitionType.V, def: parent.def, rep: parent.rep, first: len(b.leaves)}
		if err := b.fill(n, element, depth); err != nil {
			return err
		}
		n.end = len(b.leaves)
		parent.children = append(parent.children, n)
	}
	return nil
}

func (b *treeBuilder) fill(n *node, element *meta.SchemaElement, depth int) (err error) {
	switch n.repetition {
	case meta.Required:
	case meta.Optional:
		n.def++
	case meta.Repeated:
		n.def++
		n.rep++
	default:
		return corrupt("field %s has the repetition %d", n.name, n.repetition)
	}
	if element.NumChildren.V > 0 {
		if err := b.addChildren(n, element.NumChildren.V, depth+1); err != nil {
			return err
		}
		n.chooseShape(element)
		return nil
	}
	if !element.Type.Valid {
		return corrupt("field %s has neither a type nor fields", n.name)
	}
	b.leaves = append(b.leaves, n)
	n.element, n.physical = element, element.Type.V
	if n.width, err = widthOf(element); err != nil {
		return err
	}
	n.logical, err = logicalTypeOf(element, b.reckoning)
	return err
}

// chooseShape follows the format's rules for lists and maps, with those for older writers.
func (n *node) chooseShape(element *meta.SchemaElement) {
	n.shape = shapeStruct
	inner := n.children[0]
	if len(n.children) > 1 || inner.repetition != meta.Repeated {
		return
	}
	_, isList := element.LogicalType.Value.(*meta.ListType)
	_, isMap := element.LogicalType.Value.(*meta.MapType)
	if converted, ok := element.ConvertedType.Get(); ok {
		isList = isList || converted == deprecated.List
		isMap = isMap || converted == deprecated.Map || converted == deprecated.MapKeyValue
	}
	switch {
	case isMap && len(inner.children) == 2:
		n.shape = shapeMap
	case isList || isMap: // a map may have keys only
		n.shape = shapeList
		inner.wrapper = len(inner.children) == 1 && inner.children[0].repetition != meta.Repeated &&
			inner.name != "array" && inner.name != n.name+"_tuple"
	}
}

func widthOf(element *meta.SchemaElement) (int, error) {
	switch element.Type.V {
	case meta.Boolean, meta.ByteArray:
		return 0, nil
	case meta.Int32, meta.Float:
		return 4, nil
	case meta.Int64, meta.Double:
		return 8, nil
	case meta.Int96:
		return int96Size, nil
	case meta.FixedLenByteArray:
		if length := element.TypeLength.V; 0 < length && length <= maxValue {
			return int(length), nil
		}
	}
	return 0, corrupt("field %s has the type %d of length %d", element.Name, element.Type.V, element.TypeLength.V)
}
