package config

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// All of a deployment's processors must agree on these. The first are those that a reload changes.
var (
	reloadedKeys = []string{"rate", "burst", "regions", "schemas", "retry", "destination_defaults", "destinations", "managed_destinations"}
	sharedKeys   = append(slices.Clip(reloadedKeys),
		"topic", "name", "success_topic", "keep_original", "strict", "dry_run", "start_window", "retention", "on_duplicate", "max_event_bytes", "uns", "mapping", "schema_registry")
)

// namedDestinations is how many destinations may each have a digest of their own.
const namedDestinations = 100

// HeadersPart is that of all requests' headers. Of the shared settings they are the likeliest to differ on purpose.
const HeadersPart = "headers"

// readShared digests the shared settings as they are after each ${…}, whatever the file's layout.
func (c *Config) readShared(top section) {
	d := describer{l: top.l, own: map[string]bool{}}
	top.get("per_processor_headers").eachWord(func(_ value, name string) { d.own[strings.ToLower(name)] = true })
	c.SharedParts = map[string]string{
		"retry.tiers": c.sum(func(h io.Writer) { fmt.Fprint(h, c.Tiers) }), "retry.router_grace": c.sum(func(h io.Writer) { fmt.Fprint(h, c.Policy.RouterGrace) }),
	}
	c.SharedParts[HeadersPart] = c.sum(func(headers io.Writer) {
		for _, name := range sharedKeys {
			v := top.get(name)
			node := cmp.Or(v.node, &yaml.Node{Kind: yaml.ScalarNode, Value: v.fallback})
			c.SharedParts[name] = c.sum(func(h io.Writer) { d.describe(h, headers, name, node) })
			if name == "destinations" && c.Destinations.Len() <= namedDestinations {
				for _, e := range entries(node) {
					c.SharedParts[name+"."+e.key] = c.sum(func(h io.Writer) { d.describe(h, io.Discard, name+"."+e.key, e.value) })
				}
			}
		}
	})
}

type describer struct {
	l *loader
	// own has the names of the headers that each processor may set as it likes.
	own map[string]bool
}

// describe writes the value at a path, and its headers apart. It leaves out proxies and the paths of certificates,
// which may be each processor's own, and encryption keys, which differ while one is being replaced.
func (d describer) describe(h, headers io.Writer, path string, n *yaml.Node) {
	switch n.Kind {
	case yaml.MappingNode:
		named := path == "destinations" || path == "regions" || path == "schemas"
		for _, e := range slices.SortedFunc(slices.Values(entries(n)), func(a, b entry) int { return strings.Compare(a.key, b.key) }) {
			to := h
			switch {
			case named:
			case e.key == "tls", e.key == "proxy", e.key == "encryption_keys", path == "retry" && (e.key == "tiers" || e.key == "router_grace"), h == headers && d.own[strings.ToLower(e.key)]:
				continue
			case e.key == "headers":
				to = headers
			}
			fmt.Fprintf(to, "%q{", path+"."+e.key)
			d.describe(to, headers, path+"."+e.key, e.value)
			fmt.Fprint(to, "}")
		}
	case yaml.SequenceNode:
		for _, item := range n.Content {
			d.describe(h, headers, path, item)
		}
	default:
		text, _ := d.l.substitute(n.Value) // the load has met any error
		if strings.HasPrefix(path, "schemas.") {
			text, _ = d.l.read(text, text)
		}
		if text != "" {
			fmt.Fprintf(h, "%q", text)
		}
	}
}

// sum is keyed, so that one who may only read cannot try guesses at a secret against it.
func (c *Config) sum(write func(io.Writer)) string {
	h := hmac.New(sha256.New, []byte(c.Tokens.Operate))
	write(h)
	return fmt.Sprintf("%x", h.Sum(nil)[:6])
}

// SharedDigest stands for all of SharedParts.
func (c *Config) SharedDigest() string {
	return c.sum(func(h io.Writer) {
		for _, name := range slices.Sorted(maps.Keys(c.SharedParts)) {
			fmt.Fprintf(h, "%q %s ", name, c.SharedParts[name])
		}
	})
}

// reloadedParts returns the digests of c's settings after a reload of next.
func (c *Config) reloadedParts(next *Config) map[string]string {
	reloads := func(name, _ string) bool {
		return slices.Contains(reloadedKeys, name) || name == HeadersPart || strings.HasPrefix(name, "destinations.")
	}
	parts := maps.Clone(c.SharedParts)
	maps.DeleteFunc(parts, reloads)
	for name, sum := range next.SharedParts {
		if reloads(name, sum) {
			parts[name] = sum
		}
	}
	return parts
}
