package units

import (
	"slices"
	"testing"
	"time"
)

func TestDuration(t *testing.T) {
	const refused = -1
	for text, want := range map[string]time.Duration{
		"250ms": 250 * time.Millisecond, "1h30m": 90 * time.Minute, "30 s": 30 * time.Second, "0": 0,
		"30d": 30 * Day, "1.5d": 36 * time.Hour, "1d 12h": 36 * time.Hour, "65535d": 65535 * Day,
		"": refused, "30": refused, "d": refused, "-1s": refused, "-1d": refused, "1d-1h": refused, "1h1d": refused,
		"1M": refused, "2w": refused, "1e3d": refused, "999999d": refused, "100000d2000000h": refused,
	} {
		if got, ok := Duration(text); ok != (want != refused) || ok && got != want {
			t.Errorf("%q gives %v, %v", text, got, ok)
		}
	}
}

func TestRate(t *testing.T) {
	const refused = 0
	for text, want := range map[string]float64{
		"50": 50, "50/": 50, "50/s": 50, "0.5/s": 0.5, "1e3/s": 1000, "120/m": 2, "60/min": 1, "7200 / h": 2, "86400/d": 1, "10/20s": 0.5,
		"": refused, "0/s": refused, "-1/s": refused, "5/0s": refused, "5/M": refused, "1,000/s": refused,
		"NaN": refused, "Inf/s": refused, "2e9/s": refused,
	} {
		if got, ok := Rate(text); ok != (want != refused) || ok && got != want {
			t.Errorf("%q gives %v, %v", text, got, ok)
		}
	}
}

func TestTime(t *testing.T) {
	now := time.Date(2027, 3, 1, 12, 0, 0, 999, time.UTC)
	all := []Assume{Nothing, Past, UTC}
	for _, c := range []struct {
		text, want string
		// takenBy lists the assumptions under which the text is a time.
		takenBy []Assume
	}{
		{"now", "2027-03-01T12:00:00Z", all},
		{"+1h", "2027-03-01T13:00:00Z", all},
		{" +1d 2h ", "2027-03-02T14:00:00Z", all},
		{"+0", "2027-03-01T12:00:00Z", all},
		{"-90s", "2027-03-01T11:58:30Z", all},
		{"2h ago", "2027-03-01T10:00:00Z", all},
		{"-2h ago", "2027-03-01T10:00:00Z", all},
		{"1d12h", "2027-02-28T00:00:00Z", []Assume{Past}},
		{"2027-03-01T14:00:00+01:00", "2027-03-01T13:00:00Z", all},
		{"2027-03-01T14:00:00.000000001Z", "2027-03-01T14:00:00.000000001Z", all},
		{"2027/3/1 9:00 +01", "2027-03-01T08:00:00Z", all},
		{"2027-03-01 09:00:00 UTC", "2027-03-01T09:00:00Z", all},
		{"2027-03-01 UTC", "2027-03-01T00:00:00Z", all},
		{"2027-03-01 09:00", "2027-03-01T09:00:00Z", []Assume{UTC}},
		{"2027-03-01", "2027-03-01T00:00:00Z", []Assume{UTC}},
		{text: ""}, {text: "+"}, {text: "0"}, {text: "5"}, {text: "1803888000"}, {text: "soon"}, {text: "+1h ago"},
		{text: "2027-02-30"}, {text: "01/03/2027 09:00"}, {text: "2027-03-01T14:00:00 01:00"},
	} {
		for _, assume := range all {
			got, ok := Time(c.text, now, assume)
			if ok != slices.Contains(c.takenBy, assume) || ok && got.UTC().Format(time.RFC3339Nano) != c.want {
				t.Errorf("%q under assumption %d gives %v, %v", c.text, assume, got, ok)
			}
		}
	}
}
