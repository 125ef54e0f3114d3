package rule

import (
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm/runtime"
)

const (
	// maxOperandBytes bounds the cost of one operation, which is quadratic in it.
	maxOperandBytes = 1024
	// maxPower does that for **.
	maxPower = 64
	// maxPlaces bounds the text that fixed writes.
	maxPlaces = 18

	errTooLong = fault("a number is too long to calculate with")
	errFixed   = fault("fixed() needs a number, and from 0 to 18 decimal places")
)

// fraction is a number in the middle of a calculation. settle ends that, so a / 3 * 3 is never rounded.
type fraction struct{ *big.Rat }

func calculateInDecimals(node *ast.Node, exact bool) {
	unsettled := func(operand ast.Node) ast.Node {
		if inner := argumentOf(operand, settleFunction); inner != nil {
			return inner
		}
		return operand
	}
	calculate := func(function string, operands ...ast.Node) {
		for i := range operands {
			operands[i] = unsettled(operands[i])
		}
		ast.Patch(node, call(function, operands...))
		ast.Patch(node, call(settleFunction, *node, &ast.BoolNode{Value: exact}))
	}
	switch n := (*node).(type) {
	case *ast.BinaryNode:
		if otherOperands[n.Operator] != nil {
			calculate(operatorFunction, n.Left, n.Right, &ast.StringNode{Value: n.Operator})
		}
	case *ast.UnaryNode:
		if n.Operator == "-" && !is[*ast.IntegerNode](n.Node) && !is[*ast.FloatNode](n.Node) {
			calculate(operatorFunction, n.Node, &ast.IntegerNode{Value: -1}, &ast.StringNode{Value: "*"})
		}
	case *ast.CallNode:
		if isVariable(n.Callee, fixedFunction) {
			n.Arguments[0] = unsettled(n.Arguments[0])
		}
	case *ast.BuiltinNode:
		switch {
		case len(n.Arguments) == 0:
		case n.Name == "sum" && len(n.Arguments) == 2:
			calculate(ownVersion+n.Name, &ast.BuiltinNode{Name: "map", Arguments: n.Arguments})
		case slices.Contains([]string{"int", "round", "floor", "ceil", "abs", "sum", "mean"}, n.Name):
			calculate(ownVersion+n.Name, slices.Clone(n.Arguments)...)
		case n.Name == "sortBy":
			key := &n.Arguments[1].(*ast.PredicateNode).Node
			ast.Patch(key, call(shortenFunction, *key))
		case !exact && slices.Contains([]string{"sort", "median", "log2"}, n.Name):
			ast.Patch(&n.Arguments[0], call(shortenFunction, n.Arguments[0]))
		}
	}
}

// otherOperands has the library's operators, for text and times.
var otherOperands = map[string]func(a, b any) any{
	"+": runtime.Add, "-": runtime.Subtract, "*": runtime.Multiply,
	"/": giving(runtime.Divide), "%": giving(runtime.Modulo), "**": giving(runtime.Exponent), "^": giving(runtime.Exponent),
	"<": giving(runtime.Less), ">": giving(runtime.More), "<=": giving(runtime.LessOrEqual), ">=": giving(runtime.MoreOrEqual),
}

func giving[T any](operator func(a, b any) T) func(a, b any) any {
	return func(a, b any) any { return operator(a, b) }
}

func isNumber(v any) bool {
	switch v.(type) {
	case int, int64, float64, json.Number, fraction:
		return true
	}
	return false
}

// rational returns a copy, or nil for a number that is too long.
func rational(v any) *big.Rat {
	switch v := v.(type) {
	case int:
		return big.NewRat(int64(v), 1)
	case fraction:
		return new(big.Rat).Set(v.Rat)
	}
	text, ok := Text(v)
	if !ok || len(text) > maxOperandBytes {
		return nil
	}
	r, _ := new(big.Rat).SetString(text) // nil if it is no number
	return r
}

// nearest makes a float64 of the numbers that the library does not know.
func nearest(v any) any {
	switch v := v.(type) {
	case fraction:
		f, _ := v.Float64()
		return f
	case json.Number:
		f, _ := v.Float64() // infinite if it is too large
		return f
	}
	return v
}

// shorten rounds long decimals, alone or in a list, for a function of the library's that knows none.
func shorten(args ...any) (any, error) {
	switch v := args[0].(type) {
	case json.Number:
		if strings.Contains(string(v), ".") {
			return nearest(v), nil
		}
	case []any:
		list := slices.Clone(v)
		for i := range list {
			list[i], _ = shorten(list[i])
		}
		return list, nil
	}
	return args[0], nil
}

// operate takes two operands and an operator.
func operate(args ...any) (any, error) {
	a, b, op := args[0], args[1], args[2].(string)
	if d, ok := a.(time.Duration); ok && op == "*" && b == -1 {
		return -d, nil
	}
	if !isNumber(a) || !isNumber(b) {
		return otherOperands[op](nearest(a), nearest(b)), nil
	}
	x, y := rational(a), rational(b)
	switch {
	case x == nil || y == nil:
		return nil, errTooLong
	case op[0] == '<' || op[0] == '>':
		return otherOperands[op](x.Cmp(y), 0), nil
	case op == "+":
		x.Add(x, y)
	case op == "-":
		x.Sub(x, y)
	case op == "*":
		x.Mul(x, y)
	case op == "**" || op == "^":
		return power(x, y), nil
	case y.Sign() == 0:
		return nil, fault("division by zero")
	case op == "/":
		x.Quo(x, y)
	case !x.IsInt() || !y.IsInt():
		return nil, fault("% needs whole numbers")
	default:
		x.SetInt(new(big.Int).Rem(x.Num(), y.Num()))
	}
	return fraction{x}, nil
}

// power is exact for a small whole exponent.
func power(x, y *big.Rat) any {
	times := nearest(fraction{y}).(float64)
	if !y.IsInt() || math.Abs(times) > maxPower || x.Sign() == 0 || x.Num().BitLen()+x.Denom().BitLen() > 128 {
		return math.Pow(nearest(fraction{x}).(float64), times)
	}
	if times < 0 {
		x.Inv(x)
	}
	n := big.NewInt(int64(math.Abs(times)))
	return fraction{new(big.Rat).SetFrac(new(big.Int).Exp(x.Num(), n, nil), new(big.Int).Exp(x.Denom(), n, nil))}
}

// settle takes a result, and whether it must fail rather than round one that has no decimal form.
func settle(args ...any) (any, error) {
	x, ok := args[0].(fraction)
	if !ok {
		return args[0], nil
	}
	switch places, exact := x.FloatPrec(); {
	case exact:
		return Number(x.FloatString(places)), nil
	case args[1].(bool):
		return nil, fault("a division has no exact decimal result")
	}
	return nearest(x), nil
}

// rounding replaces a function of the library's that goes through a float64.
func rounding(name string) function {
	return func(args ...any) (any, error) {
		if !isNumber(args[0]) {
			return library(name, args...)
		}
		x := rational(args[0])
		if x == nil {
			return nil, errTooLong
		}
		if name == "abs" {
			return fraction{x.Abs(x)}, nil
		}
		if name == "round" {
			x.Add(x, big.NewRat(int64(x.Sign()), 2))
		}
		whole := new(big.Int).Quo(x.Num(), x.Denom())
		if !x.IsInt() && (name == "floor" && x.Sign() < 0 || name == "ceil" && x.Sign() > 0) {
			whole.Add(whole, big.NewInt(int64(x.Sign())))
		}
		return fraction{x.SetInt(whole)}, nil
	}
}

// fixed writes a number as text with so many decimal places. Like round, it takes halves away from zero.
func fixed(args ...any) (any, error) {
	places, whole := args[1].(int)
	if !isNumber(args[0]) || !whole || places < 0 || places > maxPlaces {
		return nil, errFixed
	}
	x := rational(args[0])
	if x == nil {
		return nil, errTooLong
	}
	text := x.FloatString(places)
	if strings.Trim(text, "-0.") == "" {
		text = strings.TrimPrefix(text, "-")
	}
	return text, nil
}

func toFloat(args ...any) (any, error) { return library("float", nearest(args[0])) }

// aggregate replaces sum, mean, min or max. Each takes numbers, and lists of them.
func aggregate(name string) function {
	return func(args ...any) (total any, err error) {
		values := flatten(args)
		switch {
		case name == "sum" && len(values) == 0:
			return 0, nil
		case name != "sum" && (len(values) == 0 || slices.ContainsFunc(values, func(v any) bool { return !isNumber(v) })):
			return library(name, args...)
		}
		total = values[0]
		for _, value := range values[1:] {
			if err != nil {
				return nil, err
			}
			total, err = combine(name, total, value)
		}
		switch {
		case err != nil:
			return nil, err
		case name == "mean":
			return operate(total, len(values), "/")
		}
		return settle(total, false)
	}
}

func combine(name string, total, value any) (any, error) {
	if name == "sum" || name == "mean" {
		return operate(total, value, "+")
	}
	less, err := operate(value, total, "<")
	if less == (name == "min") {
		return value, err
	}
	return total, err
}

func flatten(values []any) (flat []any) {
	for _, value := range values {
		switch list := value.(type) {
		case []any:
			flat = append(flat, flatten(list)...)
		case []int:
			for _, n := range list {
				flat = append(flat, n)
			}
		default:
			flat = append(flat, value)
		}
	}
	return flat
}
