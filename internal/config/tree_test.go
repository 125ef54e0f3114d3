package config

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestFormsThatTheLibraryAloneMisreads(t *testing.T) {
	type m = map[string]any
	for text, want := range map[string]any{
		"a: {url: https://x/y?b=c&d.e=f}": m{"url": "https://x/y?b=c&d.e=f"},
		"a: {at: value?.at ?? nil}":       m{"at": "value?.at ?? nil"},
		"a: {listen: :8080}":              m{"listen": ":8080"},
		"a: {eu:, us: , 'x,y': }":         m{"eu": nil, "us": nil, "x,y": nil},
		`a: {t:5s, url:"http://x"}`:       m{"t": "5s", "url": "http://x"},
		`a: "\/ \\/ \ud83d\ude00"`:        `/ \/ 😀`,
		`a: '\/ \ud83d\ude00'`:            `\/ \ud83d\ude00`,
		"a: b * !c != Zq2a_":              "b * !c != Zq2a_",
		"a: %b %c":                        "%b %c",
		"a:\n  b: ,c\n  d: ]e\n  f: }$g":  m{"b": ",c", "d": "]e", "f": "}$g"},
		"a: {\n  b: ,\n  c: }":            m{"b": nil, "c": nil},
		"a: |\n  \tb\n  c":                "\tb\nc",
		"a: |\n  -\tb\n  \t# c":           "-\tb\n\t# c",
		"x-b: &sms:eu+1 b\na: *sms:eu+1":  "b",
		"\t{\"a\": \"b\"}":                "b",
		"? a\n: !!str b":                  "b",
		"x-b: &sms.é b\na: *sms.é":        "b",
		"# \x1b\u0085c\na: b\u2028c":      "b\u2028c",
		"# c\n%YAML 1.2\n---\na: b":       "b",
		"a:\n \t\n  \t# c\n-\tb":          []any{"b"},
	} {
		root, err := ReadYAML("f", text)
		var got m
		if err == nil {
			err = root.Decode(&got)
		}
		if err != nil {
			t.Errorf("%q: %v", text, err)
		}
		equal(t, text, got, m{"a": want})
	}
}

func TestSyntaxErrorsNameTheLineThatWasMistyped(t *testing.T) {
	for text, want := range map[string][2]string{
		"a:\n  url https://x\n\n  # c\n  rate: 5/s": {"f:2:", "space after a key's colon"},
		"a:\n  b:[c]\n  d: e":                       {"f:2:", "space after a key's colon"},
		"a:\n  b\n    c: d":                         {"f:2:", "space after a key's colon"},
		"a:\n  b: c\n  d: e: f":                     {"f:3:", "quote a value"},
		"a: b\nc: \"POST\n":                         {"f:2:", "close the quote"},
		"a: b\nc: {{ .Values.rate }}":               {"f:2:", "{{…}}"},
	} {
		if _, err := ReadYAML("f", text); err == nil || !strings.HasPrefix(err.Error(), want[0]) || !strings.Contains(err.Error(), want[1]) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func FuzzReadYAML(f *testing.F) {
	f.Add("x-a: &a {b:c, d: , \"e\": [f?, *a]}\n? g\n: >\n h\n<<: *a\n")
	f.Fuzz(func(t *testing.T, text string) {
		if root, err := ReadYAML("f", text); err == nil && root.Kind != yaml.MappingNode {
			t.Errorf("got %+v", root)
		}
	})
}
