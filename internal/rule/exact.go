package rule

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
)

// Exact is the dialect for expressions whose result is data, not a decision.
// Arithmetic is decimal, and fails where it would have to round or overflow.
type Exact struct {
	// Identity is for an id or a key. + then joins text and numbers, and fails on
	// a part that is nil or empty, since two records that lack it would collide.
	Identity bool
	// Required fails on a nil or empty result, unless a literal nil gave it.
	Required bool
}

// These cannot be spelt in an expression.
const (
	arithmeticFunction = "exact arithmetic"
	joinFunction       = "join parts"
	partFunction       = "check part"
	resultFunction     = "check result"
)

// roundingFunctions go through a float64, or wrap around.
var roundingFunctions = []string{"float", "sum", "mean", "median", "log2"}

// Compile is the package's Compile in this dialect.
func (x Exact) Compile(source string, vars ...string) (*Expr, error) {
	return compile(source, vars, x.rewrite,
		expr.Function("fromJSON", fromJSON, new(func(string) any)),
		expr.Function(arithmeticFunction, arithmetic),
		expr.Function(joinFunction, joinParts),
		expr.Function(partFunction, checkPart),
		expr.Function(resultFunction, checkResult),
	)
}

func (x Exact) rewrite(root *ast.Node) (err error) {
	if x.Required {
		requireResult(root)
	}
	ast.Walk(root, visitor(func(node *ast.Node) {
		switch n := (*node).(type) {
		case *ast.BinaryNode:
			switch op := n.Operator; {
			case op == "**" || op == "^":
				err = fmt.Errorf("%s is not available here: it would round", op)
			case op == "+" && x.Identity:
				guardPart(&n.Left)
				guardPart(&n.Right)
				ast.Patch(node, call(joinFunction, n.Left, n.Right))
			case op == "+" || op == "-" || op == "*" || op == "/":
				ast.Patch(node, call(arithmeticFunction, n.Left, n.Right, &ast.StringNode{Value: op}))
			}
		case *ast.BuiltinNode:
			if slices.Contains(roundingFunctions, n.Name) {
				err = fmt.Errorf("%s() is not available here: it would round", n.Name)
			}
		}
		if x.Identity {
			guardCollectedParts(*node)
		}
	}))
	return err
}

// guardCollectedParts covers the ways to build an id without +, such as
// join([a, b], ":"), toJSON({a: a}) and string(a).
func guardCollectedParts(node ast.Node) {
	switch n := node.(type) {
	case *ast.ArrayNode:
		for i := range n.Nodes {
			guardPart(&n.Nodes[i])
		}
	case *ast.PairNode:
		guardPart(&n.Value)
	case *ast.BuiltinNode:
		if n.Name == "toJSON" && len(n.Arguments) > 0 {
			guardPart(&n.Arguments[0])
		}
	case *ast.CallNode:
		if outline(n.Callee) == "string" && len(n.Arguments) > 0 {
			guardPart(&n.Arguments[0])
		}
	}
}

func guardPart(node *ast.Node) {
	eachBranch(node, func(branch *ast.Node) {
		// A literal is the author's own choice, as in value.suffix ?? "".
		if _, literal := (*branch).(*ast.StringNode); !literal {
			guard(branch, partFunction)
		}
	})
	if n, ok := (*node).(*ast.BinaryNode); ok && n.Operator == "??" {
		// This checks the left side, when it is the one that is taken.
		fallback, literal := n.Right.(*ast.StringNode)
		guard(node, partFunction, &ast.BoolNode{Value: literal && fallback.Value == ""})
	}
}

func requireResult(node *ast.Node) {
	eachBranch(node, func(branch *ast.Node) {
		if _, literal := (*branch).(*ast.NilNode); !literal {
			guard(branch, resultFunction)
		}
	})
}

// eachBranch visits the nodes that can give node a nil value.
func eachBranch(node *ast.Node, visit func(*ast.Node)) {
	switch n := (*node).(type) {
	case *ast.ConditionalNode:
		eachBranch(&n.Exp1, visit)
		eachBranch(&n.Exp2, visit)
		return
	case *ast.VariableDeclaratorNode:
		eachBranch(&n.Expr, visit)
		return
	case *ast.BinaryNode:
		if n.Operator == "??" {
			eachBranch(&n.Right, visit)
			return
		}
	}
	visit(node)
}

func guard(node *ast.Node, function string, more ...ast.Node) {
	label := &ast.StringNode{Value: outline(*node)}
	ast.Patch(node, call(function, append([]ast.Node{*node, label}, more...)...))
}

func call(function string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: function}, Arguments: arguments}
}

// Path is an expression that only reads one place, such as value.data.id.
type Path struct {
	// Steps is the variable and then the members' names.
	Steps []string
	// Optional says that the expression ends in ?? nil.
	Optional bool
}

func pathOf(node ast.Node) (p Path) {
	if n, ok := node.(*ast.BinaryNode); ok && n.Operator == "??" {
		if _, orNil := n.Right.(*ast.NilNode); orNil {
			node, p.Optional = n.Left, true
		}
	}
	for {
		switch n := node.(type) {
		case *ast.IdentifierNode:
			p.Steps = slices.Insert(p.Steps, 0, n.Value)
			return p
		case *ast.ChainNode:
			node = n.Node
		case *ast.MemberNode:
			name, ok := n.Property.(*ast.StringNode)
			if !ok {
				return Path{}
			}
			p.Steps, node = slices.Insert(p.Steps, 0, name.Value), n.Node
		default:
			return Path{}
		}
	}
}
