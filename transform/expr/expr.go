// Package expr has transforms written in the language of github.com/expr-lang/expr.
//
//	expr.Keep(`age >= 18 && city in ["Beijing", "Shanghai"]`)
//	expr.Set("total", haul.KindDecimal, `round(price * quantity * 1.06, 2)`)
//
// An expression knows each column by its name, and by its position as row[0]. NULL is nil, the date
// kinds are times in the job's zone, and a time of day is a duration.
//
// Arithmetic does not alter a value in silence. Decimals stay exact, also beside a literal such as
// 1.06; a quotient of decimals has 16 places. An integer that overflows becomes a decimal. Arithmetic
// on NULL gives NULL, and NULL is neither less nor greater than anything. decimal(x) makes a decimal
// of a number or text, and round(x, places) rounds half away from zero. An expression that fails on
// a row makes it a bad row.
//
// A comparison reads text as the other side's kind, and 0 and 1 as bools. Values that cannot be compared
// are an error, which comes before the target is touched if the schema shows it.
package expr

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	lang "github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/transform"
	"github.com/rowhaul/haul/transform/internal/bind"
)

// rowName is the variable that holds all columns, unless a column has that name.
const rowName = "row"

// Validate reports a mistake in code's syntax. Its names can be checked only against a schema, which
// a job does before it touches the target.
func Validate(code string) error {
	_, err := parser.Parse(code)
	return oneLine(err)
}

// Keep drops the records for which code is false or nil.
func Keep(code string) haul.Transform {
	return reading(code, func(schema haul.Schema, env haul.Env) (haul.Schema, bind.Apply, error) {
		p, err := compile(code, schema, env.Zone)
		return schema, bind.Keep(func(record haul.Record) (bool, error) {
			result, err := p.run(record)
			keep, isBool := result.(bool)
			if err == nil && !isBool && result != nil {
				err = fmt.Errorf("the condition gave a %T, not true or false", result)
			}
			return keep, err
		}), err
	})
}

// Set gives a column, by name or by position from 0, the value of code. A name that the schema
// lacks adds a column at the end. The result is converted to kind as [haul.Value.Convert] does it.
// [haul.KindNull] keeps the column's kind, which the result must then fit, and leaves a new column's open.
func Set[C transform.Column](column C, kind haul.Kind, code string) haul.Transform {
	return reading(code, func(schema haul.Schema, env haul.Env) (haul.Schema, bind.Apply, error) {
		p, err := compile(code, schema, env.Zone)
		if err != nil {
			return nil, nil, err
		}
		if name, named := any(column).(string); named && schema.Index(name) < 0 {
			schema = append(schema, haul.Column{Name: name})
		}
		i, err := bind.Index(schema, column)
		if err != nil {
			return nil, nil, err
		}
		target := haul.Column{Name: schema[i].Name, Kind: kind}
		if kind == haul.KindNull {
			target.Kind = schema[i].Kind
		}
		target.Zoned = schema[i].Zoned && target.Kind == haul.KindDateTime
		bits := kind == haul.KindNull && target.Kind == haul.KindString && strings.HasPrefix(strings.TrimPrefix(schema[i].Native.Type, "var"), "bit")
		schema[i] = target
		out := make(haul.Record, len(schema))
		return schema, func(row haul.Record) (haul.Record, error) {
			copy(out, row)
			result, err := p.run(row)
			if t, isTime := result.(time.Time); isTime {
				out[i], err = p.clocks.toDate(t, target.Kind)
			} else if err == nil {
				out[i], err = toValue(result)
			}
			if err == nil && kind != haul.KindDateTime { // as a datetime, text is left to fit, which keeps its moment
				out[i], err = out[i].Convert(kind, env.Zone)
			}
			if err == nil {
				out[i], err = fit(out[i], target.Kind, env)
			}
			if err != nil {
				return nil, haul.BadRow(target.Name, err)
			}
			if digits := out[i].Raw(); bits && !out[i].IsNull() && len(bytes.Trim(digits, "01")) == 0 {
				out[i] = record.BitString(digits)
			}
			return out, nil
		}, nil
	})
}

// reading makes a transform that reads the columns which code mentions.
func reading(code string, f bind.Func) haul.Transform {
	return bind.Partial{Func: f, Columns: func(schema haul.Schema, env haul.Env) ([]int, bool) {
		p, err := compile(code, schema, env.Zone)
		if err != nil {
			return nil, false
		}
		return slices.AppendSeq(bind.All(len(p.row)), maps.Values(p.named)), true
	}}
}

// fit leaves a value that is to be rounded to the engine, which counts it.
func fit(v haul.Value, kind haul.Kind, env haul.Env) (haul.Value, error) {
	fitted, rounded, err := v.Fit(kind, env.Zone, env.Round)
	if rounded {
		return v, nil
	}
	return fitted, err
}

// program is an expression compiled for one schema, for one goroutine.
type program struct {
	code      *vm.Program
	machine   vm.VM
	clocks    *clocks
	named     map[string]int // the columns that the code mentions
	row       []any          // nil unless it mentions the whole row
	variables map[string]any
}

func compile(code string, schema haul.Schema, zone *time.Location) (*program, error) {
	declared, positions := types.Map{rowName: types.Array(types.Any)}, map[string]int{}
	for i, column := range schema {
		if _, repeated := positions[column.Name]; !repeated {
			declared[column.Name], positions[column.Name] = types.Any, i
		}
	}
	clocks := newClocks(zone)
	compiled, err := lang.Compile(code, slices.Concat(exactArithmetic(clocks), clocks.options(), []lang.Option{lang.Env(declared)})...)
	if err == nil {
		err = checkNames(code, positions)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; the columns are %s", oneLine(err), strings.Join(schema.Names(), ", "))
	}
	if err := clocks.checkComparisons(code, schema, positions); err != nil {
		return nil, err
	}
	p := &program{code: compiled, clocks: clocks, named: map[string]int{}, variables: map[string]any{}}
	ast.Walk(new(compiled.Node()), visitor(func(node *ast.Node) {
		name, ok := (*node).(*ast.IdentifierNode)
		if !ok {
			return
		}
		if i, isColumn := positions[name.Value]; isColumn {
			p.named[name.Value] = i
		} else if name.Value == rowName {
			p.row = make([]any, len(schema))
			p.variables[rowName] = p.row
		} else if name.Value == "$env" {
			p.named = positions
		}
	}))
	return p, nil
}

// checkNames refuses a missing column that has a function's name, such as date, which the language reads as nil.
func checkNames(code string, positions map[string]int) error {
	tree, err := parser.Parse(code)
	if err != nil {
		return err
	}
	ast.Walk(&tree.Node, visitor(func(node *ast.Node) {
		if name, ok := (*node).(*ast.IdentifierNode); ok && slices.Contains(builtin.Names, name.Value) {
			if _, isColumn := positions[name.Value]; !isColumn {
				err = fmt.Errorf("unknown name %s", name.Value)
			}
		}
	}))
	return err
}

func (p *program) column(record haul.Record, i int) (any, error) {
	if kind := record[i].Kind(); kind >= haul.KindDate && kind != haul.KindTime {
		return p.clocks.fromDate(record[i])
	}
	return fromValue(record[i])
}

func (p *program) run(record haul.Record) (_ any, err error) {
	for name, i := range p.named {
		if p.variables[name], err = p.column(record, i); err != nil {
			return nil, err
		}
	}
	for i := range p.row {
		if p.row[i], err = p.column(record, i); err != nil {
			return nil, err
		}
	}
	result, err := p.machine.Run(p.code, p.variables)
	return result, oneLine(err)
}

type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// oneLine leaves out the drawing of the source that the library adds.
func oneLine(err error) error {
	if at, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("at %d:%d of the expression: %s", at.Line, at.Column+1, at.Message)
	}
	return err
}
