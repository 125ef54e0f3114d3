package rule

import (
	"errors"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
)

// The functions that a rewritten expression calls. None of these names can be spelt in one.
const (
	readFunction       = "read variable"
	operatorFunction   = "apply operator"
	settleFunction     = "settle number"
	shortenFunction    = "shorten decimals"
	joinFunction       = "join parts"
	partFunction       = "check part"
	resultFunction     = "check result"
	memberFunction     = "check member"
	sliceFunction      = "slice characters"
	charactersFunction = "list characters"
	amongFunction      = "is among"
	textFunction       = "body as text"
	// ownVersion comes before the name of a function of the library's that is replaced.
	ownVersion    = "own "
	dateFunction  = ownVersion + "date"
	fixedFunction = ownVersion + "fixed"
)

type function = func(args ...any) (any, error)

var helpers = map[string]function{
	readFunction: read, operatorFunction: operate, settleFunction: settle, shortenFunction: shorten,
	joinFunction: joinParts, partFunction: checkPart, resultFunction: checkResult, memberFunction: member,
	sliceFunction: slice, charactersFunction: characters, textFunction: bodyAsText, amongFunction: among, fixedFunction: fixed,

	ownVersion + "string": toString, ownVersion + "fromJSON": fromJSON,
	ownVersion + "indexOf": inCharacters("indexOf"), ownVersion + "lastIndexOf": inCharacters("lastIndexOf"),
	ownVersion + "int": rounding("int"), ownVersion + "round": rounding("round"), ownVersion + "abs": rounding("abs"),
	ownVersion + "floor": rounding("floor"), ownVersion + "ceil": rounding("ceil"), ownVersion + "float": toFloat,
	ownVersion + "min": aggregate("min"), ownVersion + "max": aggregate("max"),
	ownVersion + "sum": aggregate("sum"), ownVersion + "mean": aggregate("mean"),
}

// fault is an evaluation error that quotes no data, so Eval may pass it on.
type fault string

func (f fault) Error() string { return string(f) }

func call(function string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: function}, Arguments: arguments}
}

// argumentOf returns the first argument if node is a call of function, and else nil.
func argumentOf(node ast.Node, function string) ast.Node {
	if n, ok := node.(*ast.CallNode); ok && isVariable(n.Callee, function) {
		return n.Arguments[0]
	}
	return nil
}

func is[T ast.Node](node ast.Node) bool {
	_, ok := node.(T)
	return ok
}

func isVariable(node ast.Node, name string) bool {
	n, ok := node.(*ast.IdentifierNode)
	return ok && n.Value == name
}

// library calls the library's own function. Like its operators, that may panic, which its machine turns into an error.
func library(name string, args ...any) (any, error) {
	f := builtin.Builtins[builtin.Index[name]]
	if f.Fast != nil {
		return f.Fast(args[0]), nil
	}
	return f.Func(args...)
}

func read(args ...any) (any, error) {
	if _, ok := args[0].(Unavailable); ok {
		return nil, ErrUnavailable
	}
	return args[0], nil
}

// toString replaces the library's, which would put "<nil>" or "1e+21" into an id or a URL.
func toString(args ...any) (any, error) {
	text, ok := Text(args[0])
	if !ok {
		return nil, errors.New("not a scalar")
	}
	return text, nil
}

// fromJSON replaces the library's, which reads every number as a float64.
func fromJSON(args ...any) (any, error) {
	text, _ := args[0].(string) // anything else is then not JSON
	return ParseJSON([]byte(text))
}
