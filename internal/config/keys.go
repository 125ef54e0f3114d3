package config

import (
	"reflect"

	"github.com/duebell/duebell/internal/destination"
)

// key is one setting of a section. docs/configuration.md lists the same keys
// and defaults, and a test holds the two together.
type key struct {
	name string
	// fallback is the default, as it would be written in the file. It is empty
	// if there is none, or if it depends on other settings.
	fallback string
}

var (
	topKeys = []key{
		{"kafka", ""},
		{"topic", "reminders"},
		{"name", ""},
		{"partitions", "12"},
		{"create_topics", "true"},
		{"start_from", "earliest"},
		{"success_topic", "false"},
		{"keep_original", "true"},
		{"strict", "false"},
		{"dry_run", "false"},
		{"state_dir", "./data"},
		{"standbys", "1"},
		{"listen", "127.0.0.1:8080"},
		{"advertise", ""},
		{"tls", ""},
		{"tokens", ""},
		{"router_listen", "127.0.0.1:8081"},
		{"concurrency", "256"},
		{"start_window", "2s"},
		{"rate", ""},
		{"burst", ""},
		{"retention", "30d"},
		{"on_duplicate", "ignore"},
		{"max_event_bytes", "256KiB"},
		{"uns", ""},
		{"schema_registry", ""},
		{"mapping", ""},
		{"schemas", ""},
		{"retry", ""},
		{"regions", ""},
		{"per_processor_headers", ""},
		{"destination_defaults", ""},
		{"destinations", ""},
		{"managed_destinations", ""},
	}
	managedKeys = []key{
		{"encryption_keys", ""},
		{"allow_private", "false"},
		{"disable_when", "status == 410"},
		{"disable_after", "5d"},
		{"notify", ""},
		{"inherit_headers", "Accept, Content-Type, User-Agent"},
	}
	kafkaKeys = []key{
		{"brokers", "localhost:9092"},
		{"group", ""},
		{"session_timeout", "10s"},
		{"compression", "gzip"},
		{"replication", ""},
		{"tls", ""},
		{"sasl", ""},
	}
	saslKeys      = append([]key{{"mechanism", ""}, {"username", ""}, {"password", ""}}, keysOf(reflect.TypeFor[destination.BrokerTokens](), "sasl")...)
	registryKeys  = keysOf(reflect.TypeFor[destination.Registry](), "schema_registry")
	clientTLSKeys = []key{{"ca", ""}, {"cert", ""}, {"key", ""}}
	serverTLSKeys = []key{{"cert", ""}, {"key", ""}, {"ca", ""}}
	tokenKeys     = []key{{"read", ""}, {"operate", ""}}
	unsKeys       = []key{{"contract", ""}}
	mappingKeys   = []key{
		{"when", ""},
		{"id", ""},
		{"key", ""},
		{"action", ""},
		{"type", ""},
		{"schema_version", ""},
		{"destination", ""},
		{"destinations", ""},
		{"region", ""},
		{"not_before", ""},
		{"business_deadline", ""},
		{"reason", ""},
		{"payload", "value"},
	}
	regionKeys = []key{{"rate", ""}, {"burst", ""}, {"timezone", ""}}

	destinationKeys = keysOf(reflect.TypeFor[destination.Spec](), "")
	// sharedRetryKeys are the part of retry that no destination can override.
	sharedRetryKeys = []key{{"tiers", "30s, 5m, 30m"}, {"router_grace", "1m"}}
	retryKeys       = append(keysOf(reflect.TypeFor[destination.Retry](), "retry"), sharedRetryKeys...)
)

// keysOf lists the keys of the part of a destination.Spec, or of another such struct, that is at path.
func keysOf(part reflect.Type, path string) (keys []key) {
	for field := range part.Fields() {
		if field.Anonymous {
			keys = append(keys, keysOf(field.Type, path)...)
			continue
		}
		name := field.Tag.Get("yaml")
		keys = append(keys, key{name, destination.Default(joinKey(path, name))})
	}
	return keys
}

// homes names the place of a key that is often written in another.
var homes = map[string][]key{
	"at the top level": topKeys, "under kafka": kafkaKeys, "under kafka.sasl": saslKeys,
	"under retry": retryKeys, "under a region": regionKeys, "under a destination": destinationKeys, "under managed_destinations": managedKeys,
	"under precheck": keysOf(reflect.TypeFor[destination.Precheck](), "precheck"), "under lookup": keysOf(reflect.TypeFor[destination.Lookup](), "lookup"),
}

func findKey(keys []key, name string) (key, bool) {
	for _, k := range keys {
		if k.name == name {
			return k, true
		}
	}
	return key{}, false
}
