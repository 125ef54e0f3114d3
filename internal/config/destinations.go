package config

import (
	"cmp"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/setting"
)

func (c *Config) readDestinations(top section, zones map[string]*time.Location) {
	retry := top.section("retry", retryKeys)
	c.Tiers = readTiers(retry.get("tiers"))
	compiler := destination.NewCompiler(destination.Options{Strict: c.Strict, Zones: zones, Shared: delivery.Policy{
		Tiers:         c.Tiers,
		RouterGrace:   setting.Duration(retry.get("router_grace"), 0),
		AnswerRepeats: setting.Choice(top.get("on_duplicate"), "ignore", "answer") == 1,
	}})
	r := specReader{topRetry: retry, values: map[string]value{}}
	policy, err := compiler.Fallback(r.read(section{l: top.l}).Retry)
	r.report(retry, err)
	c.Policy = policy

	defaults := top.holdingSecrets().section("destination_defaults", destinationKeys)
	all := top.holdingSecrets().section("destinations", nil)
	entries := namedEntries(all)
	managed := top.section("managed_destinations", managedKeys)
	if len(entries) == 0 && !managed.present() {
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
		for _, w := range d.Warnings {
			r.values[w.Key].warn(w.Problem)
		}
		if top.l.withoutSecrets {
			d.Endpoint = nil
		}
		byName[e.key] = d
	}
	c.Destinations = destination.NewCatalogue(byName, c.Policy)
	if managed.present() && top.l.err == nil {
		c.readManaged(managed, defaults, compiler, r)
	}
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

// readSpec fills another struct in the same way, and returns what places its fault.
func readSpec(s section, spec any) specReader {
	r := specReader{values: map[string]value{}}
	r.readFields(s, "", reflect.ValueOf(spec).Elem())
	return r
}

func (r specReader) readFields(s section, path string, part reflect.Value) {
	for field, target := range part.Fields() {
		if field.Anonymous {
			r.readFields(s, path, target)
			continue
		}
		name := field.Tag.Get("yaml")
		key, v := joinKey(path, name), s.get(name)
		r.values[key] = v
		switch into := target.Addr().Interface().(type) {
		case *string, *destination.Scalar:
			target.SetString(readText(v, name))
			warnOfPasting(v, key)
		case *destination.Path:
			if path := readText(v, name); path != "" {
				target.SetString(v.l.abs(path))
			}
		case *destination.FileText:
			target.SetString(readJSONFile(v))
		case *[]string:
			*into = readList[string](v, name)
		case *[]destination.Scalar:
			*into = readList[destination.Scalar](v, name)
		case *map[string]string:
			*into = r.readMap(s.section(name, nil), key, strings.HasSuffix(name, "headers"))
		case *destination.Retry:
			r.readFields(r.retryOf(s), key, target)
		case **setting.TLS:
			*into = r.readTLS(s.section(name, clientTLSKeys))
		default:
			r.readPart(s, key, name, target)
		}
	}
}

// readPart reads a struct, or a pointer to one, which stays nil if it is left out.
func (r specReader) readPart(parent section, key, name string, target reflect.Value) {
	part := target
	if target.Kind() == reflect.Pointer {
		part = reflect.New(target.Type().Elem()).Elem()
	}
	s := parent.section(name, keysOf(part.Type(), key))
	if name == "auth" {
		s = s.nearestChoice()
	}
	if !s.present() && target.Kind() == reflect.Pointer {
		return
	}
	r.readFields(s, key, part)
	if target.Kind() == reflect.Pointer {
		target.Set(part.Addr())
	}
}

// standIns replace withheld settings that have no default and that others depend
// on, so that those are still checked. No endpoint is kept from such a load.
var standIns = map[string]string{
	"url": "https://withheld.invalid/", "body": "{id: id}", "rate": "none", "days": "mon",
	"token_url": "https://withheld.invalid/", "client_id": "withheld", "username": "withheld", "region": "withheld", "bearer_file": "withheld",
}

func readText(v value, name string) string {
	if !v.Given() {
		return ""
	}
	if name == "password" { // some APIs take a key as the name, and none
		text, _ := v.Text()
		return text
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

func readList[T ~string](v value, name string) (texts []T) {
	if name == "days" && len(v.items()) == 0 {
		v.Fail("is empty, so the window would never open; list the days, or leave it out for all")
	}
	for _, item := range v.items() {
		if text := readText(item, name); text != "" {
			texts = append(texts, T(text))
		}
	}
	return texts
}

// readJSONFile takes a file's path, or the JSON itself.
func readJSONFile(v value) string {
	text := readText(v, "")
	if text == "" || strings.HasPrefix(strings.TrimSpace(text), "{") {
		return text
	}
	contents, _ := v.keyFile(text)
	return contents
}

func (r specReader) readMap(s section, key string, anyCase bool) map[string]string {
	if !s.present() {
		return nil
	}
	fold := strings.ToLower
	if !anyCase {
		fold = func(name string) string { return name }
	}
	texts := map[string]string{}
	s.members(fold, func(name string, v value) {
		r.values[joinKey(key, name)] = v
		if text, ok := v.Text(); ok {
			texts[name] = text
			warnOfPasting(v, joinKey(key, name))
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
	key = strings.TrimPrefix(strings.TrimPrefix(key, "precheck."), "lookup.")
	return slices.Contains([]string{"body", "error_code", "retry_after", "provider_message_id"}, key) ||
		strings.HasPrefix(key, "record.") || strings.HasPrefix(key, "event_headers.") || strings.HasSuffix(key, "_when")
}
