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
	// nilTests lists the variables that are themselves compared with nil, or stand before ??.
	nilTests []string
	path     Path
	slip     string
}

// Compile checks source, which may refer to vars and to no other variable. The error is one
// line, and leaves out string literals that could be secrets.
//
// It takes the library's steps one by one, since a visitor of expr.Compile is never told which node is the root.
func (d Dialect) Compile(source string, vars ...string) (*Expr, error) {
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("the expression is empty")
	}
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, compileError(source, err)
	}
	if err := checkCalls(&tree.Node); err != nil {
		return nil, err
	}
	e := &Expr{source: source, path: pathOf(tree.Node), slip: slipIn(tree.Node, vars), nilTests: nilTestsIn(tree.Node)}
	e.uses, err = variables(tree.Node, vars)
	if err != nil {
		return nil, err
	}
	config := d.configFor(e.uses)
	if !d.Exact {
		// The rewritten tree has no types, so "a" - 1 must be found now. This takes every
		// division for a float, which an Exact expression may use as a whole number. The second pass
		// skips the arguments of methods, as it did in the first release.
		_, _ = checker.Check(tree, config)
		if _, err := checker.Check(tree, config); err != nil {
			return nil, compileError(source, err)
		}
	}
	if err := d.rewrite(&tree.Node, e.uses, vars); err != nil {
		return nil, err
	}
	if _, err := checker.Check(tree, config); err != nil {
		return nil, compileError(source, err)
	}
	if err := optimizer.Optimize(&tree.Node, config); err != nil {
		return nil, compileError(source, err)
	}
	e.program, err = compiler.Compile(tree, config)
	if err != nil {
		return nil, compileError(source, err)
	}
	return e, nil
}

func (d Dialect) configFor(uses []string) *conf.Config {
	env := types.Map{}
	for _, name := range uses {
		env[name] = types.Any
	}
	config := conf.CreateNew()
	expr.Env(env)(config)
	for name, function := range helpers {
		expr.Function(name, function)(config)
	}
	expr.Function(dateFunction, d.date)(config)
	return config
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

// ExpectsNil reports whether the expression provides for the variable itself being nil.
func (e *Expr) ExpectsNil(name string) bool { return slices.Contains(e.nilTests, name) }

// Slip describes a part that is hardly meant as it is written. It is empty if none was found.
func (e *Expr) Slip() string { return e.slip }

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
		case n.Value == fixedFunction:
		case called[n]:
			return nil, fmt.Errorf("unknown function %s", n.Value)
		case declared[n.Value]:
		case slices.Contains(allowed, n.Value):
			uses = append(uses, n.Value)
		default:
			return nil, fmt.Errorf("unknown variable %s; use %s, and put text in quotes", n.Value, strings.Join(allowed, ", "))
		}
	}
	slices.Sort(uses)
	return slices.Compact(uses), nil
}
