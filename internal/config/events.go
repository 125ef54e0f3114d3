package config

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/destination"
)

// maxSchemaVersion is the highest that an event can name.
const maxSchemaVersion = 999_999_999

func (c *Config) readMapping(s section, hasRegistry bool) *contract.Mapping {
	if !s.present() {
		return nil
	}
	s.get("id").required(`build it from business identifiers, such as id: 'value.payment_id + ":" + value.kind'`)
	sources := map[string]string{}
	var all []string
	for _, k := range mappingKeys {
		source := s.get(k.name).filled()
		all = append(all, source)
		if source != "" {
			sources[k.name] = source
		}
	}
	if sources["destination"] != "" && sources["destinations"] != "" {
		s.get("destinations").warn("is set beside destination, so a record for which both give something is refused")
	}
	c.digests["mapping"] = digestOf(all...)
	mapping, bad := contract.NewMapping(sources, c.Strict)
	if bad == nil {
		if name := mapping.ReadsSchema(); name != "" && !hasRegistry {
			s.get(name).Fail("reads schema, which would always be nil; set schema_registry")
		}
		return mapping
	}
	if v := s.get(bad.Field); v.substituted() {
		v.Fail(badSubstitutedExpression)
	} else {
		v.Fail("%s", withFix(bad.Err.Error(), "see docs/topics.md"))
	}
	return nil
}

func (c *Config) readRegistry(s section) {
	if !s.present() {
		return
	}
	var spec destination.Registry
	r := readSpec(s, &spec)
	c.digests["schema_registry"] = digestOfSpec(spec)
	compiled, err := spec.Compile()
	r.report(s, err)
	for path := range s.l.withheld {
		if strings.HasPrefix(path, s.place.path+".") {
			return
		}
	}
	c.Registry = compiled
}

func readSchemas(all section) map[string]map[int]*contract.Schema {
	schemas := map[string]map[int]*contract.Schema{}
	for _, e := range namedEntries(all) {
		if e.value.Kind != yaml.MappingNode || len(e.value.Content) == 0 {
			all.get(e.key).Fail("names no version; give a file for each, such as {1: schemas/overdue.v1.json}")
			continue
		}
		if versions, complete := readVersions(all.member(e, nil)); complete {
			schemas[e.key] = versions
		}
	}
	return schemas
}

// readVersions is not complete if a file was withheld. The type is then left to
// the processors to check.
func readVersions(s section) (versions map[int]*contract.Schema, complete bool) {
	versions, complete = map[int]*contract.Schema{}, true
	for _, e := range entries(s.layers[0].node) {
		v := s.get(e.key)
		version, err := strconv.Atoi(e.key)
		if err != nil || version < 1 || version > maxSchemaVersion || e.key != strconv.Itoa(version) {
			s.l.fail(e.line, joinKey(s.place.path, shownKey(e.key)), "is not a schema_version; write a whole number from 1, as in {1: FILE}")
		}
		versions[version] = readSchema(v)
		complete = complete && versions[version] != nil
	}
	return versions, complete
}

func readSchema(v value) *contract.Schema {
	file := v.required("give the path of a JSON Schema file")
	if v.l.err != nil || v.withheld() {
		return nil
	}
	if strings.Contains(file, "://") || strings.HasPrefix(file, "{") {
		v.Fail("is not a path; schemas are read from files only, so save it beside the configuration")
		return nil
	}
	root := (&url.URL{Scheme: "file", Path: v.l.abs(file)}).String()
	schema, err := contract.CompileSchema(root, func(address string) (string, error) {
		u, err := url.Parse(address)
		if err != nil || u.Scheme != "file" || u.Host != "" {
			return "", fmt.Errorf("refers to %s, but schemas are read from files only; use a relative path, in a schema whose $id is not a URL", shorten(address))
		}
		return v.l.read(u.Path, u.Path)
	})
	_, unreadable := errors.AsType[*unavailableError](err)
	switch {
	case err == nil, v.withholds(err):
	case v.substituted() && unreadable:
		v.Fail("cannot read %s, or a file that it refers to; check the path and its permissions", v.shown())
	case v.substituted():
		v.Refuse("is not a valid JSON Schema; write its path out to see the cause")
	default:
		v.Fail("%v", err)
	}
	return schema
}
