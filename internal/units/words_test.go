package units

import (
	"testing"
	"time"
)

func TestDurationsInTwoUnits(t *testing.T) {
	for d, want := range map[time.Duration][2]string{
		-time.Second:                  {"0s", "0s"},
		59600 * time.Millisecond:      {"1m00s", "1m"},
		5*time.Minute + 3*time.Second: {"5m03s", "5m 3s"},
		10*time.Hour + 30*time.Minute: {"10h30m", "10h 30m"},
		20*Day + 59*time.Minute:       {"20d00h", "20d"},
	} {
		if got := [2]string{Brief(d), Loose(d)}; got != want {
			t.Errorf("%v gives %q, want %q", d, got, want)
		}
	}
}

func TestRelative(t *testing.T) {
	now := time.Unix(1803888000, 0)
	for at, want := range map[time.Time]string{{}: "", now: "0s ago", now.Add(time.Hour): "in 1h", now.Add(-90 * time.Second): "1m 30s ago"} {
		if got := Relative(at, now, Loose); got != want {
			t.Errorf("%v gives %q, want %q", at, got, want)
		}
	}
}
