package charset

import "testing"

func TestString(t *testing.T) {
	for raw, want := range map[string]string{
		"":                              "",
		"a":                             "a",
		"a\r\nb\rc\r\r\n":               "a\nb\nc\n\n",
		"\uFEFFa\xe9":                   "a\xe9",
		"\uFEFFab\uFFFD\uFFFD":          "ab\uFFFD\uFFFD",
		"\xff\xfea\x00\r\x00\n\x00":     "a\n",
		"\xfe\xff\x00a":                 "a",
		"\xff\xfea\x00\n":               "a",
		"#\x00\xe5\x65":                 "#日",
		"\x00#\x65\xe5":                 "#日",
		"\xff\xfe\x00\x00a\x00\x00\x00": "a",
		"\x00\x00\xfe\xff\x00\x00\x00a": "a",
	} {
		if got := String([]byte(raw)); got != want {
			t.Errorf("%q gave %q, want %q", raw, got, want)
		}
	}
}
