package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/duebell/duebell/internal/contract"
)

func refusalOf(c *Config, value string) string {
	if _, r := c.Parser.ParseToSend(contract.Message{Value: []byte(value)}, 1, nil); r != nil {
		return r.Detail
	}
	return ""
}

func TestMappingErrors(t *testing.T) {
	for _, c := range []struct{ mapping, key, says string }{
		{`{type: value.kind}`, "mapping.id", "missing"},
		{`{id: key, notbefore: value.at}`, "mapping.notbefore", "nearest known one is not_before"},
		{`{id: key, type: overdue}`, "mapping.type", "put text in quotes"},
		{`{id: key, when: 'schema == "Order"'}`, "mapping.when", "set schema_registry"},
		{`{id: "value.a +"}`, "mapping.id", "column"},
		{`{id: key, payload: {a: value.a}}`, "mapping.payload", "in quotes"},
	} {
		_, err := Parse("duebell.yaml", []byte(oneDestination+"mapping: "+c.mapping))
		wantError(t, err, 4, c.key, c.says)
	}
}

func TestSchemaErrors(t *testing.T) {
	const listed = "{1: a.json}"
	for _, c := range []struct{ versions, schema, key, says string }{
		{"a.json", "{}", "schemas.due", "names no version"},
		{"{v1: a.json}", "{}", "schemas.due.v1", "not a schema_version"},
		{"{1: gone.json}", "{}", "schemas.due.1", "gone.json: no such file"},
		{`{1: "https://schemas.invalid/a.json"}`, "{}", "schemas.due.1", "files only"},
		{listed, `{"$ref": "https://schemas.invalid/b.json"}`, "schemas.due.1", "files only"},
		{listed, `{"$schema": "https://schemas.invalid/meta"}`, "schemas.due.1", "files only"},
		{listed, `{"$ref": "file://schemas.invalid/b.json"}`, "schemas.due.1", "files only"},
		{listed, `{"$ref": "b.json"}`, "schemas.due.1", "b.json: no such file"},
		{listed, "{\n\"type\": \"object\",\n}", "schemas.due.1", "a.json is not JSON at line 3"},
		{listed, `{"required": "a"}`, "schemas.due.1", "a.json#/required: got string, want array"},
	} {
		dir := t.TempDir()
		writeFile(t, dir, "a.json", c.schema)
		_, err := Load(writeFile(t, dir, "duebell.yaml", oneDestination+"schemas: {due: "+c.versions+"}"))
		wantError(t, err, 4, c.key, c.says)
	}
}

func TestReloadTakesSchemasAndKeepsTheMapping(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "50% #1")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	writeFile(t, dir, "a.json", "\uFEFF"+`{"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "b.json"}`)
	load := func(load func(string) (*Config, error), id string) *Config {
		c, err := load(writeFile(t, dir, "duebell.yaml", oneDestination+`schemas: {due: {1: a.json}}
mapping: {type: '"due"', id: `+id+`}`))
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	const value = `{"a": 1}`
	equal(t, "without the files", refusalOf(load(LoadWithoutSecrets, "value.a"), value), "")
	writeFile(t, dir, "b.json", `{}`)
	old := load(Load, "value.a")
	writeFile(t, dir, "b.json", `{"required": ["b"]}`)
	merged, ignored := old.Reloaded(load(Load, "value.gone"))
	equal(t, "ignored", ignored, []string{"mapping"})
	equal(t, "old", refusalOf(old, value), "")
	if got := refusalOf(merged, value); !strings.Contains(got, "b.json#/required") {
		t.Errorf("after the reload: %q", got)
	}
}
