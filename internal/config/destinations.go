package config

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/sender"
)

func (c *Config) readDestinations(top, retry section) {
	defaults := top.holdingSecrets().section("destination_defaults", destinationKeys)
	all := top.holdingSecrets().section("destinations", nil)
	entries := namedEntries(all)
	if len(entries) == 0 {
		all.fail("none is set; add one, such as destinations: {default: {url: \"https://example.com/hook\"}}")
	}
	byName := make(map[string]*destination.Destination, len(entries))
	c.Destinations = destination.NewCatalogue(byName, c.Policy)
	for _, e := range entries {
		if top.l.err != nil {
			return
		}
		s := all.member(e, destinationKeys).over(defaults)
		d := &destination.Destination{Policy: readDestinationPolicy(s, retry, c.Policy)}
		d.Limits = readLimits(s, d.Policy)
		d.Endpoint = newEndpoint(s, readSettings(e.key, s, d.Policy.Timeout))
		byName[e.key] = d
	}
}

func readSettings(name string, s section, timeout time.Duration) sender.Settings {
	idempotency := s.section("idempotency_header", idempotencyKeys)
	encodings := []string{"json", "form"}
	settings := sender.Settings{
		Name:    name,
		URL:     readURL(s.get("url")),
		Method:  s.get("method").filled(),
		Headers: readHeaders(s),
		Timeout: timeout,
		TLS:     readDestinationTLS(s.section("tls", clientTLSKeys)),

		Body:     readOrStandIn(s.get("body"), "{id: id}"),
		Encoding: encodings[s.get("encoding").choice(encodings...)],

		SuccessWhen:       s.get("success_when").filled(),
		RejectWhen:        s.get("reject_when").filled(),
		RetryWhen:         s.get("retry_when").filled(),
		UnknownWhen:       s.get("unknown_when").filled(),
		ProviderMessageID: s.get("provider_message_id").filled(),
		Record:            s.section("record", nil).texts(func(name string) string { return name }),

		IdempotencyHeader: idempotency.get("name").filled(),
		IdempotencyQuoted: idempotency.get("quoted").boolean(),
		Precheck:          readPrecheck(s.section("precheck", precheckKeys)),
		Lookup:            readLookup(s.section("lookup", lookupKeys)),
	}
	if keep := s.get("keep_response"); keep.given() || settings.Precheck == nil {
		settings.KeepResponse = keep.boolean()
	}
	for _, item := range s.get("signing_secrets").items() {
		if secret := item.filled(); secret != "" {
			settings.SigningSecrets = append(settings.SigningSecrets, secret)
		}
	}
	return settings
}

func readPrecheck(s section) *sender.PrecheckSettings {
	if !s.present() {
		return nil
	}
	return &sender.PrecheckSettings{
		URL:          readURL(s.get("url")),
		Method:       s.get("method").filled(),
		Headers:      readHeaders(s),
		Timeout:      s.get("timeout").duration(time.Millisecond),
		SuppressWhen: s.get("suppress_when").filled(),
	}
}

func readLookup(s section) *sender.LookupSettings {
	if !s.present() {
		return nil
	}
	return &sender.LookupSettings{
		URL:               readURL(s.get("url")),
		Method:            s.get("method").filled(),
		Headers:           readHeaders(s),
		Timeout:           s.get("timeout").duration(time.Millisecond),
		DeliveredWhen:     s.get("delivered_when").filled(),
		NotSentWhen:       s.get("not_sent_when").filled(),
		ProviderMessageID: s.get("provider_message_id").filled(),
	}
}

func readURL(v value) string {
	if !v.given() {
		v.fail("missing; give the address to call, such as https://example.com/hook")
	}
	return strings.TrimSpace(readOrStandIn(v, "https://withheld.invalid/"))
}

// readOrStandIn replaces a withheld setting that others depend on, so that they
// are still checked. No endpoint is kept from such a load.
func readOrStandIn(v value, standIn string) string {
	if text := v.filled(); !v.withheld() {
		return text
	}
	return standIn
}

func readHeaders(s section) map[string]string {
	return s.section("headers", nil).texts(strings.ToLower)
}

func newEndpoint(s section, settings sender.Settings) *sender.Endpoint {
	if s.l.err != nil {
		return nil
	}
	endpoint, err := sender.NewEndpoint(settings)
	if bad, ok := errors.AsType[*sender.SettingError](err); ok {
		reportSetting(s.locate(bad.Key), bad)
	} else if err != nil {
		s.fail("%v", err)
	}
	if s.l.withoutSecrets {
		return nil
	}
	return endpoint
}

var substitutedPlaceholder = regexp.MustCompile(`\{\{[^}]*\$\{`)

func reportSetting(v value, bad *sender.SettingError) {
	problem := bad.Err.Error()
	switch {
	case v.withheld():
		return
	case v.substituted() && (isExpression(bad.Key) || substitutedPlaceholder.MatchString(v.node.Value)):
		// The compiler's message names the token that it stopped at.
		problem = "is not a valid expression once its ${…} is read; put text from a ${…} inside quotes"
	case !strings.Contains(problem, "; "):
		problem += "; see docs/configuration.md"
	}
	v.fail("%s", problem)
}

func isExpression(key string) bool {
	return key == "body" || strings.HasPrefix(key, "record.") ||
		strings.HasSuffix(key, "_when") || strings.HasSuffix(key, "provider_message_id")
}
