package sender

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"time"
)

// identity writes the headers that say which reminder and attempt a call is,
// and that prove who made it.
type identity struct {
	header string
	quoted bool
	// keys sign as in Standard Webhooks, each adding one signature.
	keys []signingKey
}

type signingKey struct {
	bytes []byte
	until time.Time
}

var (
	signingHeaders = []string{"webhook-id", "webhook-timestamp", "webhook-signature"}
	defaultHeaders = []string{"host", "user-agent", "content-type", "authorization"}
)

func (b *builder) identity(s Settings) *identity {
	id := &identity{header: cmp.Or(s.IdempotencyHeader, "Idempotency-Key"), quoted: s.IdempotencyQuoted}
	for i, secret := range s.SigningSecrets {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret.Text), "whsec_"))
		if err != nil || len(key) == 0 {
			b.refuse("signing_secrets",
				"secret %d is not whsec_ followed by base64; make one with: echo whsec_$(openssl rand -base64 32)", i+1)
		}
		id.keys = append(id.keys, signingKey{key, secret.Until})
	}
	const key = "idempotency_header.name"
	lower := strings.ToLower(id.header)
	if !validHeaderName(id.header) {
		b.refuse(key, "is not a valid header name; use letters, digits and hyphens")
	}
	if slices.Contains(managedHeaders, lower) || slices.Contains(defaultHeaders, lower) || id.signsWith(lower) {
		b.refuse(key, "that header has another job; choose a name such as Idempotency-Key")
	}
	return id
}

// sets reports whether appendHeaders writes the header with this lower-case name.
func (id *identity) sets(name string) bool {
	return strings.EqualFold(name, id.header) || id.signsWith(name)
}

func (id *identity) signsWith(name string) bool {
	return len(id.keys) > 0 && slices.Contains(signingHeaders, name)
}

func (id *identity) appendHeaders(out []byte, r *Reminder, body []byte, now time.Time) []byte {
	out = append(append(out, id.header...), ": "...)
	if id.quoted {
		// For visible ASCII, Go's quoting is that of a structured field string.
		out = strconv.AppendQuote(out, string(appendEscaped(nil, r.ID, plainInID)))
	} else {
		out = appendEscaped(out, r.ID, plainInID)
	}
	out = append(out, crlf+"Duebell-Attempt: "...)
	out = append(strconv.AppendInt(out, int64(r.Attempt), 10), crlf...)
	if len(id.keys) > 0 {
		out = id.appendSignatures(out, r.ID, body, now)
	}
	return out
}

func (id *identity) appendSignatures(out []byte, reminderID string, body []byte, now time.Time) []byte {
	webhookID := string(appendEscaped(nil, reminderID, plainInWebhookID))
	timestamp := strconv.FormatInt(now.Unix(), 10)
	out = appendHeader(out, "webhook-id", webhookID)
	out = appendHeader(out, "webhook-timestamp", timestamp)
	out = append(out, "webhook-signature:"...)
	signed := []byte(webhookID + "." + timestamp + ".")
	for _, key := range id.keys {
		if !key.until.IsZero() && !now.Before(key.until) {
			continue
		}
		mac := hmac.New(sha256.New, key.bytes)
		mac.Write(signed)
		mac.Write(body)
		out = base64.StdEncoding.AppendEncode(append(out, " v1,"...), mac.Sum(nil))
	}
	return append(out, crlf...)
}

// plainInID refuses '%' too: otherwise "a b" and "a%20b" would share a key,
// and the receiver would drop one of them as a repeat.
func plainInID(c byte) bool { return isVisible(c) && c != '%' }

// plainInWebhookID refuses the dot, which separates the signed parts.
func plainInWebhookID(c byte) bool { return plainInID(c) && c != '.' }
