package rule

import (
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm/runtime"
)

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

func nilTestsIn(root ast.Node) (names []string) {
	ast.Walk(&root, visitor(func(node *ast.Node) {
		if n, ok := (*node).(*ast.BinaryNode); ok {
			if variable, ok := testedForNil(n).(*ast.IdentifierNode); ok {
				names = append(names, variable.Value)
			}
		}
	}))
	return names
}

// testedForNil returns the side that stands before ?? or is compared with nil, if one does.
func testedForNil(n *ast.BinaryNode) ast.Node {
	switch {
	case n.Operator == "??" || is[*ast.NilNode](n.Right):
		return n.Left
	case is[*ast.NilNode](n.Left):
		return n.Right
	}
	return nil
}

// requirePaths has each step of a path fail if it is missing. That is not so before ??, in a
// comparison with nil, or in a path that has a ?. in it.
func requirePaths(root *ast.Node) {
	mayLack, untouched := map[ast.Node]bool{}, map[ast.Node]bool{}
	ast.Walk(root, visitor(func(node *ast.Node) {
		switch n := (*node).(type) {
		case *ast.ChainNode:
			markSteps(untouched, n.Node)
		case *ast.CallNode:
			untouched[n.Callee] = true
		case *ast.BinaryNode:
			markSteps(mayLack, testedForNil(n))
		}
	}))
	ast.Walk(root, visitor(func(node *ast.Node) {
		if n, ok := (*node).(*ast.MemberNode); ok && !untouched[n] {
			ast.Patch(node, call(memberFunction, n.Node, n.Property, &ast.StringNode{Value: outline(n)}, &ast.BoolNode{Value: mayLack[n]}))
		}
	}))
}

func markSteps(marks map[ast.Node]bool, node ast.Node) {
	switch n := node.(type) {
	case *ast.MemberNode:
		marks[n] = true
		markSteps(marks, n.Node)
	case *ast.BinaryNode:
		if n.Operator == "??" {
			markSteps(marks, n.Right)
		}
	case *ast.ConditionalNode:
		markSteps(marks, n.Exp1)
		markSteps(marks, n.Exp2)
	case *ast.BuiltinNode:
		if picksOne(n) {
			markSteps(marks, n.Arguments[0])
		}
	case *ast.CallNode:
		if inner := argumentOf(n, charactersFunction); inner != nil {
			markSteps(marks, inner)
		}
	}
}

// member takes a value, a name or an index, what to call the two, and whether that may be missing.
func member(args ...any) (any, error) {
	present := args[0] != nil
	switch from := args[0].(type) {
	case map[string]any:
		name, _ := args[1].(string)
		_, present = from[name]
	case []any:
		index := runtime.ToInt(args[1])
		present = -len(from) <= index && index < len(from)
	}
	switch {
	case present:
		return runtime.Fetch(args[0], args[1]), nil
	case args[3].(bool):
		return nil, nil
	}
	return nil, fault(args[2].(string) + " is missing; if it may be, end it with ?? nil")
}
