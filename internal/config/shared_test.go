package config

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestTheDigestFollowsWhatProcessorsMustShare(t *testing.T) {
	t.Setenv("PROVIDER", "https://example.com")
	t.Setenv("STAGING", "https://staging.example.com")
	const base = "destinations: {sms: {url: 'https://example.com', rate: 9/s, headers: {Key: k, Pod: a}}}\nper_processor_headers: [pod]\n"
	first := mustParse(t, base)
	for text, want := range map[string]string{
		"# the same\nper_processor_headers: [pod]\nretention: 30d\ndestinations:\n  sms:\n    headers: {Pod: b, Key: k}\n    rate: \"9/s\"\n    url: ${PROVIDER}\n": "",
		base + "state_dir: other\nlisten: localhost:1\nconcurrency: 3\nkafka: {brokers: other}":                                                                     "",
		strings.Replace(base, "'https://example.com'", "'${STAGING}'", 1):                                                                                           "destinations destinations.sms",
		strings.Replace(base, "Key: k", "Key: sandbox", 1):                                                                                                          "headers",
		base + "rate: 5/s\nretention: 1d\nretry: {tiers: [1s]}":                                                                                                     "rate retention retry.tiers",
	} {
		other := mustParse(t, text)
		parts := maps.Clone(other.SharedParts)
		maps.DeleteFunc(parts, func(name, sum string) bool { return first.SharedParts[name] == sum })
		if got := strings.Join(slices.Sorted(maps.Keys(parts)), " "); got != want || (first.SharedDigest() == other.SharedDigest()) != (want == "") {
			t.Errorf("%s\ndiffers in %q, want %q", text, got, want)
		}
	}
}

func TestAReloadChangesTheDigestOnlyByWhatItTakes(t *testing.T) {
	merged, _ := mustParse(t, oneDestination).Reloaded(mustParse(t, oneDestination+"rate: 5/s\nretention: 1d\nretry: {tiers: [1s]}"))
	equal(t, "digest", merged.SharedDigest(), mustParse(t, oneDestination+"rate: 5/s").SharedDigest())
}
