package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/duebell/duebell/test/drill/check"
	"github.com/duebell/duebell/test/drill/trace"
)

// Waits are seconds where a deployment has minutes, so that a drill sees many.
const (
	partitions  = 12
	callTimeout = 2 * time.Second
	settle      = 2 * time.Second
	longestWait = 8 * time.Second
	maxAttempts = 4
	maxAge      = 24 * time.Hour
	// leaseLength is Duebell's window for starting a call, and the call.
	leaseLength = 2*time.Second + callTimeout

	senderHeader = "Drill-Sender"
)

// These are Duebell's defaults, which a lasting drill runs with.
const (
	defaultAttempts    = 5
	defaultLongestWait = 30 * time.Minute
	defaultProbe       = 5 * time.Second
	defaultTimeout     = 15 * time.Second
)

func (d *drill) burst() int { return max(d.rate/10, 1) }

func (d *drill) rules() check.Rules {
	rules := check.Rules{
		Rate: float64(d.rate), Burst: d.burst(), Processors: d.fleet.largest,
		MaxAttempts: maxAttempts, MaxAge: maxAge, LongestWait: longestWait,
		// Nothing blocks between a call's last check and its write, so a freeze
		// can catch only those that are on a core.
		Quiet: d.quiet, Slack: d.slack, StraysPerFreeze: runtime.NumCPU(),
	}
	if d.lasting != nil {
		rules.MaxAttempts, rules.LongestWait, rules.Limited = defaultAttempts, defaultLongestWait, trace.Limited
		rules.Prompt = &check.Promptness{Type: trace.Healthy, Bound: promptBound, Pace: leastPace}
	}
	return rules
}

type object = map[string]any

// config returns one process's settings. Every destination is the drill's own
// receiver, whatever the trace calls it.
func (d *drill) config(sender, stateDir, advertise string) []byte {
	defaults := object{
		"url": d.receiver.url + "/call?to={{destination}}", "headers": object{senderHeader: sender},
		// Signing is on for its timestamp, which tells when a request was built.
		"signing_secrets": []string{"whsec_" + base64.StdEncoding.EncodeToString([]byte("the drill's receiver checks none"))},
	}
	settings := object{
		"per_processor_headers": senderHeader,
		"kafka":                 object{"brokers": d.brokers, "group": d.topics.group(), "session_timeout": d.session.String()},
		"topic":                 d.topics.input, "partitions": partitions, "success_topic": true,
		"state_dir": stateDir, "listen": "127.0.0.1:0", "router_listen": "127.0.0.1:0",
		"destination_defaults": defaults,
	}
	if advertise != "" {
		settings["advertise"] = advertise
	}
	if d.lasting != nil {
		settings["destinations"] = d.plainDestinations()
	} else {
		d.hurry(settings, defaults)
	}
	text, _ := json.MarshalIndent(settings, "", "  ") // JSON is YAML
	return text
}

func (d *drill) limit() object { return object{"rate": fmt.Sprint(d.rate, "/s"), "burst": d.burst()} }

// plainDestinations leaves all but two rates to Duebell's defaults.
func (d *drill) plainDestinations() object {
	destinations := object{}
	for _, name := range d.destinations {
		destinations[name] = object{}
	}
	for _, name := range trace.Limited {
		destinations[name] = d.limit()
	}
	return destinations
}

// hurry adds an ordinary drill's short waits, regions and destinations.
func (d *drill) hurry(settings, defaults object) {
	regions, destinations := object{}, object{}
	for _, name := range d.regions {
		regions[name] = d.limit()
	}
	for _, name := range d.destinations {
		destinations[name] = object{"on_unknown": "review"}
		if !slices.Contains(d.review, name) {
			destinations[name] = object{"on_unknown": "lookup", "lookup": object{
				"url": d.receiver.url + "/lookup?id={{id}}&to={{destination}}", "settle": settle.String(), "timeout": callTimeout.String(),
				"delivered_when": "status == 200", "not_sent_when": "status == 404",
			}}
		}
	}
	settings["regions"], settings["destinations"] = regions, destinations
	settings["retry"] = object{
		"max_attempts": maxAttempts, "initial": "1s", "multiplier": 2, "max": longestWait.String(), "max_age": maxAge.String(),
		"tiers": []string{"2s", "4s"}, "router_grace": "5s",
	}
	defaults["timeout"], defaults["breaker"] = callTimeout.String(), object{"probe": "1s"}
}
