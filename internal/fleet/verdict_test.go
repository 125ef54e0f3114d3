package fleet

import (
	"strings"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/query"
)

func TestHealthyDoesNotDenyRetriesOrDelays(t *testing.T) {
	now := time.Now()
	for state, want := range map[string]string{
		"scheduled": "nothing is late", "retryable": "3 reminders wait for a retry", "ambiguous": "or a lookup", "deferred": "due for up to 2m0s",
	} {
		s := query.Status{At: now, Groups: []query.Group{{Labels: query.Labels{State: state}, Count: 3, Oldest: now.Add(-2 * time.Minute)}}}
		judge(&s, nil)
		if s.Verdict != query.Healthy || !strings.Contains(s.Cause, want) {
			t.Errorf("with %s reminders it is %s: %s", state, s.Verdict, s.Cause)
		}
	}
}
