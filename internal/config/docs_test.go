package config

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/duebell/duebell/internal/destination"
)

func readReference(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// A default in backticks alone is the code's fallback. Prose stands for none, or
// for one that depends on other settings.
var (
	referenceRow   = regexp.MustCompile("(?m)^\\| `([a-z0-9_.]+)` \\|([^|]*)\\|")
	literalDefault = regexp.MustCompile("^`\\[?([^`]*?)\\]?`$")
)

func TestReferenceMatchesTheCode(t *testing.T) {
	nested := map[string][]key{
		"kafka": kafkaKeys, "kafka.tls": clientTLSKeys, "kafka.sasl": saslKeys, "tls": serverTLSKeys, "tokens": tokenKeys,
		"schema_registry": registryKeys, "uns": unsKeys, "managed_destinations": managedKeys, "mapping": mappingKeys, "retry": retryKeys, "regions": regionKeys, "destinations": destinationKeys,
		"destinations.tls":                clientTLSKeys,
		"destinations.breaker":            keysOf(reflect.TypeFor[destination.Breaker](), "breaker"),
		"destinations.idempotency_header": keysOf(reflect.TypeFor[destination.IdempotencyHeader](), "idempotency_header"),
		"destinations.window":             keysOf(reflect.TypeFor[destination.Window](), "window"),
		"destinations.auth":               keysOf(reflect.TypeFor[destination.Auth](), "auth"),
		"destinations.auth.oauth2":        keysOf(reflect.TypeFor[destination.OAuth2](), "auth.oauth2"),
		"destinations.auth.google":        keysOf(reflect.TypeFor[destination.Google](), "auth.google"),
		"destinations.auth.aws":           keysOf(reflect.TypeFor[destination.AWS](), "auth.aws"),
		"destinations.auth.basic":         keysOf(reflect.TypeFor[destination.Basic](), "auth.basic"),
		"destinations.precheck":           keysOf(reflect.TypeFor[destination.Precheck](), "precheck"),
		"destinations.lookup":             keysOf(reflect.TypeFor[destination.Lookup](), "lookup"),
	}
	inCode := map[string]string{}
	var walk func(path string, keys []key)
	walk = func(path string, keys []key) {
		for _, k := range keys {
			if children, ok := nested[joinKey(path, k.name)]; ok {
				walk(joinKey(path, k.name), children)
			} else {
				inCode[joinKey(path, k.name)] = k.fallback
			}
		}
	}
	walk("", topKeys)

	prefixes := map[string]string{"Regions": "regions", "Destinations": "destinations"}
	for part := range strings.SplitSeq(readReference(t), "\n## ") {
		heading, _, _ := strings.Cut(part, "\n")
		for _, row := range referenceRow.FindAllStringSubmatch(part, -1) {
			path, documented := joinKey(prefixes[heading], row[1]), ""
			if literal := literalDefault.FindStringSubmatch(strings.TrimSpace(row[2])); literal != nil {
				documented = literal[1]
			}
			if fallback, known := inCode[path]; !known {
				t.Errorf("%s is documented twice, or is not a key", path)
			} else if fallback != documented {
				t.Errorf("%s defaults to %q, but the reference says %q", path, fallback, documented)
			}
			delete(inCode, path)
		}
	}
	for path := range inCode {
		t.Errorf("%s is not in the reference", path)
	}
}

func TestReferenceExamplesLoad(t *testing.T) {
	setExampleSecrets(t)
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readReference(t), -1)
	if len(examples) == 0 {
		t.Error("the reference has no example")
	}
	for _, example := range examples {
		mustParse(t, example[1])
	}
}
