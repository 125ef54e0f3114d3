package rule

import (
	"encoding/json"
	"strings"
	"testing"
)

const sample = `{"price": 19.99, "n": 1, "big": 12345678901234567890123, "odd": 9007199254740993, "text": "Zoë!", "mail": "zoë@example.org",
	"items": [{"price": 0.1}, {"price": 0.2}], "inner": "{\"n\": 9007199254740993}", "null": null}`

// result is an expression's value as JSON, or its error.
func result(t *testing.T, d Dialect, source string, env map[string]any) string {
	t.Helper()
	e, err := d.Compile(source, "v", "status", "headers", "body", "text", "id", "type")
	if err != nil {
		return "refused: " + err.Error()
	}
	value, err := e.Eval(env)
	if err != nil {
		return "fails: " + err.Error()
	}
	text, _ := json.Marshal(value)
	return string(text)
}

func sampleEnv(t *testing.T) map[string]any {
	v, err := ParseJSON([]byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	return map[string]any{"v": v}
}

func TestNumbersAndTextMeanTheSameInEveryDialect(t *testing.T) {
	for source, want := range map[string]string{
		`v.price * 100`: "1999", `int(v.price * 100) % 100`: "99", `round(1.005 * 100) / 100`: "1.01", `v.n / 3 * 3`: "1",
		`ceil(v.n / 3)`: "1", `floor(-v.price)`: "-20", `round(-2.5)`: "-3", `int(-v.price)`: "-19", `int("12")`: "12",
		`v.big + 1`: "12345678901234567890124", `-v.big`: "-12345678901234567890123", `abs(-v.big) % 10`: "3",
		`round(v.odd)`: "9007199254740993", `v.odd * 1024`: "9223372036854776832", `0 < v.big < v.big * 2`: "true",
		`max(v.big, 1)`: "12345678901234567890123", `min([v.big, 0.5])`: "0.5", `fromJSON(v.inner).n`: "9007199254740993",
		`v.text[0:3]`: `"Zoë"`, `v.text[-2:]`: `"ë!"`, `v?.text[:99]`: `"Zoë!"`, `v.text[2]`: `"ë"`, `last(v.text[:3])`: `"ë"`,
		`indexOf(v.mail, "@")`: "3", `v.mail[:lastIndexOf(v.mail, "@")]`: `"zoë"`, `indexOf(v.mail, "?")`: "-1",
		`date("2027-03-01").Add(-duration("1h")).Hour()`: "23", `date("2027-03-01").AddDate(0, 0, v.n + 1).Day()`: "3", `date("Mon, 01 Mar 2027 09:30:00 GMT").Hour()`: "9", `v.items[1:][0].price`: "0.2", `v.gone?.list?.[0]`: "null", `"a" < "b"`: "true",
	} {
		for _, d := range []Dialect{{}, {Exact: true}} {
			if got := result(t, d, source, sampleEnv(t)); got != want {
				t.Errorf("%s in %+v = %s, want %s", source, d, got, want)
			}
		}
	}
}

func TestFixedWritesAnAmountWithItsPlaces(t *testing.T) {
	for source, want := range map[string]string{
		`fixed(v.price - 0.09, 2) + " €"`: `"19.90 €"`, `fixed(v.n, 2)`: `"1.00"`, `fixed(1.005, 2)`: `"1.01"`, `fixed(-2.5, 0)`: `"-3"`, `fixed(-0.001, 2)`: `"0.00"`,
		`fixed(2 * v.n / 3, v.n + 2)`: `"0.667"`, `fixed(v.big, 1)`: `"12345678901234567890123.0"`, `let fixed = 2; v.price | fixed(fixed)`: `"19.99"`,
		`fixed(v.null, 2)`: "fails: " + string(errFixed), `fixed(v.text, 2)`: "fails: " + string(errFixed),
		`fixed(1, -1)`: "fails: " + string(errFixed), `fixed(1, 0.5)`: "fails: " + string(errFixed), `fixed(1, 19)`: "fails: " + string(errFixed),
	} {
		for _, d := range []Dialect{{}, {Exact: true, Strict: true}} {
			if got := result(t, d, source, sampleEnv(t)); got != want {
				t.Errorf("%s in %+v = %s, want %s", source, d, got, want)
			}
		}
	}
}

func TestNoArgumentIsIgnored(t *testing.T) {
	for source, want := range map[string]string{
		`round(v.price, 2)`: "round() takes 1 argument, not 2; for a number of decimal places, use fixed(x, 2)",
		`floor(v.price, 2)`: "floor() takes 1", `ceil(v.price, 2)`: "ceil() takes 1", `abs()`: "abs() takes 1 argument, not 0", `int("10", 2)`: "int() takes 1",
		`string(v.price, 2)`: "string() takes 1", `fromJSON(v.inner, 2)`: "fromJSON() takes 1", `fixed(v.price)`: "fixed() takes 2 arguments, not 1",
		`indexOf(v.mail, "e", 5)`: "indexOf() takes 2", `lastIndexOf(v.mail)`: "lastIndexOf() takes 2",
	} {
		for _, d := range []Dialect{{}, {Exact: true}} {
			if got := result(t, d, source, sampleEnv(t)); !strings.HasPrefix(got, "refused: "+want) {
				t.Errorf("%s in %+v = %s, want %s", source, d, got, want)
			}
		}
	}
}

func TestOnlyWhatHasNoDecimalFormIsRounded(t *testing.T) {
	for source, want := range map[string]string{
		`2 * v.n / 3`: "0.6666666666666666", `sum(v.items, .price)`: "0.3", `sum([])`: "0", `mean([0.1, 0.2])`: "0.15", `1.1 ** 2`: "1.21",
		`sortBy([0.3333333333333333, 0.1], # * 1.19)[0]`: "0.1", `sort(map([0.3333333333333333, 0.1], # * 1.19))[0]`: "0.119",
		`v.text[:0.3333333333333333 * 7.5]`: `"Zo"`, `string(sum([duration("1h"), duration("2h")]))`: `"3h0m0s"`,
		`4 ** 0.5`: "2", `2 ** -2`: "0.25", `float("19.99") * 100`: "1999", `duration("3s") * (v.n / 2)`: "1500000000",
	} {
		if got := result(t, Dialect{}, source, sampleEnv(t)); got != want {
			t.Errorf("%s = %s, want %s", source, got, want)
		}
	}
}

func TestATextTestOnTheBodyReadsItsText(t *testing.T) {
	for _, c := range []struct{ reply, source string }{
		{`{"ok":false,"error":"bad_auth"}`, `body contains "bad_auth" && body.ok == false && "error" in body`},
		{`{"error":"BAD"}`, `lower(body) contains "bad" && body startsWith "{" && body matches "B.D" && body not contains "x"`},
		{"100\n", `body == "100" && body == 100 && body in ["100", "101"] && body in [100] && body[0:1] == "1"`},
		{`["ok"]`, `body == ["ok"] && (body ?? "")[0] == "ok" && body[:1] == ["ok"] && body != "ok"`},
		{`{"error":"ung\u00fcltig \ud83d\ude00 n\/a \\u0041"}`, `body contains "ungültig 😀 n/a" && body not contains "A" && text not contains "ü"`},
		{`{"code":"21211","n":0,"ok":"false"}`, `body.code == 21211 && body.code in [1, 21211] && body.n == "0" && body.ok == false && !(body.code != 21211)`},
		{`{"code":"007","none":null}`, `body.code != 7 && body.code not in [7] && body.none != "" && body.none == nil && body.gone not in [0]`},
		{`"ok"`, `body == "ok" && text == '"ok"'`},
	} {
		parsed, _ := ParseJSON([]byte(c.reply))
		if got := result(t, Dialect{}, c.source, map[string]any{"body": parsed, "text": c.reply}); got != "true" {
			t.Errorf("%s on %s: %s", c.source, c.reply, got)
		}
	}
}

func TestHeadersMatchInAnyCase(t *testing.T) {
	env := map[string]any{"headers": map[string]any{"x-left": "0", "date": "0"}, "id": "X-LEFT"}
	const source = `[headers["X-Left"], headers.Date, headers?.[id], get(headers, "X-Left"), "X-Left" in headers, "X-Gone" not in headers]`
	if got := result(t, Dialect{}, source, env); got != `["0","0","0","0",true,true]` {
		t.Error(got)
	}
}

func TestAVariableTakesNoNameAway(t *testing.T) {
	env := map[string]any{"body": map[string]any{"id": 7}, "type": "overdue"}
	if got := result(t, Dialect{}, `let id = body.id; [id, type(id), type]`, env); got != `[7,"int","overdue"]` {
		t.Error(got)
	}
}

func TestStrictRefusesAMissingPath(t *testing.T) {
	for source, want := range map[string]string{
		`{a: v.gone}`: "fails: v.gone is missing", `map(v.items, .sku)`: "fails: #.sku is missing", `v.gone.deep`: "fails: v.gone is missing",
		`v.gone ?? v.lost`: "fails: v.lost is missing", `v.items[0].sku`: "fails: v.items[…].sku is missing", `v.null.a`: "fails: v.null.a is missing",
		`v.null`: "null", `v.gone ?? nil`: "null", `v.gone.deep[0] ?? nil`: "null", `v.items[5] ?? 1`: "1", `v.gone?.deep`: "null",
		`(v.n > 0 ? v.gone : v.lost) ?? nil`: "null", `first(v.gone) ?? nil`: "null", `v.gone ?? v.lost ?? 3`: "3", `v.gone != nil ? v.gone : 2`: "2", `v.items[1].price`: "0.2", `date("2027-03-01").Year()`: "2027",
	} {
		if got := result(t, Dialect{Strict: true}, source, sampleEnv(t)); !strings.HasPrefix(got, want) {
			t.Errorf("%s = %s, want %s", source, got, want)
		}
	}
}

func TestAPlaceholderInAnExpressionIsASlip(t *testing.T) {
	for source, slips := range map[string]bool{`{text: "Hi {{payload.to}}"}`: true, `{text: "Hi {{name}}, " + payload.to}`: false} {
		if e, err := new(Dialect).Compile(source, "payload"); err != nil || (e.Slip() != "") != slips {
			t.Errorf("%s: %q, %v", source, e.Slip(), err)
		}
	}
}
