// Package rule compiles and evaluates the expressions of the configuration
// file. An expression sees its variables and nothing else: no clock, no I/O.
package rule

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/optimizer"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"
)

// Unavailable is the value of a variable that exists but is not known, such as
// a body that was cut off. Reading it ends the evaluation with ErrUnavailable;
// an expression that is decided before it gets there keeps its result.
type Unavailable struct{}

// ErrUnavailable is Eval's error when the result depends on an Unavailable.
var ErrUnavailable = errors.New("depends on a value that is not available")

// Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	source  string
	program *vm.Program
	uses    []string
	path    Path
}

// Compile checks source, which may refer to vars and to no other variable.
// The error is one line, and leaves out string literals that could be secrets.
func Compile(source string, vars ...string) (*Expr, error) {
	return compile(source, vars, func(*ast.Node) error { return nil })
}

func compile(source string, vars []string, rewrite func(*ast.Node) error, options ...expr.Option) (*Expr, error) {
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("the expression is empty")
	}
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, compileError(source, err)
	}
	uses, err := variables(tree.Node, vars)
	if err != nil {
		return nil, err
	}
	env := make(types.Map, len(vars))
	for _, name := range vars {
		env[name] = types.Any
	}
	config := conf.CreateNew()
	for _, option := range append(options,
		expr.Env(env),
		expr.Function("string", toString, new(func(any) string)),
		expr.Function(readFunction, read),
		expr.Patch(guardReads(uses)),
	) {
		option(config)
	}
	program, err := build(source, config, rewrite)
	if err != nil {
		return nil, err
	}
	return &Expr{source: source, program: program, uses: uses, path: pathOf(tree.Node)}, nil
}

// build is expr.Compile with one more step. A visitor could not take it, since
// it is never told which node is the root.
func build(source string, config *conf.Config, rewrite func(*ast.Node) error) (*vm.Program, error) {
	tree, err := parser.ParseWithConfig(source, config)
	if err != nil {
		return nil, compileError(source, err)
	}
	if err := rewrite(&tree.Node); err != nil {
		return nil, err
	}
	if _, err := new(checker.Checker).PatchAndCheck(tree, config); err != nil {
		return nil, compileError(source, err)
	}
	if err := optimizer.Optimize(&tree.Node, config); err != nil {
		return nil, compileError(source, err)
	}
	program, err := compiler.Compile(tree, config)
	if err != nil {
		return nil, compileError(source, err)
	}
	return program, nil
}

// Eval returns the expression's value. A variable that env lacks is nil. The
// error is safe to store and log: it says where evaluation stopped, and quotes
// neither a value nor a literal.
func (e *Expr) Eval(env map[string]any) (any, error) {
	value, err := expr.Run(e.program, env)
	if err != nil {
		return nil, evalError(e.program.Node(), err)
	}
	return value, nil
}

// Uses reports whether the expression refers to the variable, so that a caller
// can skip preparing one that is never read.
func (e *Expr) Uses(name string) bool { return slices.Contains(e.uses, name) }

// Members returns the names that the expression reads directly under a variable.
func (e *Expr) Members(variable string) (names []string) {
	root := e.program.Node()
	ast.Walk(&root, visitor(func(node *ast.Node) {
		if n, ok := (*node).(*ast.MemberNode); ok && outline(n.Node) == variable {
			if name, ok := n.Property.(*ast.StringNode); ok {
				names = append(names, name.Value)
			}
		}
	}))
	return names
}

// Path has no steps unless the expression only reads one place. A caller can then
// take the bytes that stand there, and skip evaluating.
func (e *Expr) Path() Path { return e.path }

// String returns the source, which may hold a secret from the environment.
func (e *Expr) String() string { return e.source }

type visitor func(node *ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// variables returns the allowed variables that root refers to, or an error for
// the first name that is neither allowed, declared by let, nor a function.
func variables(root ast.Node, allowed []string) ([]string, error) {
	var names []*ast.IdentifierNode
	declared, called, clock := map[string]bool{}, map[ast.Node]bool{}, false
	ast.Walk(&root, visitor(func(node *ast.Node) {
		switch n := (*node).(type) {
		case *ast.IdentifierNode:
			names = append(names, n)
		case *ast.VariableDeclaratorNode:
			declared[n.Name] = true
		case *ast.CallNode:
			called[n.Callee] = true
		case *ast.BuiltinNode:
			clock = clock || n.Name == "now"
		}
	}))
	if clock {
		return nil, errors.New("now() is not available: an expression must give the same result every time")
	}
	var uses []string
	for _, n := range names {
		switch {
		case called[n]:
			return nil, fmt.Errorf("unknown function %s", n.Value)
		case slices.Contains(allowed, n.Value):
			uses = append(uses, n.Value)
		case !declared[n.Value]:
			return nil, fmt.Errorf("unknown variable %s; use %s, and put text in quotes", n.Value, strings.Join(allowed, ", "))
		}
	}
	slices.Sort(uses)
	return slices.Compact(uses), nil
}

// readFunction cannot be spelt in an expression.
const readFunction = "read variable"

// guardReads passes every use of a variable through read.
func guardReads(vars []string) visitor {
	return func(node *ast.Node) {
		if n, ok := (*node).(*ast.IdentifierNode); ok && slices.Contains(vars, n.Value) {
			ast.Patch(node, call(readFunction, n))
		}
	}
}

func read(args ...any) (any, error) {
	if _, ok := args[0].(Unavailable); ok {
		return nil, ErrUnavailable
	}
	return args[0], nil
}

// toString replaces the library's string(), which would put "<nil>" or
// "1e+21" into an id or a URL.
func toString(args ...any) (any, error) {
	text, ok := Text(args[0])
	if !ok {
		return nil, errors.New("not a scalar")
	}
	return text, nil
}
