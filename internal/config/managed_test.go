package config

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/destination"
)

func keyOf(letter string) string {
	return base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
}

func managedWith(more string) string {
	return fmt.Sprintf("managed_destinations: {encryption_keys: [%s], %s}\n", keyOf("a"), more)
}

func addManaged(c *Config, name string, tuning destination.Tuning) {
	m := &destination.Managed{Name: name}
	c.EncryptionKeys.Seal(m, destination.Settings{URL: "https://example.com/", Tuning: tuning})
	c.Destinations.Table.Put(m)
}

func TestSlipsInManagedDestinations(t *testing.T) {
	t.Setenv("TOKEN", "hunter2")
	for text, want := range map[string][2]string{
		"managed_destinations: {notify: sms}":                                            {"managed_destinations.encryption_keys", "openssl rand"},
		"managed_destinations: {encryption_keys: []}":                                    {"managed_destinations.encryption_keys", "missing"},
		"managed_destinations: {encryption_keys: [" + keyOf("a") + ", hunter2]}":         {"managed_destinations.encryption_keys", "key 2 is not 32 bytes"},
		managedWith("allow_private: [10.0.0.0/33]"):                                      {"managed_destinations.allow_private", "nor a range"},
		managedWith("notify: smss"):                                                      {"managed_destinations.notify", "such as sms"},
		managedWith("disable_when: stauts == 410"):                                       {"managed_destinations.disable_when", "stauts"},
		managedWith("disable_after: 5"):                                                  {"managed_destinations.disable_after", "duration"},
		"destination_defaults: {body: '{t: \"${TOKEN}\"}'}\n" + managedWith(""):          {"destination_defaults.body", "every managed destination"},
		"destination_defaults: {event_headers: {A: '\"${TOKEN}\"'}}\n" + managedWith(""): {"destination_defaults.event_headers.A", "every managed destination"},
	} {
		_, err := Parse("duebell.yaml", []byte(oneDestination+text))
		wantError(t, err, 4, want[0], want[1])
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAManagedDestinationIsNobodysDefaultAndOutlivesAReload(t *testing.T) {
	route := func(c *Config, event string) string {
		e, refusal := c.Parser.ParseToSend(contract.Message{Value: []byte(event)}, 1, nil)
		if refusal != nil {
			return fmt.Sprint("refused ", refusal.UnknownDestination)
		}
		return e.Destination
	}
	alone, beside := mustParse(t, managedWith("")), mustParse(t, oneDestination+managedWith(""))
	for _, c := range []*Config{alone, beside} {
		addManaged(c, "Default", destination.Tuning{Timeout: "3s"})
		assert.Equal(t, "Default", route(c, `{"id": "a", "destination": "default"}`))
		assert.Equal(t, "refused true", route(c, `{"id": "a", "destinations": ["default", "acme"]}`))
	}
	assert.Equal(t, [2]string{"refused false", "sms"}, [2]string{route(alone, `{"id": "a"}`), route(beside, `{"id": "a"}`)})

	next := mustParse(t, "destination_defaults: {rate: 2/s}\nretry: {tiers: [1s]}\n"+managedWith("disable_after: 1h"))
	merged, ignored := alone.Reloaded(next)
	require.Equal(t, []string{"retry.tiers"}, ignored)
	d := merged.Destinations.Get("Default")
	assert.Equal(t, []any{2.0, 3 * time.Second, alone.Tiers, time.Hour}, []any{d.Limits.Rate.PerSecond, d.Policy.Timeout, d.Policy.Tiers, merged.Destinations.Template.DisableAfter})
	addManaged(merged, "acme", destination.Tuning{})
	assert.Equal(t, "acme", route(merged, `{"id": "a", "destination": "ACME"}`))

	without, _ := alone.Reloaded(mustParse(t, oneDestination))
	assert.NotNil(t, without.Destinations.Get("acme"), "it takes a restart to turn them off")
}

func TestKeysMayDifferWhileOneIsReplaced(t *testing.T) {
	one, two := mustParse(t, managedWith("")), mustParse(t, strings.Replace(managedWith(""), "]", ", "+keyOf("b")+"]", 1))
	assert.Equal(t, one.SharedDigest(), two.SharedDigest())
	assert.NotEqual(t, one.SharedDigest(), mustParse(t, managedWith("allow_private: true")).SharedDigest())
}
