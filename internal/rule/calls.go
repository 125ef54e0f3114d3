package rule

import (
	"cmp"
	"fmt"

	"github.com/expr-lang/expr/ast"
)

// argumentCounts is for functions that become helpers, whose arguments the library does not check.
var argumentCounts = map[string]int{
	"int": 1, "round": 1, "floor": 1, "ceil": 1, "abs": 1, "float": 1, "string": 1, "fromJSON": 1,
	"indexOf": 2, "lastIndexOf": 2, "fixed": 2,
}

// checkCalls refuses a wrong count of arguments. It also turns a call of fixed into
// one of its helper, since a function of that name would take the name from let.
func checkCalls(root *ast.Node) (err error) {
	ast.Walk(root, visitor(func(node *ast.Node) {
		switch n := (*node).(type) {
		case *ast.BuiltinNode:
			err = cmp.Or(err, checkCount(n.Name, len(n.Arguments)))
		case *ast.CallNode:
			if isVariable(n.Callee, "fixed") {
				err = cmp.Or(err, checkCount("fixed", len(n.Arguments)))
				ast.Patch(node, call(fixedFunction, n.Arguments...))
			}
		}
	}))
	return err
}

func checkCount(function string, given int) error {
	wanted, known := argumentCounts[function]
	if !known || given == wanted {
		return nil
	}
	hint := ""
	if function == "round" {
		hint = "; for a number of decimal places, use fixed(x, 2)"
	}
	return fmt.Errorf("%s() takes %s, not %d%s", function, []string{1: "1 argument", 2: "2 arguments"}[wanted], given, hint)
}
