package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/query"
)

// standIn answers every request with one body, and counts them.
func standIn(t *testing.T, body string) (url string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func TestMistakesReachNoProcessor(t *testing.T) {
	url, requests := standIn(t, "{}")
	for want, args := range map[string][]string{
		"of everything is refused":     {"cancel", "--yes"},
		"--region: the value is empty": {"cancel", "--state", "scheduled", "--region", "", "--yes"},
		"the id is empty":              {"cancel", "", "--state", "scheduled", "--yes"},
		"--limit: give at least 1":     {"replay", "--late", "--limit", "0", "--yes"},
		"write a percentage":           {"replay", "--late", "--stop-on-429", "1"},
		"such as 10/s":                 {"replay", "--late", "--rate", "NaN"},
		"must be in the future":        {"replay", "--late", "--new-deadline", "1h"},
		"is not one of scheduled":      {"replay", "--state", "dead"},
		"say how you know":             {"resolve", "x", "--as", "resend"},
		"two hours ago":                {"list", "--since", "5"},
		"takes a destination":          {"pause"},
		"accepts 1 arg":                {"show"},
	} {
		run(t, "", append(args, "--server", url)...).expect(exitUsage, want)
	}
	if n := requests.Load(); n != 0 {
		t.Errorf("%d requests were made", n)
	}
}

func TestTimeFlags(t *testing.T) {
	now := time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{
		"2h": -2 * time.Hour, "2h ago": -2 * time.Hour, "-90s": -90 * time.Second, "+1h": time.Hour, "1d12h": -36 * time.Hour,
		"+2d": 48 * time.Hour, "now": 0, "2027-03-01T14:00:00+01:00": time.Hour,
	} {
		if got, err := parseTime(text, now); err != nil || got.Sub(now) != want {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "+", "2", "soon", "+1h ago", "2027-03-01T14:00:00"} {
		if got, err := parseTime(text, now); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestPreviewPrintsTheCommandWithoutTheToken(t *testing.T) {
	url, _ := standIn(t, `{"matched": 3, "count": 3}`)
	c := run(t, "", "cancel", "--type", "a b,c", "--since", "2h", "--note", "it's over", "--token", "s3cret", "--server", url).
		expect(exitOK, `--type 'a b,c'`, `--note 'it'\''s over'`, "--since 20", "--yes")
	if strings.Contains(c.printed(), "s3cret") {
		t.Error(c.printed())
	}
}

func TestStatusFoldsLongTables(t *testing.T) {
	groups := ""
	for i := range 200 {
		groups += fmt.Sprintf(`,{"state": "review", "destination": "d%d", "count": 1}`, i)
	}
	url, _ := standIn(t, `{"verdict": "degraded", "groups": [`+groups[1:]+`]}`)
	if c := run(t, "", "status", "--server", url).expect(exitUnhealthy, "and 195 more"); strings.Count(c.printed(), "\n") > 24 {
		t.Error(c.printed())
	}
	run(t, "", "status", "--all", "--server", url).expect(exitUnhealthy, "d199")
}

func TestDoctorJudgesDisks(t *testing.T) {
	for free, want := range map[uint64]string{1 << 20: levelProblem, 1 << 30: levelAdvice, 50 << 30: levelOK} {
		var c checkup
		c.disks([]query.Processor{{DiskFree: free, DiskTotal: 100 << 30}})
		if len(c.Findings) != 1 || c.Findings[0].Level != want {
			t.Errorf("%d free: %+v", free, c.Findings)
		}
	}
}

func TestHelpAndCompletion(t *testing.T) {
	var check func(*cobra.Command)
	check = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			check(cmd)
			if cmd.Example == "" {
				t.Errorf("%s has no example", cmd.CommandPath())
			}
		}
	}
	check(new(app).rootCommand())
	run(t, "", "__complete", "list", "--state", "review,dea").expect(exitOK, "review,dead_lettered")
	run(t, "", "__complete", "replay", "--reason", "rate_b").expect(exitOK, "rate_budget_unavailable")
	run(t, "", "__complete", "resolve", "--as", "").expect(exitOK, "resend")
	run(t, "", "completion", "bash").expect(exitOK, "duebell")
}

// A new deadline is kept in the inbox and in the audit log as the command sends it.
func TestATimeFlagIsSentInUTCToTheMillisecond(t *testing.T) {
	got, err := parseTime("2027-03-01T14:00:00.1239+01:00", time.Now())
	if text := got.Format(time.RFC3339Nano); err != nil || text != "2027-03-01T13:00:00.123Z" {
		t.Errorf("got %s, %v", text, err)
	}
}
