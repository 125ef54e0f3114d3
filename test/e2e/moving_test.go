package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

// begin returns a producer that is in a transaction, and writes to the input's first partition.
func begin(s *stack.Stack, name string) *kgo.Client {
	producer, err := stream.Cluster{Brokers: s.Broker.Addrs}.Client(kgo.TransactionalID(s.Names.Name+"-"+name),
		kgo.TransactionTimeout(5*time.Minute), kgo.DefaultProduceTopic(s.Names.Input), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	s.Must(err)
	s.T.Cleanup(producer.Close)
	s.Must(producer.BeginTransaction())
	return producer
}

func TestAProducersOpenTransactionHoldsOnlyWhatItWouldCancel(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]kgo.TransactionEndTry{"committed": kgo.TryCommit, "aborted": kgo.TryAbort} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, heldByRate).SpendBursts()
			p := s.Processor("a")
			blocked, other := idOnShard("account", 0, 3), idOnShard("account", 1, 3)
			wanted := append(stack.Events("here", 5, event{"key": blocked}), stack.Events("there", 5, event{"key": other})...)
			doubted := []event{{"id": "by-id", "key": blocked}, {"id": "keyless", "key": other}, {"id": "by-key", "key": "whole"}}
			s.Send(append(doubted, wanted...)...)
			s.WaitConsumed()
			p.Stop()

			producer := begin(s, "producer")
			s.Must(producer.ProduceSync(s.Context(), event{"action": "cancel", "id": "by-id", "key": blocked}.Record(),
				event{"action": "cancel", "id": "keyless"}.Record(), event{"action": "cancel", "key": "whole"}.Record()).FirstErr())

			// Behind that, another producer thinks better of a cancel.
			regretful := begin(s, "regretful")
			s.Must(regretful.ProduceSync(s.Context(), event{"action": "cancel", "key": blocked, "id": wanted[0]["id"]}.Record()).FirstErr())
			s.Must(regretful.EndTransaction(s.Context(), kgo.TryAbort))
			// The broker begins no other transaction for it until the marker is written.
			s.Must(regretful.BeginTransaction())
			s.Must(regretful.ProduceSync(s.Context(), event{"id": "next", "key": blocked}.Record()).FirstErr())
			s.Must(regretful.EndTransaction(s.Context(), kgo.TryAbort))

			s.Configure("")
			p = s.Processor("a")
			s.ExpectAll(wanted, 1, delivered)
			s.Until("status told of those that are held", func() bool {
				_, status := p.Get("/v1/status")
				return strings.Contains(status, "held until a cancel or a reschedule has been read")
			})
			s.ExpectAll(doubted, 0)
			s.Must(producer.EndTransaction(s.Context(), end))
			if end == kgo.TryCommit {
				s.ExpectAll(doubted, 0, cancelled)
			} else {
				s.ExpectAll(doubted, 1, delivered)
			}
		})
	}
}

func TestCommitsTooSlowForAnyCallAreReportedAndStartWindowMendsThem(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1\nkafka: {session_timeout: 12s}")
	proxy := s.Proxy()
	p := proxy.Processor("a")
	slow := func(_ kmsg.Request, forward func() kmsg.Response) kmsg.Response {
		time.Sleep(2100 * time.Millisecond)
		return forward()
	}
	proxy.Intercept(kmsg.EndTxn, slow)
	s.Send(event{"id": "rent"})
	p.NotReady("set start_window to")
	if n := p.Metric("duebell_commits_too_slow_total"); n < 2 || s.Receiver.Total() > 0 {
		t.Errorf("%v commits were counted as too slow, and %d calls made", n, s.Receiver.Total())
	}
	p.Stop()

	s.Configure("partitions: 1\nkafka: {session_timeout: 12s}\nstart_window: 6s")
	answer := make(chan struct{})
	s.Receiver.Script("rent", receiver.Hold(answer))
	proxy.Processor("a")
	s.WaitCalls("rent", 1)
	// A new owner must wait out the wider window too.
	if lease := s.WaitState("rent", delivery.Leased).Lease; lease.Expires.Sub(lease.Start) != (6+15)*time.Second {
		t.Errorf("the lease lasts %s", lease.Expires.Sub(lease.Start))
	}
	proxy.Intercept(kmsg.EndTxn, nil)
	close(answer)
	s.Expect("rent", 1, delivered)
}

// threeProcessors returns once each serves one of the three shards.
func threeProcessors(s *stack.Stack) []*stack.Process {
	all := []*stack.Process{s.Processor("a"), s.Start("processor", "b"), s.Start("processor", "c")}
	for _, p := range all[1:] {
		p.Ready()
	}
	s.Until("each served a shard", func() bool {
		return all[0].Metric("duebell_shard_serving") == 1 && all[1].Metric("duebell_shard_serving") == 1 && all[2].Metric("duebell_shard_serving") == 1
	})
	return all
}

func TestOneKeyHasTheWholeFleetsBudget(t *testing.T) {
	t.Parallel()
	// A third of this would take longer than a test may wait.
	s := stack.New(t, "tokens: {operate: secret}\ndestinations: {daily: {rate: 30/d, burst: 30}, fast: {rate: 60/s, burst: 6}}")
	threeProcessors(s)
	daily := stack.Events("daily", 40, event{"destination": "daily", "key": "one"})
	fast := stack.Events("fast", 200, event{"destination": "fast", "key": "one"})
	s.Send(append(daily, fast...)...)
	s.ExpectAll(fast, 1, delivered)
	expectRateCeiling(s, "fast", 60, 6+3)
	s.ExpectAll(daily[:29], 1, delivered)
	s.ExpectAll(daily[33:], 0)
}

func TestADailyQuotaStartsFullAndOutlastsARestart(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "destination_defaults: {rate: 10/d, burst: 10}")
	p := s.Processor("a")
	events := stack.Events("r", 15, event{"key": "one"})
	s.Send(events[:4]...)
	s.ExpectAll(events[:4], 1, delivered)
	p.Stop()
	s.Processor("b")
	s.Send(events[4:]...)
	s.ExpectAll(events[:10], 1, delivered)
	s.ExpectAll(events[10:], 0)
}

func TestA429HoldsTheWholeFleetThroughARestart(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "destinations: {sms: {}, mail: {}}")
	s.Receiver.Script("throttled", receiver.Throttle("1200"))
	all := threeProcessors(s)
	s.Send(event{"id": "throttled", "destination": "sms"})
	s.WaitState("throttled", delivery.Deferred)
	// The others are told four times a second.
	time.Sleep(2 * time.Second)
	expectHeld := func(round string) {
		for shard := range int32(3) {
			key := idOnShard("account", shard, 3)
			s.Send(event{"id": round + "-sms-" + key, "key": key, "destination": "sms"}, event{"id": round + "-mail-" + key, "key": key, "destination": "mail"})
			s.Expect(round+"-mail-"+key, 1, delivered)
			s.Expect(round+"-sms-"+key, 0)
		}
	}
	expectHeld("first")
	for _, p := range all {
		p.Stop()
	}
	// Any shard may be the first to serve again.
	kept := map[int32]bool{}
	for _, r := range s.Records(s.Names.Changelog()) {
		if r.Key[0] == statestore.KindHold {
			kept[r.Partition] = true
		}
	}
	if len(kept) != 3 {
		t.Errorf("the hold is in the shards %v", kept)
	}
	s.Processor("d")
	expectHeld("second")
}

func TestOrdersPassUnreadInputAndAnswersTellOfIt(t *testing.T) {
	t.Parallel()
	const backlog = 80_000
	s := stack.New(t, "partitions: 1")
	proxy := s.Proxy()
	p := proxy.Processor("a")
	o := operatorOf(s, p)
	proxy.Intercept(kmsg.EndTxn, func(_ kmsg.Request, forward func() kmsg.Response) kmsg.Response {
		time.Sleep(300 * time.Millisecond)
		return forward()
	})
	var records []*kgo.Record
	for _, e := range stack.Events("later", backlog, event{"not_before": stack.In(time.Hour)}) {
		records = append(records, e.Record())
	}
	s.ProduceBatch(0, kgo.ZstdCompression(), records)
	s.Until("it had begun to read", func() bool { return p.Metric("duebell_reminders") > 0 })
	o.does(exitOK, "pause --destination default")
	assert.Less(t, p.Metric("duebell_reminders"), float64(backlog))
	o.sees(anyExit, "status", "records of the input are still unread")
	o.does(exitNotFound, "show later79999", "still unread")
	o.does(exitNotFound, "cancel later79999", "still unread")
	o.does(exitOK, "cancel --state scheduled --limit 1", "still unread")
	o.does(exitOK, "cancel --state scheduled --limit 1 --yes", "still unread")
}
