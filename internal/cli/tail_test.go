package cli

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/stream"
)

func outcomeRecord(partition int32, id, kind string, at time.Time) *kgo.Record {
	topic := "reminders_error"
	if kind == contract.OutcomeDelivered {
		topic = "reminders_success"
	}
	o := contract.Outcome{ID: id, Key: []byte(id), Outcome: kind, Reason: "why", At: contract.At(at)}
	rec := stream.RecordOf(topic, partition, o.Message(1<<20))
	rec.Timestamp = at
	return rec
}

func transact(t *testing.T, client *kgo.Client, end kgo.TransactionEndTry, records ...*kgo.Record) {
	t.Helper()
	if err := errors.Join(
		client.BeginTransaction(),
		client.ProduceSync(t.Context(), records...).FirstErr(),
		client.EndTransaction(t.Context(), end),
	); err != nil {
		t.Fatal(err)
	}
}

func ids(t *testing.T, jsonLines string) string {
	t.Helper()
	var all []string
	for line := range strings.Lines(jsonLines) {
		var o outcome
		if err := json.Unmarshal([]byte(line), &o); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		all = append(all, o.ID)
	}
	return strings.Join(all, " ")
}

func TestTailEndsWhateverTheLogEndsIn(t *testing.T) {
	c := newCluster(t, "reminders_error", "reminders_success")
	tail := func(args ...string) string {
		cmd := run(t, "", append([]string{"tail", "--brokers", c.Addrs[0], "--no-follow", "--json"}, args...)...)
		return ids(t, cmd.expect(0).stdout.String())
	}
	if got := tail(); got != "" {
		t.Errorf("empty logs gave %q", got)
	}

	client, now := c.client(kgo.TransactionalID("processor")), time.Now()
	transact(t, client, kgo.TryCommit,
		outcomeRecord(0, "third", "review", now), outcomeRecord(1, "first", "dead_lettered", now.Add(-2*time.Second)),
		outcomeRecord(0, "second", "delivered", now.Add(-time.Second)), &kgo.Record{Topic: "reminders_error", Value: []byte("junk")})
	transact(t, client, kgo.TryAbort, outcomeRecord(1, "aborted", "review", now), outcomeRecord(2, "aborted", "review", now))
	if got := tail(); got != "first second third" {
		t.Errorf("got %q, want the committed outcomes, oldest first", got)
	}
	if got := tail("--outcome", "Dead-Lettered,review"); got != "first third" {
		t.Errorf("the filter let %q through", got)
	}
}

func TestTailEndsInACompactedGap(t *testing.T) {
	c := newCluster(t)
	if err := c.Fake.CreateTopic("reminders_error", 1, map[string]string{"cleanup.policy": "compact", "delete.retention.ms": "0"}); err != nil {
		t.Fatal(err)
	}
	client, old := c.client(kgo.TransactionalID("processor")), time.Now().Add(-time.Hour)
	transact(t, client, kgo.TryCommit, outcomeRecord(0, "kept", "review", old), outcomeRecord(0, "gone", "review", old))
	transact(t, client, kgo.TryCommit, &kgo.Record{Topic: "reminders_error", Key: []byte("gone"), Timestamp: old})
	c.Fake.Compact()
	if got := ids(t, run(t, "", "tail", "--config", c.config, "--no-follow", "--json").expect(0).stdout.String()); got != "kept" {
		t.Errorf("got %q, want kept", got)
	}
}

func TestTailFollows(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for timers")
	}
	c := newCluster(t, "reminders_error")
	client := c.client(kgo.TransactionalID("processor"))
	transact(t, client, kgo.TryCommit, outcomeRecord(0, "old", "review", time.Now()))
	fromEnd := start(t, nil, "tail", "--config", c.config, "--json")
	fromStart := start(t, nil, "tail", "--config", c.config, "--json", "--from-start")
	fromEnd.await("Following")
	fromStart.await("Following")

	transact(t, client, kgo.TryAbort, outcomeRecord(0, "aborted", "review", time.Now()))
	transact(t, client, kgo.TryCommit, outcomeRecord(0, "new", "review", time.Now()))
	if err := c.Fake.CreateTopic("reminders_success", 1, nil); err != nil {
		t.Fatal(err)
	}
	transact(t, client, kgo.TryCommit, outcomeRecord(0, "latest", "delivered", time.Now()))
	for cmd, want := range map[*command]string{fromEnd: "new latest", fromStart: "old new latest"} {
		cmd.await("latest")
		cmd.interrupt()
		if got := ids(t, cmd.expect(0).stdout.String()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestUsersTextCannotControlTheTerminal(t *testing.T) {
	const id = "é\x1b[2J\r\nforged\u009b\u202e\x7f\U000e0001"
	c := newCluster(t, "reminders", "reminders_error")
	transact(t, c.client(kgo.TransactionalID("processor")), kgo.TryCommit, outcomeRecord(0, id, "review", time.Now()))
	asJSON := run(t, "", "tail", "--config", c.config, "--no-follow", "--json").expect(0).stdout.String()
	if got := ids(t, asJSON); got != id {
		t.Errorf("--json changed the id to %q", got)
	}
	for _, text := range []string{
		asJSON,
		run(t, "", "tail", "--config", c.config, "--no-follow").expect(0, `é\u001b[2J`).stdout.String(),
		run(t, "", "send", "--config", c.config, "--id", "a", "--destination", id).expect(1).stderr.String(),
	} {
		if strings.ContainsFunc(strings.TrimSuffix(text, "\n"), func(r rune) bool { return !unicode.IsGraphic(r) }) {
			t.Errorf("printed %q", text)
		}
	}
}

func TestMistakesNameTheFix(t *testing.T) {
	c := newCluster(t)
	t.Chdir(t.TempDir())
	run(t, "", "tail").expect(1, "--config", "--brokers")
	run(t, "", "tial").expect(exitUsage, "did you mean tail")
	run(t, "", "tail", "--outcome", "failed").expect(exitUsage, "dead_lettered")
	run(t, "", "tail", "--brokers", c.Addrs[0], "--topic", "typo").expect(1, "typo_error does not exist")
}
