package main

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestALastingDrillRefusesWhatItWouldIgnore(t *testing.T) {
	for args, want := range map[string]string{
		"--only poison":                      "needs --lasting",
		"--lasting --only poisson":           `no fault "poisson"`,
		"--lasting --faults 3":               "leave out --faults",
		"--lasting --brokers 127.0.0.1:9092": "leave out --brokers",
		"--lasting --duration 20s":           "from 1m0s",
	} {
		if _, err := parseOptions(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", args, err, want)
		}
	}
}

func TestALastingDrillKeepsDuebellsDefaults(t *testing.T) {
	o, err := parseOptions([]string{"--lasting", "--duration", "1m"})
	if err != nil {
		t.Fatal(err)
	}
	arrivals, _ := o.arrivals() // only a file can fail
	d := &drill{options: o, destinations: arrivals.Destinations(), topics: &topics{}, receiver: &receiver{}}
	text := d.config("p1", "disk", "")
	for _, key := range []string{"retry", "breaker", "timeout", "concurrency", "on_unknown", "throttle_scope"} {
		if strings.Contains(string(text), `"`+key+`"`) {
			t.Errorf("the settings have %s", key)
		}
	}
	var settings struct{ Destinations object }
	if err := json.Unmarshal(text, &settings); err != nil || len(settings.Destinations) < 300 {
		t.Errorf("there are %d destinations: %v", len(settings.Destinations), err)
	}
}
