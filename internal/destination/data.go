package destination

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	strictjson "github.com/go-json-experiment/json"

	"github.com/duebell/duebell/internal/sender"
)

// Data is a managed destination as the API takes it. All of it is plain text.
type Data struct {
	URL            string            `json:"url"`
	Headers        map[string]string `json:"headers,omitempty"`
	SigningSecrets []string          `json:"signing_secrets,omitempty"`
	Tuning
}

// ParseData reads a JSON object. A fault is an *Error, which quotes no value.
func ParseData(body []byte) (d Data, _ error) {
	err := strictjson.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), &d, strictjson.RejectUnknownMembers(true))
	semantic, _ := errors.AsType[*strictjson.SemanticError](err)
	switch {
	case err == nil:
		return d, nil
	case semantic == nil:
		return d, &Error{Key: "body", Problem: "is not one JSON object in UTF-8 with each key once; write one such as {\"url\": \"https://example.com/hook\"}"}
	}
	key := fmt.Sprintf("%.64s", cmp.Or(strings.Join(slices.Collect(semantic.JSONPointer.Tokens()), "."), "body"))
	if errors.Is(err, strictjson.ErrUnknownName) {
		return d, &Error{Key: key, Problem: "is not a setting of a managed destination; it has url, headers, signing_secrets, rate, burst, concurrency, timeout and window " +
			"(from, until, days, timezone), and takes the rest from destination_defaults"}
	}
	kind := map[reflect.Kind]string{reflect.String: "text", reflect.Slice: "a list of texts"}[semantic.GoType.Kind()]
	return d, &Error{Key: key, Problem: "must be " + cmp.Or(kind, "an object")}
}

// Tuning is the part of Data that says when and how fast to call.
type Tuning struct {
	Rate        Scalar  `json:"rate,omitempty"`
	Burst       Scalar  `json:"burst,omitempty"`
	Concurrency Scalar  `json:"concurrency,omitempty"`
	Timeout     Scalar  `json:"timeout,omitempty"`
	Window      *Window `json:"window,omitempty"`
}

// key is the same for equal ones.
func (t Tuning) key() string {
	text, _ := json.Marshal(t) // it is all strings
	return string(text)
}

// Settings are what is sealed of a managed destination. Its newest secret comes first.
type Settings struct {
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
	Secrets []sender.Secret   `json:"secrets"`
	Tuning
}

// Equal reports whether the two would be sealed alike.
func (s Settings) Equal(o Settings) bool { return bytes.Equal(s.encode(), o.encode()) }

func (s Settings) encode() []byte {
	text, _ := json.Marshal(s) // its times are near the present
	return text
}

// Bounds on a managed destination. Each secret adds a signature to every call.
const (
	MaxDataBytes = 8 << 10
	maxNameBytes = 200
	maxSecrets   = 8
)

// CheckManagedName refuses a name that could not stand in a route.
func CheckManagedName(name string) error {
	if CheckName(name) != nil || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsRune(name, utf8.RuneError) || strings.Trim(name, "./") == "" {
		return &Error{Key: "name", Problem: fmt.Sprintf(
			"is not usable; use 1 to %d bytes of UTF-8, not only dots and slashes, with no control character and no space at either end", maxNameBytes)}
	}
	return nil
}

// Mask stands for a secret in what is shown of a destination.
const Mask = "***"

// Shown returns the settings without whatever may be a secret, short of the URL's path.
func (s Settings) Shown() Data {
	d := Data{URL: maskURL(s.URL), Headers: maps.Clone(s.Headers), Tuning: s.Tuning}
	for name := range d.Headers {
		d.Headers[name] = Mask
	}
	return d
}

func maskURL(address string) string {
	address, query, hasQuery := strings.Cut(address, "?")
	if start := origin.FindString(address); strings.Contains(start, "@") {
		address = address[:strings.Index(start, "//")+2] + Mask + address[strings.LastIndex(start, "@"):]
	}
	if hasQuery && query != "" {
		address += "?" + Mask
	}
	return address
}

func hostOf(address string) string {
	if u, err := url.Parse(originOf(address)); err == nil {
		return strings.Clone(u.Host)
	}
	return ""
}

// Over returns the settings that d makes of the present ones, which are zero for a new destination. What
// is sent back as it was Shown keeps its value, and so do the secrets unless d has some. made is a new secret, or empty.
func (d Data) Over(present Settings) (s Settings, made string, _ error) {
	s = Settings{URL: strings.TrimSpace(d.URL), Secrets: present.Secrets, Tuning: d.Tuning}
	if s.URL == maskURL(present.URL) {
		s.URL = present.URL
	} else if strings.HasSuffix(s.URL, "?"+Mask) || strings.Contains(originOf(s.URL), "//"+Mask+"@") {
		return s, "", &Error{Key: "url", Problem: "has changed, but still has " + Mask + " in place of a part; give all of it"}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Headers)) {
		value, known := d.Headers[name], true
		if value == Mask {
			value, known = present.Headers[name]
			// Or a secret could be read by pointing the destination at oneself.
			known = known && hostOf(s.URL) == hostOf(present.URL)
		}
		if !known {
			return s, "", &Error{Key: "headers." + name, Problem: Mask + " keeps a value only where the header is there already and the host stays the same; give the value"}
		}
		if s.Headers == nil {
			s.Headers = map[string]string{}
		}
		s.Headers[name] = value
	}
	switch {
	case len(d.SigningSecrets) > maxSecrets:
		return s, "", &Error{Key: "signing_secrets", Problem: fmt.Sprintf("has more than %d; keep those that the receiver checks", maxSecrets)}
	case len(d.SigningSecrets) > 0:
		s.Secrets = lasting(d.SigningSecrets)
	case len(s.Secrets) == 0:
		made = newSecret()
		s.Secrets = lasting([]string{made})
	}
	return s, made, nil
}

// Rotated returns the settings with a new secret first. The others sign for at most overlap from now.
func (s Settings) Rotated(overlap time.Duration, now time.Time) (Settings, error) {
	secrets, end := lasting([]string{newSecret()}), now.Add(overlap).UTC().Truncate(time.Millisecond)
	for _, old := range s.Secrets {
		if old.Until = cmp.Or(old.Until, end); old.Until.After(end) {
			old.Until = end
		}
		if old.Until.After(now) {
			secrets = append(secrets, old)
		}
	}
	if len(secrets) > maxSecrets {
		return s, &Error{Key: "signing_secrets", Problem: fmt.Sprintf("%d are signing already; wait until one has run out, or rotate with an overlap of 0s", maxSecrets)}
	}
	s.Secrets = secrets
	return s, nil
}

func newSecret() string {
	var secret [32]byte
	rand.Read(secret[:])
	return "whsec_" + base64.StdEncoding.EncodeToString(secret[:])
}
