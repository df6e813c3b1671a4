package expr

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/dateformat"
)

// comparison replaces one of the language's, to which values of two types are merely unequal.
type comparison func(a, b any) (bool, error)

func (c *clocks) comparisons() map[string]comparison {
	return map[string]comparison{
		"==": c.equal,
		"!=": func(a, b any) (bool, error) {
			same, err := c.equal(a, b)
			return !same, err
		},
		"<":  c.ranking(runtime.Less),
		"<=": c.ranking(runtime.LessOrEqual),
		">":  c.ranking(runtime.More),
		">=": c.ranking(runtime.MoreOrEqual),
		"in": c.isIn,
	}
}

func (c *clocks) ranking(holds func(a, b any) bool) comparison {
	return func(a, b any) (bool, error) {
		if a == nil || b == nil {
			return false, nil
		}
		x, y, err := c.alike(a, b)
		if _, isBool := x.(bool); isBool && err == nil {
			err = fmt.Errorf("cannot compare %s with %s: a bool is neither less nor greater", describe(a), describe(b))
		}
		return err == nil && holds(x, y), err
	}
}

func (c *clocks) equal(a, b any) (bool, error) {
	a, b = plain(a), plain(b)
	if a == nil || b == nil || a == "" || b == "" { // these are no number and no date, however they are read
		return a == b, nil
	}
	if x, ok := asList(a); ok {
		if y, ok := asList(b); ok {
			return c.equalLists(x, y)
		}
	}
	if x, ok := a.(map[string]any); ok {
		if y, ok := b.(map[string]any); ok {
			return c.equalLists(entries(x), entries(y))
		}
	}
	x, y, err := c.alike(a, b)
	return err == nil && runtime.Equal(x, y), err
}

func (c *clocks) equalLists(a, b []any) (same bool, err error) {
	same = len(a) == len(b)
	for i := 0; same && i < len(a); i++ {
		same, err = c.equal(a[i], b[i])
	}
	return same, err
}

// entries lists each key before its value, in the order of the keys.
func entries(m map[string]any) (list []any) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		list = append(list, key, m[key])
	}
	return list
}

// isIn lets a match excuse the items that cannot be compared, so that their order does not matter.
func (c *clocks) isIn(needle, haystack any) (bool, error) {
	if n, ok := needle.(int); ok {
		if numbers, ok := haystack.([]int); ok {
			return slices.Contains(numbers, n), nil
		}
	}
	items, ok := asList(haystack)
	if m := reflect.ValueOf(haystack); m.Kind() == reflect.Map {
		for _, key := range m.MapKeys() {
			items = append(items, key.Interface())
		}
	} else if !ok && haystack != nil {
		return false, fmt.Errorf(`cannot compare %s with %s: "in" takes a list`, describe(needle), describe(haystack))
	}
	var failure error
	for _, item := range items {
		found, err := c.equal(needle, item)
		if found {
			return true, nil
		}
		failure = cmp.Or(failure, err)
	}
	return false, failure
}

func asList(x any) ([]any, bool) {
	if list, ok := x.([]any); ok {
		return list, true
	}
	slice := reflect.ValueOf(plain(x))
	if slice.Kind() != reflect.Slice {
		return nil, false
	}
	list := make([]any, slice.Len())
	for i := range list {
		list[i] = slice.Index(i).Interface()
	}
	return list, true
}

// plain returns bytes as text, and the parts of a date as integers.
func plain(x any) any {
	switch x := x.(type) {
	case []byte:
		return string(x)
	case time.Month:
		return int(x)
	case time.Weekday:
		return int(x)
	}
	return x
}

// class orders the types: a comparison reads the operand of the lower class as the other's.
type class int

const (
	classText class = iota
	classNumber
	classByte // of a text, as s[0] gives it
	classBool
	classDuration
	classDate
	classOther
)

func classOf(x any) class {
	switch x.(type) {
	case string:
		return classText
	case int, int64, float64, number:
		return classNumber
	case byte:
		return classByte
	case bool:
		return classBool
	case time.Duration:
		return classDuration
	case time.Time:
		return classDate
	}
	return classOther
}

var errKinds = errors.New("they are of different kinds")

// alike returns two values that the language compares as a and b should be.
func (c *clocks) alike(a, b any) (x, y any, err error) {
	if a, b, ok := bothTimes(a, b); ok {
		return c.compare(a, b), 0, nil
	}
	x, y = plain(a), plain(b)
	switch classX, classY := classOf(x), classOf(y); {
	case classX < classY:
		x, y, err = readAs(x, y)
	case classX > classY:
		y, x, err = readAs(y, x)
	case classX == classOther && reflect.TypeOf(x) != reflect.TypeOf(y):
		err = errKinds
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot compare %s with %s: %w", describe(a), describe(b), err)
	}
	_, exactX := x.(number)
	_, exactY := y.(number)
	if !exactX && !exactY {
		return x, y, nil
	}
	first, finiteX := asDecimal(x)
	second, finiteY := asDecimal(y)
	switch {
	case !finiteX:
		return x, 0, nil
	case !finiteY:
		return 0, y, nil
	}
	return first.Cmp(second), 0, nil
}

// readAs returns x as a value of model's class, and what to compare that with.
func readAs(x, model any) (_, _ any, err error) {
	from, to := classOf(x), classOf(model)
	if from > classNumber || to == classOther || from == classText && to == classByte || from == classNumber && to == classDuration {
		return nil, nil, errKinds
	}
	v, err := toValue(x)
	if err != nil {
		return nil, nil, err
	}
	switch to {
	case classNumber:
		x, err = toNumber(x)
	case classByte:
		model = int(model.(byte))
	case classBool:
		x, err = v.Bool()
	case classDuration:
		x, err = v.Duration()
	case classDate:
		return readAsDate(v.String(), model.(time.Time))
	}
	return x, model, err
}

// readAsDate pairs two moments if the text names one, and otherwise two readings of a clock.
func readAsDate(text string, model time.Time) (_, _ time.Time, err error) {
	bound, err := dateformat.Bound(text, nil)
	if err != nil {
		return model, model, err
	}
	if moment, zoned := dateformat.Moment(bound); zoned {
		return moment, model, nil
	}
	reading, _ := bound.Time() // both are datetimes, so there is no error
	own, _ := haul.DateTime(model).Time()
	return reading, own, nil
}

// sample stands for any value of a column when a comparison is tried out.
func sample(kind haul.Kind) any {
	switch kind {
	case haul.KindLong, haul.KindDouble, haul.KindDecimal:
		return 0
	case haul.KindBool:
		return false
	case haul.KindTime:
		return time.Duration(0)
	case haul.KindDate, haul.KindDateTime, haul.KindInstant:
		return time.Time{}
	}
	return nil // text may spell anything
}

func describe(x any) string {
	switch x = plain(x); classOf(x) {
	case classText:
		return fmt.Sprintf("the text %.64q", x)
	case classNumber:
		return "a number"
	case classByte:
		return "a byte"
	case classBool:
		return "a bool"
	case classDuration:
		return "a time"
	case classDate:
		return "a date"
	}
	if _, ok := asList(x); ok {
		return "a list"
	}
	return fmt.Sprintf("a %T", x)
}

// checkComparisons refuses a comparison of columns and literals that no row could pass.
func (c *clocks) checkComparisons(code string, schema haul.Schema, positions map[string]int) error {
	tree, err := parser.Parse(code)
	if err != nil {
		return oneLine(err)
	}
	known := c.comparisons()
	ast.Walk(&tree.Node, visitor(func(node *ast.Node) {
		n, ok := (*node).(*ast.BinaryNode)
		if !ok || known[n.Operator] == nil {
			return
		}
		compare, others := known[n.Operator], []ast.Node{n.Right}
		if n.Operator == "in" {
			list, ok := n.Right.(*ast.ArrayNode)
			if !ok {
				return
			}
			compare, others = c.equal, list.Nodes
		}
		for _, other := range others {
			_, failure := compare(operand(n.Left, schema, positions), operand(other, schema, positions))
			if failure != nil && err == nil {
				err = fmt.Errorf("in %s: %w", n, failure)
			}
		}
	}))
	return err
}

// operand returns a literal's value or a column's sample, and nil for what only a row can tell.
func operand(node ast.Node, schema haul.Schema, positions map[string]int) any {
	named := func(name string) any {
		if i, ok := positions[name]; ok {
			return sample(schema[i].Kind)
		}
		return nil
	}
	switch n := node.(type) {
	case *ast.StringNode:
		return n.Value
	case *ast.IntegerNode:
		return n.Value
	case *ast.FloatNode:
		return n.Value
	case *ast.BoolNode:
		return n.Value
	case *ast.ArrayNode:
		return []any{}
	case *ast.IdentifierNode:
		return named(n.Value)
	case *ast.MemberNode:
		_, shadowed := positions[rowName]
		if i, ok := n.Property.(*ast.IntegerNode); ok && n.Node.String() == rowName && !shadowed && i.Value < len(schema) {
			return sample(schema[i.Value].Kind)
		}
		if name, ok := n.Property.(*ast.StringNode); ok && n.Node.String() == "$env" {
			return named(name.Value)
		}
	}
	return nil
}
