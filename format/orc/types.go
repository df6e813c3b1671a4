package orc

import (
	"fmt"
	"slices"

	pb "github.com/scritchley/orc/proto"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/hivetype"
)

// node is a column, or a part of a nested one.
type node struct {
	id        uint32
	name      string // in its struct
	kind      pb.Type_Kind
	primitive hivetype.Type // string, for a nested type
	children  []*node
}

func (n *node) nested() bool {
	return n.kind == pb.Type_STRUCT || n.kind == pb.Type_LIST || n.kind == pb.Type_MAP || n.kind == pb.Type_UNION
}

func (n *node) column() haul.Column {
	column, depth := n.primitive.Column(n.name), 0
	for ; n.kind == pb.Type_LIST; n = n.children[0] {
		depth++
	}
	if !n.nested() {
		column.Native = hivetype.ArrayOf("orc", depth, n.primitive.ValueKind())
	}
	return column
}

// parseTypes builds the tree that a footer lists, parents first.
func parseTypes(types []*pb.Type) (*node, error) {
	if len(types) > maxColumns {
		return nil, fmt.Errorf("the ORC file has more than the limit of %d columns", maxColumns)
	}
	p := typeParser{types: types}
	root, err := p.parse(0, 0)
	if err == nil && int(p.next) != len(types) {
		err = corrupt("some of its types belong to no column")
	}
	return root, err
}

type typeParser struct {
	types []*pb.Type
	next  uint32
}

func (p *typeParser) parse(id uint32, depth int) (*node, error) {
	if id != p.next || int(id) >= len(p.types) {
		return nil, corrupt("its types do not form a tree")
	}
	if depth > maxDepth {
		return nil, fmt.Errorf("the ORC file's types are nested deeper than the limit of %d", maxDepth)
	}
	p.next++
	t := p.types[id]
	n := &node{id: id, kind: t.GetKind()}
	wanted := 0
	switch n.kind {
	case pb.Type_STRUCT:
		wanted = len(t.GetFieldNames())
	case pb.Type_UNION:
		wanted = len(t.GetSubtypes())
	case pb.Type_LIST:
		wanted = 1
	case pb.Type_MAP:
		wanted = 2
	default:
		var err error
		if n.primitive, err = primitiveType(t); err != nil {
			return nil, err
		}
	}
	if len(t.GetSubtypes()) != wanted {
		return nil, corrupt("a %s has %d parts and not %d", n.kind, len(t.GetSubtypes()), wanted)
	}
	for i, childID := range t.GetSubtypes() {
		child, err := p.parse(childID, depth+1)
		if err != nil {
			return nil, err
		}
		if n.kind == pb.Type_STRUCT {
			child.name = t.GetFieldNames()[i]
		}
		n.children = append(n.children, child)
	}
	return n, nil
}

func primitiveType(t *pb.Type) (hivetype.Type, error) {
	kind := slices.Index(typeKinds[:], t.GetKind())
	switch {
	case kind < 0:
		return hivetype.Type{}, fmt.Errorf("the ORC type numbered %d is not supported", t.GetKind())
	case t.GetKind() != pb.Type_DECIMAL:
		return hivetype.Type{Kind: hivetype.Kind(kind)}, nil
	case t.GetPrecision() == 0: // Hive 0.11 declared none; this is what Apache's C++ reader takes
		return hivetype.Type{Kind: hivetype.Decimal, Precision: hivetype.MaxPrecision, Scale: 6}, nil
	case t.GetPrecision() > hivetype.MaxPrecision || t.GetScale() > t.GetPrecision():
		return hivetype.Type{}, corrupt("it has the type decimal(%d,%d)", t.GetPrecision(), t.GetScale())
	}
	return hivetype.Type{Kind: hivetype.Decimal, Precision: int(t.GetPrecision()), Scale: int(t.GetScale())}, nil
}
