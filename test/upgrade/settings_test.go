//go:build upgrade

package upgrade

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/test/broker"
)

// Settings are loaded here rather than by a program, which would go on to connect
// to the addresses in them.

var (
	settingRow     = regexp.MustCompile("(?m)^\\| `([a-z0-9_.]+)` \\|([^|]*)\\|")
	literalDefault = regexp.MustCompile("^`([^`]*)`$")
	yamlBlock      = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	variable       = regexp.MustCompile(`\$\{([A-Z_]+)\}`)
	secretFile     = regexp.MustCompile(`\$\{file:/[^}]*/`)
)

// documentedSettings returns each key of a docs/configuration.md with its default.
// One that is prose, such as "none", is empty.
func documentedSettings(t *testing.T, page string) map[string]string {
	prefixes := map[string]string{"Regions": "regions.eu.", "Destinations": "destinations.sms."}
	settings := map[string]string{}
	for part := range strings.SplitSeq(page, "\n## ") {
		heading, _, _ := strings.Cut(part, "\n")
		for _, row := range settingRow.FindAllStringSubmatch(part, -1) {
			key := prefixes[heading] + row[1]
			settings[key] = ""
			literal := literalDefault.FindStringSubmatch(strings.TrimSpace(row[2]))
			if literal != nil {
				settings[key] = literal[1]
			}
		}
	}
	if len(settings) == 0 {
		t.Fatal("docs/configuration.md has no table of settings")
	}
	return settings
}

// samples has a value for each released key that has no default to try, or whose
// default does not go with the other keys.
const samples = `
kafka:
  group: duebell
  tls: {ca: ca.pem, cert: cert.pem, key: key.pem}
  sasl: {mechanism: PLAIN, username: duebell, password: secret}
name: billing
uns: {contract: _reminder_v1}
schemas: {overdue: {1: overdue.json}}
mapping:
  {id: value.id, key: key, action: value.action, type: value.type, schema_version: value.version, destination: value.to,
   region: value.region, not_before: value.at, business_deadline: value.by, reason: value.why}
rate: 100/s
burst: 10
advertise: https://127.0.0.1:8080
tls: {ca: ca.pem, cert: cert.pem, key: key.pem}
tokens: {read: one, operate: other}
regions:
  eu: {rate: 50/s, burst: 5, timezone: Europe/Berlin}
destination_defaults: {timeout: 5s}
destinations:
  sms:
    url: https://sms.example.com/{{id}}
    headers: {X-Source: duebell}
    tls: {ca: ca.pem, cert: cert.pem, key: key.pem}
    body: payload
    signing_secrets: [whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE=]
    rate: 10/s
    burst: 1
    concurrency: 4
    success_when: status == 200
    reject_when: status == 400
    retry_when: status == 500
    unknown_when: status == 504
    provider_message_id: body.sid
    record: {cost: body.price}
    retry: {max_attempts: 8}
    on_unknown: lookup
    precheck: {url: "https://sms.example.com/consent", headers: {X-Source: duebell}, suppress_when: status == 204}
    lookup:
      url: https://sms.example.com/{{id}}
      headers: {X-Source: duebell}
      delivered_when: status == 200
      not_sent_when: status == 404
      provider_message_id: body.sid
`

func TestReleasedSettingsAreKept(t *testing.T) {
	eachRelease(t, func(t *testing.T, r released) {
		// A test in internal/config holds today's page to today's defaults.
		today := documentedSettings(t, readFile(t, root+"/docs/configuration.md"))
		file := decodeYAML(t, samples).(map[string]any)
		for key, fallback := range documentedSettings(t, r.file(t, "docs/configuration.md")) {
			if fallback != "" && today[key] != fallback {
				t.Errorf("%s defaulted to %s in %s, and now to %q", key, fallback, r.name, today[key])
			}
			section, name := sectionOf(file, key)
			switch {
			case section[name] != nil:
			case fallback == "":
				t.Errorf("%s has no default to try; give it a value in samples", key)
			default:
				section[name] = decodeYAML(t, fallback)
			}
		}

		certs := broker.Secure(t, broker.TLS).Certificates
		dir := folderOf(t, map[string]string{"ca.pem": certs.Authority.Cert, "cert.pem": certs.Server.Cert, "key.pem": certs.Server.Key, "overdue.json": "{}"})
		text, err := yaml.Marshal(file)
		if err == nil {
			_, err = config.Parse(filepath.Join(dir, "every-key.yaml"), text)
		}
		if err != nil {
			t.Errorf("a file with every setting of %s is refused: %v", r.name, err)
		}
	})
}

// sectionOf returns the map that holds a dotted key, which it makes if need be.
func sectionOf(file map[string]any, key string) (section map[string]any, name string) {
	first, rest, nested := strings.Cut(key, ".")
	if !nested {
		return file, key
	}
	if file[first] == nil {
		file[first] = map[string]any{}
	}
	return sectionOf(file[first].(map[string]any), rest)
}

func decodeYAML(t testing.TB, text string) (value any) {
	t.Helper()
	err := yaml.Unmarshal([]byte(text), &value)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func folderOf(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// This test sets variables, so it is not parallel.
func TestReleasedSettingsFilesLoad(t *testing.T) {
	secrets := folderOf(t, map[string]string{"read-token": "one", "operate-token": "other", "sms-token": "sms"})
	for _, r := range releases {
		for path, text := range settingsFiles(t, r.get(t)) {
			for _, name := range variable.FindAllStringSubmatch(text, -1) {
				t.Setenv(name[1], sampleVariable(name[1]))
			}
			_, err := config.Parse(path, []byte(secretFile.ReplaceAllLiteralString(text, "${file:"+secrets+"/")))
			if err != nil {
				t.Errorf("a file of %s is refused: %v", r.name, err)
			}
		}
	}
}

// settingsFiles returns the settings that a release shipped, by path.
func settingsFiles(t *testing.T, r released) map[string]string {
	examples, err := filepath.Glob(r.path("examples/*/*.yaml"))
	if err != nil || len(examples) == 0 {
		t.Fatalf("%s has no examples: %v", r.name, err)
	}
	files := map[string]string{}
	for _, path := range append(examples, r.path("redpanda/duebell.yaml")) {
		files[path] = readFile(t, path)
	}
	configMap, _, _ := strings.Cut(r.file(t, "deploy/kubernetes.yaml"), "\n---\n")
	files[r.path("deploy/kubernetes.yaml")] = at(decodeYAML(t, configMap), "data", "duebell.yaml").(string)
	for i, block := range yamlBlock.FindAllStringSubmatch(r.file(t, "docs/configuration.md"), -1) {
		files[r.path(fmt.Sprint("docs/configuration.md#", i+1))] = block[1]
	}
	return files
}

func sampleVariable(name string) string {
	switch name[strings.LastIndexByte(name, '_')+1:] {
	case "URL":
		return "https://receiver.example.com"
	case "BROKERS", "IP":
		return "127.0.0.1"
	case "SECRET":
		return "whsec_" + base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%32s", name))
	}
	return name
}
