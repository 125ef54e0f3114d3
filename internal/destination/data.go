package destination

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	strictjson "github.com/go-json-experiment/json"
	"golang.org/x/text/unicode/norm"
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
			"(from, until, days, timezone), and takes the rest from destination_defaults; of an answer, send back its settings"}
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

// Bounds on a managed destination. Each secret adds a signature to every call.
const (
	MaxDataBytes = 8 << 10
	maxNameBytes = 200
	maxSecrets   = 8
)

// CheckManagedName refuses a name that could not stand in a route, or that would look like another.
func CheckManagedName(name string) error {
	unseen := func(r rune) bool { return r == utf8.RuneError || !unicode.IsGraphic(r) }
	if CheckName(name) != nil || len(name) > maxNameBytes || strings.ContainsFunc(name, unseen) || strings.Trim(name, "./") == "" {
		return &Error{Key: "name", Problem: fmt.Sprintf(
			"is not usable; use 1 to %d bytes of UTF-8, not only dots and slashes, with no invisible character and no space at either end", maxNameBytes)}
	}
	if !norm.NFC.IsNormalString(name) {
		return &Error{Key: "name", Problem: "has an accent apart from its letter, as macOS may write it, so an event's would not match; convert it to Unicode's form NFC"}
	}
	return nil
}
