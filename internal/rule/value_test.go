package rule_test

import (
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/duebell/duebell/internal/rule"
)

func TestParseJSONNumbers(t *testing.T) {
	for text, want := range map[string]any{
		"9007199254740993": 9007199254740993, "-1": -1, "19.90": 19.9, "1e3": 1000.0, "0.0": 0.0, "\uFEFF 1 ": 1,
		"18446744073709551616":    json.Number("18446744073709551616"),
		"0.10000000000000000001":  json.Number("0.10000000000000000001"),
		"9007199254740993.0":      json.Number("9007199254740993.0"),
		"1e999":                   json.Number("1e999"),
		"1e-999":                  json.Number("1e-999"),
		"1e999999999999999999999": json.Number("1e999999999999999999999"),
	} {
		if got, err := rule.ParseJSON([]byte(text)); err != nil || got != want {
			t.Errorf("%s = %#v, %v; want %#v", text, got, err, want)
		}
	}
}

func TestParseJSONRefuses(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, text := range []string{"", "{", "{} {}", "{}]", "1 secret", nested(rule.MaxDepth + 1), nested(1 << 20)} {
		if _, err := rule.ParseJSON([]byte(text)); err == nil {
			t.Errorf("%.20q was accepted", text)
		}
	}
	if _, err := rule.ParseJSON([]byte(nested(rule.MaxDepth))); err != nil {
		t.Error(err)
	}
}

func TestNoNumberIsRounded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source := rapid.StringMatching(`-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE][-+]?[0-4]?[0-9]{1,2})?`).Draw(t, "number")
		value, err := rule.ParseJSON([]byte(source))
		if err != nil {
			t.Fatal(err)
		}
		text, _ := rule.Text(value)
		encoded, _ := json.Marshal(value)
		want, _ := new(big.Rat).SetString(source)
		for _, form := range []string{text, string(encoded)} {
			if got, ok := new(big.Rat).SetString(form); !ok || got.Cmp(want) != 0 || strings.ContainsAny(text, "eE") {
				t.Fatalf("%s became %q", source, form)
			}
		}
	})
}

func TestTextRefusesWhatIsNotAScalar(t *testing.T) {
	for _, value := range []any{nil, []any{}, map[string]any{}, math.NaN(), math.Inf(1), json.Number("1e999999999")} {
		if text, ok := rule.Text(value); ok {
			t.Errorf("%v became %q", value, text)
		}
	}
}

func TestParseJSONForgivesWhatReceiversSend(t *testing.T) {
	got, err := rule.ParseJSON([]byte(`{"a": 1, "a": [true, null], "half": "\ud800", "byte": "` + "\xff" + `"}`))
	want := map[string]any{"a": []any{true, nil}, "half": "\uFFFD", "byte": "\uFFFD"}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
}
