package transcode

import (
	"encoding/json"
	"slices"
)

// withoutSlips takes out what registries let pass, the parser refuses, and reading does not need:
// defaults, which may not suit their types, and decimals without a valid precision. The
// specification has those read as plain bytes. A null default that suits its field stays.
func withoutSlips(schema string) string {
	var tree any
	if json.Unmarshal([]byte(schema), &tree) != nil {
		return schema
	}
	dropSlips(tree)
	text, _ := json.Marshal(tree) // it has just been JSON
	return string(text)
}

func dropSlips(node any) {
	switch n := node.(type) {
	case []any:
		for _, inner := range n {
			dropSlips(inner)
		}
	case map[string]any:
		if branches, _ := n["type"].([]any); n["default"] != nil || !slices.Contains(branches, "null") {
			delete(n, "default")
		}
		precision, _ := n["precision"].(float64)
		scale, isNumber := n["scale"].(float64)
		if n["logicalType"] == "decimal" && (precision < 1 || scale < 0 || scale > precision || !isNumber && n["scale"] != nil) {
			delete(n, "logicalType")
		}
		for _, name := range []string{"type", "fields", "items", "values"} {
			dropSlips(n[name])
		}
	}
}
