package ledger

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

var now = time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)

// alone stands for the scheduler and the outbox.
type alone struct {
	source    dispatch.Source
	withdrawn []string
}

func (a *alone) Offer(_ dispatch.Queue, s dispatch.Source) { a.source = s }
func (a *alone) Withdraw(q dispatch.Queue, _ dispatch.Source) {
	a.withdrawn = append(a.withdrawn, q.Region)
}
func (*alone) RunLength(*dispatch.Job) int                           { return 1 }
func (*alone) Publish(*contract.Outcome)                             {}
func (*alone) Changed(*delivery.Record, delivery.Effects, time.Time) {}
func (*alone) LeaseExpired(string)                                   {}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newStore(t *testing.T) *statestore.Shard {
	store := must(statestore.Open(t.TempDir(), statestore.Options{Log: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { must(0, store.Close()) })
	return must(store.Shard(0))
}

func serving(t *testing.T) (*Shard, *alone) {
	cfg := must(config.Parse("test.yaml", []byte("destinations: {default: {url: 'http://receiver.invalid'}}")))
	a := new(alone)
	s := Open(must(Load(0, newStore(t), nil)), &Shared{Destinations: cfg.Destinations, Scheduler: a, Log: slog.New(slog.DiscardHandler)}, new(Calls), a, now)
	t.Cleanup(func() { s.Close(nil) })
	s.Ahead.Looked(Unread{})
	s.Tick(now)
	return s, a
}

func schedule(s *Shard, id string, deadline time.Duration) {
	a := &delivery.Arrival{Timestamp: contract.At(now)}
	a.Action, a.ID, a.Key, a.Destination, a.Deadline, a.Payload = contract.Schedule, id, id, "default", contract.At(now.Add(deadline)), []byte("{}")
	s.Accept(a, false, now)
}

func commit(s *Shard) {
	txn := s.Seal(now)
	txn.Changes()
	s.Apply(txn, 0, now)
}

func TestAQueueLongerThanItsWindowComesOutWholeAndInOrder(t *testing.T) {
	s, a := serving(t)
	const n = 3 * maxWindow
	for i := range n {
		place := i * 7 % n
		schedule(s, fmt.Sprint(place), time.Hour+time.Duration(place)*time.Second)
		if i%100 == 99 {
			commit(s)
		}
	}
	commit(s)
	for i := range n {
		if _, ok := a.source.Peek(); !ok {
			t.Fatalf("it ends after %d", i)
		}
		if work, _ := a.source.Take(now); work.Record.ID != fmt.Sprint(i) {
			t.Fatalf("%s came in place %d", work.Record.ID, i)
		}
	}
}

func TestCheckNoticesAReminderThatWasTakenAndForgotten(t *testing.T) {
	s, a := serving(t)
	schedule(s, "a", time.Hour)
	commit(s)
	stored := slices.Values([]*delivery.Record{must(s.store.Record("a"))})
	if err := s.Check(stored); err != nil {
		t.Fatal(err)
	}
	a.source.Take(now)
	if err := s.Check(stored); err == nil || !strings.HasPrefix(err.Error(), AlwaysOffered) {
		t.Errorf("got %v", err)
	}
}

func TestLoadNamesANoteThatItCannotReadOrSkipsIt(t *testing.T) {
	for _, kind := range []byte{statestore.KindPause, statestore.KindKeyCancel, statestore.KindUnsure, statestore.KindHold, statestore.KindReserves} {
		store := newStore(t)
		must(0, store.Restore([]statestore.Change{{Key: statestore.Key(kind, "x"), Value: []byte{0}}}, statestore.Checkpoint{}))
		if _, err := Load(0, store, nil); !errors.Is(err, wire.ErrMalformed) || !strings.Contains(err.Error(), fmt.Sprintf(`"%cx"`, kind)) {
			t.Errorf("%c gave %v", kind, err)
		}
		skipped := 0
		r := must(Load(0, store, func(error) { skipped++ }))
		if skipped != 1 || len(r.orders.pauses)+len(r.cancels.pending) > 0 || r.unsure != nil {
			t.Errorf("%c: skipped %d, and loaded %+v", kind, skipped, r)
		}
	}
}

func TestQueuesAreWithdrawnInAFixedOrder(t *testing.T) {
	s, a := serving(t)
	for i := range 50 {
		s.offer(statestore.Queue{Kind: statestore.Calls, Destination: "default", Region: fmt.Sprint(i)}, true)
	}
	s.Drain()
	if len(a.withdrawn) != 50 || !slices.IsSorted(a.withdrawn) {
		t.Errorf("they were withdrawn as %v", a.withdrawn)
	}
}
