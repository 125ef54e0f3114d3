package e2e

import (
	"bytes"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

// expectNotBefore allows for the ledger's clocks, which count whole milliseconds.
func expectNotBefore(t testing.TB, what string, at, earliest time.Time) {
	t.Helper()
	if early := earliest.Sub(at); early > 2*time.Millisecond {
		t.Errorf("%s came %s early", what, early)
	}
}

func TestTimeRunsOut(t *testing.T) {
	t.Parallel()
	s := stack.New(t, `
destinations:
  default: {retry: {initial: 1h, max: 1h}, throttle_scope: reminder, timeout: 2m}
  held: {rate: 1/d, retry: {max_age: 1s}}`).SpendBursts()
	s.Receiver.Script("no-time-to-retry", receiver.Status(503), receiver.OK())
	s.Receiver.Script("no-time-to-wait", receiver.Throttle("3600"), receiver.OK())
	s.Receiver.Script("time-to-retry", receiver.Status(503), receiver.OK())
	s.Processor("a")
	sent, deadline, halfHour := time.Now(), stack.In(2*time.Second), stack.In(30*time.Minute)
	s.Send(
		event{"id": "already-late", "business_deadline": stack.In(-time.Second)},
		event{"id": "held-past-deadline", "destination": "held", "business_deadline": deadline},
		event{"id": "held-past-max-age", "destination": "held"},
		event{"id": "due-last-week", "not_before": stack.In(-7 * 24 * time.Hour)},
		event{"id": "old-but-wanted", "not_before": stack.In(-7 * 24 * time.Hour), "business_deadline": halfHour},
		event{"id": "no-time-to-retry", "business_deadline": halfHour}, event{"id": "no-time-to-wait", "business_deadline": halfHour},
		event{"id": "time-to-retry", "business_deadline": stack.In(3 * time.Hour)},
	)
	s.Expect("already-late", 0, "expired business_deadline_reached")
	s.Expect("due-last-week", 0, "expired max_age_reached")
	s.Expect("old-but-wanted", 1, delivered)
	s.Expect("no-time-to-retry", 1, "expired insufficient_recovery_window")
	s.Expect("no-time-to-wait", 1, "expired insufficient_recovery_window")
	s.WaitState("time-to-retry", delivery.Retryable)
	s.Expect("time-to-retry", 1)
	expectNotBefore(t, "the end of max_age", s.Expect("held-past-max-age", 0, "expired max_age_reached")[0].Record.Timestamp, sent.Add(time.Second))
	expectNotBefore(t, "the deadline", s.Expect("held-past-deadline", 0, "expired business_deadline_reached")[0].Record.Timestamp, deadline)
}

func TestDeadlinePassesWhileWaitingForAPrecheck(t *testing.T) {
	t.Parallel()
	s := stack.New(t, `destination_defaults: {precheck: {url: "$RECEIVER/precheck/{{id}}", timeout: 2m}}`)
	s.Processor("a")
	deadline := stack.In(1500 * time.Millisecond)
	s.Receiver.Prechecks.Default(func(receiver.Call) receiver.Reply { return receiver.Delay(time.Until(deadline)) })
	s.Send(event{"id": "slow", "business_deadline": deadline})
	s.Expect("slow", 0, "expired business_deadline_reached")
}

func TestInputTimestampsAreNotPassedOn(t *testing.T) {
	t.Parallel()
	s := stack.New(t, retryOnCue)
	started := time.Now()
	s.Processor("a")
	s.Router()
	// Kafka 4 refuses records from the future by default.
	altered, err := s.Admin.AlterTopicConfigs(s.Context(), []kadm.AlterConfig{{Name: "message.timestamp.after.max.ms", Value: new("9223372036854775807")}}, s.Names.Input)
	s.Must(err)
	s.Must(altered[0].Err)
	stamped := func(at time.Time, e event) {
		e["key"] = idOnShard("account", 1, 3)
		s.Eventually(func() error {
			r := stack.To(0, e.Record()) // so that it is forwarded too
			r.Topic, r.Timestamp = s.Names.Input, at
			return s.Client.ProduceSync(s.Context(), r).FirstErr()
		})
	}
	s.Receiver.Default(func(c receiver.Call) receiver.Reply {
		if c.N == 1 {
			return receiver.Status(503)
		}
		return receiver.OK()
	})
	stamped(started.AddDate(5, 0, 0), event{"id": "future"})
	stamped(started.AddDate(0, -1, 0), event{"id": "history"})
	stamped(started.AddDate(0, -1, 0), event{"id": "still-wanted", "business_deadline": stack.In(time.Hour)})
	s.Expect("future", 2, delivered)
	s.Expect("history", 0, "expired max_age_reached")
	s.Expect("still-wanted", 2, delivered)

	for _, topic := range []string{s.Names.Success(), s.Names.Error(), s.Names.Changelog(), s.Names.Inbox(), s.Names.Retry(time.Second)} {
		for _, r := range s.Records(topic) {
			if r.Timestamp.Before(started.Truncate(time.Second)) || r.Timestamp.After(time.Now()) {
				t.Errorf("a record in %s is stamped %s", topic, r.Timestamp)
			}
		}
	}
}

// compactedChangelogHolds reports whether text would survive compaction.
func compactedChangelogHolds(s *stack.Stack, text string) bool {
	s.T.Helper()
	type row struct {
		partition int32
		key       string
	}
	latest := map[row]*kgo.Record{}
	for _, r := range s.Records(s.Names.Changelog()) {
		latest[row{r.Partition, string(r.Key)}] = r
	}
	for _, r := range latest {
		if bytes.Contains(r.Value, []byte(text)) {
			return true
		}
	}
	return false
}

func TestPayloadIsErasedOnceItCannotBeSent(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	s.Receiver.Default(func(c receiver.Call) receiver.Reply { return receiver.JSON(200, string(c.Body)) })
	s.Receiver.Script("dead", receiver.Status(400))
	s.Processor("a")
	s.Send(event{"id": "sent", "payload": "sent-payload"}, event{"id": "dead", "payload": "dead-payload"},
		event{"id": "paid", "payload": "paid-payload", "not_before": stack.In(time.Hour)})
	s.WaitConsumed()
	s.Send(event{"action": "cancel", "id": "paid"})
	s.Expect("sent", 1, delivered)
	s.Expect("paid", 0, cancelled)
	s.Expect("dead", 1, "dead_lettered permanently_rejected")
	s.WaitState("sent", delivery.Delivered)
	s.WaitState("paid", delivery.Suppressed)
	s.Until("only the dead letter's payload was left", func() bool {
		return !compactedChangelogHolds(s, "sent-payload") && !compactedChangelogHolds(s, "paid-payload") && compactedChangelogHolds(s, "dead-payload")
	})
}

func TestRetentionForgetsOnlyWhatIsSettled(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1\nretention: 2s")
	s.Receiver.Script("dead", receiver.Status(400))
	s.Receiver.Script("unsure", receiver.Status(504))
	p := s.Processor("a")
	kept := []event{{"id": "dead"}, {"id": "unsure"}, {"id": "stale", "business_deadline": stack.In(-time.Hour)}, {"id": "waiting", "not_before": stack.In(time.Hour)}}
	s.Send(kept...)
	s.Expect("dead", 1, "dead_lettered permanently_rejected")
	s.Expect("unsure", 1, "review unconfirmed_response")
	s.Expect("stale", 0, "expired business_deadline_reached")
	s.Expect("waiting", 0)

	s.Send(event{"action": "cancel", "id": "paid"}, event{"id": "paid"}, event{"id": "sent"})
	s.Expect("paid", 0, cancelled)
	s.Expect("sent", 1, delivered)
	s.Until("the settled ones were purged", func() bool { return len(s.Ledger()) == len(kept) })
	expectNotBefore(t, "the purge", time.Now(), s.Receiver.Calls("sent")[0].Time.Add(2*time.Second))

	s.Send(append(kept, event{"id": "sent"})...)
	s.Expect("sent", 2, delivered, delivered)
	s.Until("the others were known as repeats", func() bool { return p.Metric("duebell_duplicates_suppressed_total") == 4 })
}
