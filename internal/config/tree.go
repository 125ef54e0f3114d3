package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// isNull holds for null and ~, which hide an inherited value, and for a blank.
func isNull(n *yaml.Node) bool { return n.Tag == "!!null" }

// isBlank holds for a key with nothing after it, which counts as left out.
func isBlank(n *yaml.Node) bool { return isNull(n) && n.Value == "" }

// entry is a map's key and its value.
type entry struct {
	key   string
	line  int
	value *yaml.Node
}

func entries(m *yaml.Node) (all []entry) {
	for pair := range slices.Chunk(m.Content, 2) {
		all = append(all, entry{pair[0].Value, pair[0].Line, pair[1]})
	}
	return all
}

func find(m *yaml.Node, key string) (entry, bool) {
	for pair := range slices.Chunk(m.Content, 2) {
		if pair[0].Value == key {
			return entry{key, pair[0].Line, pair[1]}, true
		}
	}
	return entry{}, false
}

// ReadYAML returns a file's map of settings with aliases and merge keys resolved.
// An alias shares its anchor's node, so nesting them costs nothing. A scalar's
// Value is its text, so a password of 007 or a region named no stays what it is.
func ReadYAML(path, text string) (*yaml.Node, error) {
	r := resolver{faults: faults{path: path}, anchors: map[string]*yaml.Node{}}
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			r.fail(i+1, "", "not UTF-8 text; save the file as UTF-8")
			return nil, r.err
		}
	}
	text = hide(text)
	r.lines = strings.Split(text, "\n")
	settings := &yaml.Node{Kind: yaml.MappingNode}
	switch roots, err := documents(text); {
	case err != nil:
		line, problem := explainSyntax(text, err)
		r.fail(line, "", "%s", problem)
	case len(roots) > 1:
		r.fail(roots[1].Line, "", "a second document starts here; remove the --- above it")
	case len(roots) == 0, isNull(roots[0]):
	case roots[0].Kind != yaml.MappingNode:
		r.fail(roots[0].Line, "", "the file is not a map of settings; write lines such as topic: reminders")
	default:
		for pair := range slices.Chunk(r.resolve(roots[0], "").Content, 2) {
			// Top-level x- keys only hold anchors.
			if !strings.HasPrefix(pair[0].Value, "x-") {
				settings.Content = append(settings.Content, pair...)
			}
		}
	}
	return settings, r.err
}

type resolver struct {
	faults
	// lines is the text that the library read.
	lines   []string
	anchors map[string]*yaml.Node
}

// resolve returns what source stands for, without anchors, comments or layout.
func (r *resolver) resolve(source *yaml.Node, path string) *yaml.Node {
	n := &yaml.Node{Kind: source.Kind, Line: source.Line, Value: reveal(source.Value, source.Style)}
	plain := source.Style&^yaml.TaggedStyle == 0
	switch {
	case source.Style&yaml.TaggedStyle != 0 && source.Tag != "!!str" && source.Tag != "!!merge", plain && strings.HasPrefix(n.Value, "!"):
		r.fail(n.Line, path, "YAML reads a leading ! as a tag; put the value in quotes")
	case n.Kind == yaml.MappingNode:
		n.Content = r.resolveMap(source, path)
	case n.Kind == yaml.SequenceNode:
		for _, item := range source.Content {
			n.Content = append(n.Content, r.resolve(item, path))
		}
	case !plain:
		n.Style = yaml.DoubleQuotedStyle
	case strings.Contains(n.Value, "\t"):
		r.fail(n.Line, path, "holds a tab outside quotes; use a space, or put the value in quotes")
	case strings.HasPrefix(n.Value, "*"):
		target := r.anchors[n.Value[1:]]
		if target == nil {
			r.fail(n.Line, path, "the alias has no anchor above it; define one with &, or quote a value that starts with *")
		}
		n = cmp.Or(target, n)
	default:
		n.Tag = n.ShortTag()
	}
	if source.Anchor != "" {
		// An anchor is known only after its value, so no node can contain itself.
		r.anchors[reveal(source.Anchor, 0)] = n
	}
	return n
}

func (r *resolver) resolveMap(source *yaml.Node, path string) (content []*yaml.Node) {
	var merged []*yaml.Node
	lines := make(map[string]int, len(source.Content)/2)
	for pair := range slices.Chunk(source.Content, 2) {
		if source.Style&yaml.FlowStyle != 0 && isBlank(pair[1]) {
			pair = r.splitAtColon(pair, path)
		}
		if pair[0].Tag == "!!merge" {
			merged = append(merged, r.resolveMerge(pair, path)...)
			continue
		}
		key := *r.resolve(pair[0], path)
		key.Line = pair[0].Line
		keyPath := joinKey(path, shownKey(key.Value))
		if key.Kind != yaml.ScalarNode {
			r.fail(key.Line, path, "a key is a map or a list; put it in quotes")
		} else if first, repeated := lines[key.Value]; repeated {
			r.fail(key.Line, keyPath, "already set on line %d; remove one of the two", first)
		}
		lines[key.Value] = key.Line
		content = append(content, &key, r.resolve(pair[1], keyPath))
	}
	for pair := range slices.Chunk(merged, 2) {
		if _, set := lines[pair[0].Value]; !set {
			lines[pair[0].Value] = pair[0].Line
			content = append(content, pair...)
		}
	}
	return content
}

var keyAndColon = regexp.MustCompile(`^("[^"]*"|'[^']*'|[^,}#]*)\s*:`)

// splitAtColon takes an entry between braces that the library found no value in.
// {timeout:5s} and {eu:} are split at the colon, and {eu} is refused.
func (r *resolver) splitAtColon(pair []*yaml.Node, path string) []*yaml.Node {
	key := pair[0]
	if name, rest, found := strings.Cut(key.Value, ":"); found && key.Style == 0 {
		if roots, err := documents(name + ": " + rest); err == nil && len(roots) == 1 && len(roots[0].Content) == 2 {
			pair = roots[0].Content
			pair[0].Line, pair[1].Line = key.Line, key.Line
			return pair
		}
	} else if keyAndColon.MatchString(string([]rune(r.lines[key.Line-1])[key.Column-1:])) {
		return pair
	}
	// What YAML took for a key is not shown: it may be the tail of a secret.
	r.fail(key.Line, path, "an entry has no value; write KEY: VALUE with a space after the colon, and quote a value that holds a comma or {{…}}")
	return pair
}

// resolveMerge returns the keys and values of the maps after a << key, strongest first.
func (r *resolver) resolveMerge(pair []*yaml.Node, path string) (content []*yaml.Node) {
	maps := []*yaml.Node{r.resolve(pair[1], path)}
	if maps[0].Kind == yaml.SequenceNode {
		maps = maps[0].Content
	}
	for _, m := range maps {
		if m.Kind != yaml.MappingNode {
			r.fail(pair[0].Line, joinKey(path, "<<"), "only maps can be merged; write <<: *name, with &name on a map")
			return nil
		}
		content = append(content, m.Content...)
	}
	return content
}
