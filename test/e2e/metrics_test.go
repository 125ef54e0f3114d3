package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

var (
	scrapedSeries = regexp.MustCompile(`(?m)^(duebell_\w+)(\{.*\})? `)
	metricName    = regexp.MustCompile(`duebell_\w+`)
	matchedLabel  = regexp.MustCompile(`(\w+)(?:=~?|!=|!~)"`)
	groupedLabels = regexp.MustCompile(`\b(?:by|on|without|ignoring) ?\(([^)]*)\)`)
	shownLabel    = regexp.MustCompile(`\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`)
	metricRow     = regexp.MustCompile("(?m)^\\| `(duebell_\\w+)` \\| (\\w+) \\| ([^|]*)\\|")
	histogramPart = regexp.MustCompile(`_(bucket|sum|count)$`)
)

func firstGroups(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, strings.Fields(strings.ReplaceAll(match[1], ",", " "))...)
	}
	return found
}

func repositoryFile(s *stack.Stack, path string) []byte {
	text, err := os.ReadFile("../../" + path)
	s.Must(err)
	return text
}

func TestMetricsAreThoseDocumentedAndWatched(t *testing.T) {
	t.Parallel()
	const secret = "hush-5d1e"
	s := stack.New(t, unknownPolicies+bothTokens+`
retry: {initial: 1s, jitter: 0}
destination_defaults: {timeout: 10s, retry_when: status == 400 && body.code == 1, headers: {Authorization: Bearer `+secret+`}}`+managedSettings(""))
	s.Receiver.Script("crashed", receiver.Hold(nil))
	s.Receiver.Script("looked-up", receiver.AcceptAndHangUp())
	s.Receiver.Script("resent", receiver.Status(504), receiver.OK())
	s.Receiver.Script("throttled", receiver.Throttle("1"), receiver.OK())
	s.Receiver.Script("dead", receiver.Status(400).WithBody(secret))
	p, router := s.Processor("a"), s.Router()
	send := func(id, destination string) {
		s.Send(event{"id": id, "key": secret + id, "destination": destination, "payload": event{"account": secret}})
	}
	send("crashed", "review")
	s.WaitCalls("crashed", 1)
	p.Kill()
	p = s.Processor("a")
	for id, destination := range map[string]string{"looked-up": "lookup", "resent": "resend", "throttled": "review", "dead": "review"} {
		send(id, destination)
		send(id, destination)
	}
	send("refused", secret)
	s.Expect("crashed", 1, "review lease_expired")
	s.Expect("looked-up", 1, "delivered confirmed_by_lookup")
	s.Expect("resent", 2, delivered)
	s.Expect("throttled", 2, delivered)
	s.Expect("dead", 1, "dead_lettered permanently_rejected")
	s.Expect("refused", 0, "rejected contract_violation")
	// A retry that waits keeps its lane, and so the lane's gauges.
	s.Receiver.Script("waiting", receiver.Status(503).WithHeader("Retry-After", "3600"))
	send("waiting", "review")
	s.WaitState("waiting", delivery.Retryable)
	for _, want := range []struct {
		name, label string
		value       float64
	}{
		{"lease_expirations_total", `destination="review"`, 1}, {"lookups_total", `destination="lookup"`, 1},
		{"unknown_resends_total", `destination="resend"`, 1}, {"duplicates_suppressed_total", "", 4},
		{"attempts_total", `class="throttled"`, 1}, {"outcomes_total", `outcome="delivered"`, 3},
		{"reminders", `state="dead_lettered"`, 1}, {"reminders", `state="retryable"`, 1}, {"shards", "", 3}, {"shard_serving", "", 3},
	} {
		s.Until(fmt.Sprint(want), func() bool { return p.Metric("duebell_"+want.name, want.label) == want.value })
	}

	_, text := p.Get("/metrics")
	for _, other := range []*stack.Process{router, s.Processor("with-standbys")} {
		_, more := other.Get("/metrics")
		text += more
	}
	for line := range strings.Lines(text) {
		if strings.Contains(line, secret) || strings.Contains(line, readerToken) || strings.Contains(line, operatorToken) {
			t.Errorf("a secret or a payload is in %s", line)
		}
	}
	labels := map[string][]string{}
	for _, match := range scrapedSeries.FindAllStringSubmatch(text, -1) {
		labels[match[1]] = firstGroups(matchedLabel, match[2])
	}
	expectMetricsDocumented(s, text, labels)
	expectWatchedMetricsExist(s, labels)
}

func expectMetricsDocumented(s *stack.Stack, scrape string, labels map[string][]string) {
	documented := map[string]bool{}
	for _, row := range metricRow.FindAllStringSubmatch(string(repositoryFile(s, "docs/metrics.md")), -1) {
		name, kind, want := row[1], row[2], strings.Fields(strings.ReplaceAll(row[3], ",", ""))
		documented[name] = true
		got := labels[name]
		if kind == "histogram" {
			got = labels[name+"_count"]
		}
		if slices.Sort(want); !strings.Contains(scrape, "# TYPE "+name+" "+kind+"\n") || !slices.Equal(got, want) {
			s.T.Errorf("%s is documented as a %s with %q, but is missing, of another type, or has %q", name, kind, want, got)
		}
	}
	for name := range labels {
		// The Kafka client's own metrics come and go with its errors, and are documented as one family.
		if !documented[name] && !documented[histogramPart.ReplaceAllString(name, "")] && !strings.HasPrefix(name, "duebell_kafka_") {
			s.T.Errorf("%s has no row in docs/metrics.md", name)
		}
	}
}

func expectWatchedMetricsExist(s *stack.Stack, labels map[string][]string) {
	var watched struct {
		Groups []struct {
			Rules []struct {
				Expr        string
				Annotations struct{ Summary string }
			}
		}
		Panels []struct {
			Targets []struct {
				Expr   string
				Legend string `yaml:"legendFormat"`
			}
		}
		Templating struct{ List []struct{ Definition string } }
	}
	var uses []string
	s.Must(yaml.Unmarshal(repositoryFile(s, "redpanda/alerts.yml"), &watched))
	for _, group := range watched.Groups {
		for _, rule := range group.Rules {
			uses = append(uses, rule.Expr+" "+rule.Annotations.Summary)
		}
	}
	s.Must(yaml.Unmarshal(repositoryFile(s, "redpanda/dashboard.json"), &watched))
	for _, panel := range watched.Panels {
		for _, target := range panel.Targets {
			uses = append(uses, target.Expr+" "+target.Legend)
		}
	}
	for _, variable := range watched.Templating.List {
		// label_values(selector, label) names a label as a legend does.
		uses = append(uses, regexp.MustCompile(`, (\w+)\)$`).ReplaceAllString(variable.Definition, " {{$1}}"))
	}
	if len(watched.Groups) == 0 || len(watched.Panels) == 0 {
		s.T.Fatal("no alerts or no panels were read")
	}
	for _, use := range uses {
		named := slices.Concat(firstGroups(matchedLabel, use), firstGroups(groupedLabels, use), firstGroups(shownLabel, use))
		known := []string{"job", "instance"}
		for _, name := range metricName.FindAllString(use, -1) {
			has, exists := labels[name]
			if known = append(known, has...); !exists {
				s.T.Errorf("no program has %s, in %s", name, use)
			}
		}
		for _, label := range named {
			if !slices.Contains(known, label) {
				s.T.Errorf("there is no label %s, in %s", label, use)
			}
		}
	}
}

func TestTypesBeyondTheCapAreCountedAsOther(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	p := s.Processor("a")
	var events []event
	for i := range 40 {
		kind := fmt.Sprint("type", i)
		events = append(events, event{"id": kind, "type": kind}, event{"id": "later-" + kind, "type": kind, "not_before": stack.In(time.Hour)})
	}
	s.Send(events...)
	s.Until("10 of 40 types were folded, and none lost", func() bool {
		const other, scheduled = `type="other"`, `state="scheduled"`
		return p.Metric("duebell_outcomes_total") == 40 && p.Metric("duebell_outcomes_total", other) == 10 &&
			p.Metric("duebell_reminders", scheduled) == 40 && p.Metric("duebell_reminders", scheduled, other) == 10
	})
}
