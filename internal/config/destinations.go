package config

import (
	"cmp"
	"errors"
	"reflect"
	"regexp"
	"strings"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/setting"
)

func (c *Config) readDestinations(top section) {
	retry := top.section("retry", retryKeys)
	c.Tiers = readTiers(retry.get("tiers"))
	compiler := destination.NewCompiler(delivery.Policy{
		Tiers:         c.Tiers,
		RouterGrace:   setting.Duration(retry.get("router_grace"), 0),
		AnswerRepeats: setting.Choice(top.get("on_duplicate"), "ignore", "answer") == 1,
	})
	r := specReader{topRetry: retry, values: map[string]value{}}
	policy, err := compiler.Fallback(r.read(section{l: top.l}).Retry)
	r.report(retry, err)
	c.Policy = policy

	defaults := top.holdingSecrets().section("destination_defaults", destinationKeys)
	all := top.holdingSecrets().section("destinations", nil)
	entries := namedEntries(all)
	if len(entries) == 0 {
		all.fail("none is set; add one, such as destinations: {default: {url: \"https://example.com/hook\"}}")
	}
	byName := make(map[string]*destination.Destination, len(entries))
	for _, e := range entries {
		if top.l.err != nil {
			break
		}
		s := all.member(e, destinationKeys).over(defaults)
		d, err := compiler.Compile(e.key, r.read(s))
		r.report(s, err)
		if top.l.withoutSecrets {
			d.Endpoint = nil
		}
		byName[e.key] = d
	}
	c.Destinations = destination.NewCatalogue(byName, c.Policy)
}

// specReader makes a destination.Spec of a section: it merges the layers, replaces
// each ${…} and reads the files that tls names. The Spec's yaml tags are the keys.
type specReader struct {
	topRetry section
	// values has the last Spec's settings by their dotted keys, to place its fault.
	values map[string]value
}

func (r specReader) read(s section) (spec destination.Spec) {
	clear(r.values)
	r.readFields(s, "", reflect.ValueOf(&spec).Elem())
	return spec
}

func (r specReader) readFields(s section, path string, part reflect.Value) {
	for field, target := range part.Fields() {
		name := field.Tag.Get("yaml")
		key, v := joinKey(path, name), s.get(name)
		r.values[key] = v
		switch into := target.Addr().Interface().(type) {
		case *string, *destination.Scalar:
			target.SetString(readText(v, name))
		case *[]string:
			*into = readList(v)
		case *map[string]string:
			*into = r.readMap(s.section(name, nil), key)
		case *destination.Retry:
			r.readFields(r.retryOf(s), key, target)
		case **setting.TLS:
			*into = r.readTLS(s.section(name, clientTLSKeys))
		default:
			r.readPart(s, name, target)
		}
	}
}

// readPart reads a struct, or a pointer to one, which stays nil if it is left out.
func (r specReader) readPart(parent section, name string, target reflect.Value) {
	part := target
	if target.Kind() == reflect.Pointer {
		part = reflect.New(target.Type().Elem()).Elem()
	}
	s := parent.section(name, keysOf(part.Type(), name))
	r.readFields(s, name, part)
	if s.present() && target.Kind() == reflect.Pointer {
		target.Set(part.Addr())
	}
}

// standIns replace withheld settings that have no default and that others depend
// on, so that those are still checked. No endpoint is kept from such a load.
var standIns = map[string]string{"url": "https://withheld.invalid/", "body": "{id: id}", "rate": "none"}

func readText(v value, name string) string {
	if !v.Given() {
		return ""
	}
	text := v.filled()
	switch {
	case !v.withheld():
		return text
	case name == "ordered":
		return "" // its default, written out, would contradict on_exhausted: block
	}
	return cmp.Or(standIns[name], text)
}

func readList(v value) (texts []string) {
	for _, item := range v.items() {
		if text := item.filled(); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func (r specReader) readMap(s section, key string) map[string]string {
	if !s.present() {
		return nil
	}
	fold := strings.ToLower
	if key == "record" {
		fold = func(name string) string { return name }
	}
	texts := map[string]string{}
	s.members(fold, func(name string, v value) {
		r.values[joinKey(key, name)] = v
		if text, ok := v.Text(); ok {
			texts[name] = text
		}
	})
	return texts
}

func (r specReader) retryOf(s section) section {
	retry := s.section("retry", retryKeys)
	for _, shared := range sharedRetryKeys {
		if v := retry.get(shared.name); v.Given() {
			v.Fail("is shared by every destination; move it to the top-level retry")
		}
	}
	return retry.over(r.topRetry)
}

func (r specReader) readTLS(s section) *setting.TLS {
	if !s.present() {
		return nil
	}
	for _, k := range clientTLSKeys {
		r.values["tls."+k.name] = s.get(k.name)
	}
	return new(readPEMFiles(s))
}

var substitutedPlaceholder = regexp.MustCompile(`\{\{[^}]*\$\{`)

// report puts a fault in the last Spec, which was read from s, at its place in the file.
func (r specReader) report(s section, err error) {
	if err == nil {
		return
	}
	bad, ok := errors.AsType[*destination.Error](err)
	if !ok || r.values[bad.Key].l == nil {
		s.fail("%v", err)
		return
	}
	switch v := r.values[bad.Key]; {
	case v.withheld():
	case bad.OfValue:
		v.Refuse("%s", bad.Problem)
	case v.substituted() && (isExpression(bad.Key) || substitutedPlaceholder.MatchString(v.node.Value)):
		v.Fail(badSubstitutedExpression)
	default:
		v.Fail("%s", withFix(bad.Problem, "see docs/configuration.md"))
	}
}

func isExpression(key string) bool {
	return key == "body" || key == "error_code" || strings.HasPrefix(key, "record.") ||
		strings.HasSuffix(key, "_when") || strings.HasSuffix(key, "provider_message_id")
}
