package router

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/wire"
)

func TestTicketsWaitOutTheirOwnTier(t *testing.T) {
	const short, long = time.Second, time.Hour
	w := newWorld(t, short, long)
	r := w.start()
	w.await("the router to be ready", func() bool { return r.Ready() == nil })

	now := time.Now()
	fresh := w.ticket(short, 1, "fresh", now)
	fresh.Partition = 0
	w.produce(fresh, w.ticket(long, 0, "nearly", now.Add(2*time.Second-long)), w.ticket(long, 0, "waiting", now))

	got := w.released(2)
	w.onTime(got["fresh"], now.Add(short))
	w.onTime(got["nearly"], now.Add(2*time.Second))
	rec := got["fresh"]
	if rec.Partition != 1 || !bytes.Equal(rec.Value, fresh.Value) || len(rec.Headers) != 1 ||
		rec.Headers[0].Key != contract.HeaderInboxKind || string(rec.Headers[0].Value) != contract.InboxTicket {
		t.Errorf("inbox record is %s on partition %d with %q", rec.Value, rec.Partition, rec.Headers)
	}

	if err := r.stop(); err != nil {
		t.Fatal(err)
	}
	if s, l := w.committed(short, 0), w.committed(long, 0); s != 1 || l != 1 {
		t.Errorf("committed offsets are %d and %d, want 1 and 1: the waiting ticket must be read again", s, l)
	}
	for _, name := range []string{"duebell_tickets_released_total", "duebell_tier_lateness_seconds"} {
		if n := r.total(name); n != 2 {
			t.Errorf("%s counts %d, want 2", name, n)
		}
	}
}

func TestFutureTimestampsHoldATierForOneDelay(t *testing.T) {
	const tier, n = 3 * time.Second, 3 * pauseAt
	w := newWorld(t, tier)
	records := w.tickets(tier, 0, n, time.Now().AddDate(5, 0, 0))
	// Padding spreads the tickets over several fetches.
	padded := w.connect(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(fetchBytes/2))
	for _, rec := range records {
		rec.Value = append(rec.Value, bytes.Repeat([]byte{' '}, 300)...)
	}
	if err := padded.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
	r := w.start()
	w.await("the partition to be paused", r.pauses(1))
	latest := time.Now().Add(tier + slack)
	if held, _ := r.held(); held >= n {
		t.Errorf("the router holds all %d tickets in memory", held)
	}
	for _, rec := range w.released(n) {
		if rec.Timestamp.After(latest) {
			t.Fatalf("ticket %s is stamped %v, want by %v", rec.Key, rec.Timestamp, latest)
		}
	}
}

func TestPausedPartitionThatMovesAwayAndBackIsReleasedOnTime(t *testing.T) {
	const tier, each = time.Hour, pauseAt + 10
	w := newWorld(t, tier)
	due := time.Now().Add(10 * time.Second)
	w.produce(slices.Concat(w.tickets(tier, 0, each, due.Add(-tier)), w.tickets(tier, 1, each, due.Add(-tier)))...)

	a := w.start()
	w.await("A to pause both partitions", a.pauses(2))
	b := w.start()
	w.await("B to take one and pause it", b.pauses(1))
	w.await("A to keep the other", a.pauses(1))
	if err := b.stop(); err != nil {
		t.Fatal(err)
	}
	for _, rec := range w.released(2 * each) {
		w.onTime(rec, due)
	}
}

func TestRefusedInboxWriteIsReportedAndRetried(t *testing.T) {
	t.Parallel()
	for _, refusal := range []*kerr.Error{kerr.TopicAuthorizationFailed, kerr.NotEnoughReplicas} {
		t.Run(refusal.Message, func(t *testing.T) {
			const tier = time.Second
			w := newWorld(t, tier)
			inbox := w.settings.Topics.Inbox()
			fault := w.fake.Fault(kfake.Fault{
				Keys: []kmsg.Key{kmsg.Produce}, Topic: inbox, Partitions: []int32{0}, Err: refusal, Count: -1,
			})
			w.produce(w.ticket(tier, 0, "held", time.Now()), w.ticket(tier, 1, "free", time.Now()))
			r := w.start()
			w.await("readiness to name the inbox", func() bool {
				err := r.Ready()
				return err != nil && strings.Contains(err.Error(), inbox)
			})
			w.await("the other partition to be committed", func() bool { return w.committed(tier, 1) == 1 })
			if at := w.committed(tier, 0); at != 0 {
				t.Fatalf("offset %d was committed before the inbox had the ticket", at)
			}

			fault.Remove()
			w.released(2)
			w.await("recovery", func() bool { return r.Ready() == nil && w.committed(tier, 0) == 1 })
		})
	}
}

func TestJunkIsCountedAndSkipped(t *testing.T) {
	const tier = time.Second
	w := newWorld(t, tier)
	junk := [][]byte{
		nil, []byte("hello"), []byte(`{"id":"an event"}`), []byte(`{"version":7}`),
		contract.Ticket{ID: "no such shard", Shard: shards}.Encode(),
		contract.Ticket{ID: strings.Repeat("x", maxTicketBytes)}.Encode(),
	}
	for _, value := range junk {
		w.produce(&kgo.Record{Topic: w.settings.Topics.Retry(tier), Value: value})
	}
	w.produce(w.ticket(tier, 0, "real", time.Now()))
	r := w.start()
	if got := w.released(1); got["real"] == nil || len(got) != 1 {
		t.Errorf("the inbox has %v, want only the real ticket", got)
	}
	w.await("the junk to be committed", func() bool { return w.committed(tier, 0) == int64(len(junk))+1 })
	if n := r.total("duebell_tickets_skipped_total"); n != len(junk) {
		t.Errorf("counted %d skipped records, want %d", n, len(junk))
	}
}

func TestAbortedTicketsStayAndMarkersAreCommitted(t *testing.T) {
	const tier = time.Second
	w := newWorld(t, tier)
	processor := w.connect(kgo.TransactionalID("processor"))
	for _, id := range []string{"aborted", "committed"} {
		if err := errors.Join(
			processor.BeginTransaction(),
			processor.ProduceSync(t.Context(), w.ticket(tier, 0, id, time.Now())).FirstErr(),
			processor.EndTransaction(t.Context(), id == "committed"),
		); err != nil {
			t.Fatal(err)
		}
	}
	r := w.start()
	w.await("the group's lag to reach zero", func() bool { return w.committed(tier, 0) == 4 })
	if got := w.released(1); got["committed"] == nil || r.total("duebell_tickets_released_total") != 1 {
		t.Errorf("the inbox has %v, want only the committed ticket", got)
	}
}

func TestNewerTicketStopsTheRouter(t *testing.T) {
	const tier = time.Second
	w := newWorld(t, tier)
	w.produce(&kgo.Record{Topic: w.settings.Topics.Retry(tier), Value: []byte(`{"version":99,"id":"a","due":"tomorrow"}`)})
	r := w.start()
	select {
	case <-r.ended:
	case <-time.After(patience):
	}
	if err := r.stop(); !errors.Is(err, wire.ErrNewer) {
		t.Fatalf("Run returned %v, want wire.ErrNewer", err)
	}
	if at := w.committed(tier, 0); at != 0 {
		t.Errorf("offset %d was committed past the ticket", at)
	}
}

func TestNoTiersIdles(t *testing.T) {
	r := newWorld(t).start()
	if err := errors.Join(r.Ready(), r.stop()); err != nil {
		t.Fatal(err)
	}
}

func TestStopDoesNotWaitForADeadBroker(t *testing.T) {
	const tier = time.Second
	w := newWorld(t, tier)
	w.produce(w.ticket(tier, 0, "stranded", time.Now().AddDate(1, 0, 0)))
	r := w.start()
	w.await("the ticket to be read", func() bool { held, _ := r.held(); return held == 1 })
	w.fake.Close()
	w.await("the router to notice", func() bool { return r.Ready() != nil })
	start := time.Now()
	if err := r.stop(); err != nil || time.Since(start) > stopGrace+slack {
		t.Errorf("stopped after %v with %v", time.Since(start), err)
	}
}
