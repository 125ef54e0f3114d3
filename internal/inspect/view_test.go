package inspect_test

import (
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// counts returns a status as "state reason region" and how many.
func (w *world) counts() map[string]int64 {
	w.Helper()
	counts := map[string]int64{}
	for _, g := range w.ask(query.Question{Status: true}).Groups {
		counts[g.State+" "+g.Reason+" "+g.Region] += g.Count
	}
	return counts
}

func TestStatusCountsRemindersAndNotCancelsThatCameFirst(t *testing.T) {
	w := newWorld(t, 1)
	w.send(contract.Event{ID: "first", Region: "eu", Type: "rent"})
	w.pass(time.Minute)
	w.send(contract.Event{ID: "second", Region: "eu", Type: "rent"})
	w.send(contract.Event{ID: "unseen", Action: contract.Cancel})

	groups := w.ask(query.Question{Status: true}).Groups
	want := query.Labels{State: "eligible", Destination: "sms", Region: "eu", Type: "rent"}
	if len(groups) != 1 || groups[0].Labels != want || groups[0].Count != 2 || !groups[0].Oldest.Equal(nine) {
		t.Errorf("the groups are %+v, want two of %+v since nine", groups, want)
	}
}

func TestDueRemindersOfAHeldLaneReadAsDeferredWhileTheShardServes(t *testing.T) {
	w := newWorld(t, 1)
	w.send(contract.Event{ID: "held", Region: "eu"})
	w.send(contract.Event{ID: "free", Region: "us"})
	w.send(contract.Event{ID: "later", Region: "eu", NotBefore: w.in(time.Hour)})
	w.setLane("sms", "eu", pace{heldBy: delivery.Paused})

	want := map[string]int64{"deferred paused eu": 1, "eligible  us": 1, "scheduled not_yet_eligible eu": 1}
	if got := w.counts(); !maps.Equal(got, want) {
		t.Errorf("the counts are %v, want %v", got, want)
	}
	if got := w.list(query.Filter{Reason: []string{"paused"}}); !slices.Equal(got, []string{"held"}) {
		t.Errorf("the paused are %q", got)
	}

	w.Shards[0].Phase = "catching_up"
	if got := w.counts(); got["eligible  eu"] != 1 {
		t.Errorf("while it catches up, the counts are %v", got)
	}
}

func TestShardThatIsNotRestoredOrWasLetGoGivesOnlyItsPhase(t *testing.T) {
	w := newWorld(t, 3)
	for w.shard = range 3 {
		w.send(contract.Event{ID: "rent"})
	}
	w.Shards[1].Store, w.Shards[1].Phase, w.Shards[1].RestoreRemaining = nil, "restoring", 40
	w.Shards[2].Held = func() bool { return false }

	replies := w.askAll(query.Question{Status: true})
	if !replies[0].Restored || len(replies[0].Groups) != 1 || replies[0].Shard != w.Shards[0].Shard {
		t.Errorf("the shard that serves says %+v", replies[0])
	}
	for _, number := range []int{1, 2} {
		if want := (query.ShardReply{Shard: w.Shards[number].Shard}); !reflect.DeepEqual(replies[number], want) {
			t.Errorf("shard %d says %+v, want %+v", number, replies[number], want)
		}
	}
}

func TestStatusListsPausesAndFailsOnOneThatCannotBeRead(t *testing.T) {
	w := newWorld(t, 1)
	pause := query.Pause{Scope: query.Scope{Destination: "sms"}, Actor: "ana", Note: "provider outage", At: nine}
	w.note(statestore.KindPause, "sms", query.Encode(pause))
	if got := w.ask(query.Question{Status: true}).Pauses; !slices.Equal(got, []query.Pause{pause}) {
		t.Errorf("the pauses are %+v", got)
	}

	w.note(statestore.KindPause, "mail", []byte("\xffjunk"))
	if replies, err := w.Answer(t.Context(), query.Question{Status: true}); err == nil {
		t.Errorf("a damaged pause reads as %+v", replies)
	}
}

func receipt(operation string, applied int64) query.Receipt {
	return query.Receipt{Action: query.Action{Operation: operation, Applied: applied, Skipped: map[string]int64{}}}
}

func TestReceiptIsFoundByItselfOrAsTheLatestOfItsSum(t *testing.T) {
	w := newWorld(t, 2)
	w.note(statestore.KindAction, "alone/1", query.Encode(receipt("alone", 3)))
	w.note(statestore.KindAction, query.SumName("summed/2"), query.Encode(receipt("summed", 5).AddedTo(receipt("summed", 100), 2)))

	names := []string{"alone/1", "alone/2", "summed/2", "summed/3", "unknown/1"}
	got := w.ask(query.Question{Receipts: map[int32][]string{0: names}}).Receipts
	if want := []query.Receipt{receipt("alone", 3), receipt("summed", 5)}; !reflect.DeepEqual(got, want) {
		t.Errorf("the receipts are %+v, want %+v", got, want)
	}
	if got := w.ask(query.Question{Receipts: map[int32][]string{1: names}}).Receipts; got != nil {
		t.Errorf("a shard that was not asked gives %+v", got)
	}
}

func TestLatestActionsAreCountedByOperationAndNameNoReminder(t *testing.T) {
	w := newWorld(t, 1)
	// Operation ids sort newest first.
	for name, r := range map[string]query.Receipt{"a/1": receipt("a", 1), "a/2": receipt("a", 2), "b/1": receipt("b", 3), "c/1": receipt("c", 4)} {
		r.SkippedIDs = []string{"rent"}
		w.note(statestore.KindAction, name, query.Encode(r))
	}
	got := w.ask(query.Question{Actions: 2}).Receipts
	if want := []query.Receipt{receipt("a", 1), receipt("a", 2), receipt("b", 3)}; !reflect.DeepEqual(got, want) {
		t.Errorf("the receipts are %+v, want %+v", got, want)
	}
}
