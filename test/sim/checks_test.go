package sim

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
)

// The checks, by name.
const (
	neverLost       = "never lost"
	neverTwice      = "never twice"
	onTime          = "on time"
	cancelWins      = "a cancel wins"
	withinRate      = "within the rate"
	oneOutcome      = "one outcome"
	inOrder         = "in order"
	trueLedger      = "the ledger is true"
	leaseFirst      = "lease before call"
	pauseHolds      = "a pause holds"
	appliedOnce     = "a command applies once"
	knownStaysKnown = "what is known stays known"
	cleanRestart    = "no unknowns without a crash"
)

// watchCall judges a call as it arrives. t is the caller's takeover of the shard, if it has one.
func (w *world) watchCall(this *call, t *takeover) {
	r, tookOver := this.reminder, time.Time{}
	if t != nil {
		tookOver = t.began
	}
	w.note("call %s", r.id)
	switch {
	case r.effects > 0 && (r.destination != "resent" || r.record.Unknown == delivery.NoReason):
		w.breach(neverTwice, "%s was called after a call that took effect", r.id)
	case r.record.State != delivery.Leased:
		w.breach(leaseFirst, "%s was called while the log has it %s", r.id, r.record.State)
	case w.now.Before(r.earliest(tookOver)) || contract.At(w.now) < r.record.NotBefore || !r.deadline.IsZero() && w.now.After(r.deadline):
		w.breach(onTime, "%s was called outside %s to %s", r.id, r.earliest(tookOver), r.deadline)
	case !r.cancelledAt.IsZero() && r.cancelledAt.Before(tookOver):
		w.breach(cancelWins, "%s was cancelled before this owner took over", r.id)
	case w.pausedIn[r.home] && w.paused.Destination == r.destination:
		w.breach(pauseHolds, "%s was called while %s is paused", r.id, r.destination)
	}
	r.calls++
	if this.tookEffect {
		r.effects++
	}
	w.calls = append(w.calls, this)

	if r.destination != "ordered" && r.destination != "limited" {
		return
	}
	seen := 0
	for _, earlier := range slices.Backward(w.calls) {
		switch {
		case r.destination == "ordered" && earlier.key == r.key && earlier.produced > r.produced:
			w.breach(inOrder, "%s was called after %s", r.id, earlier.id)
		case r.destination == "limited" && earlier.destination == "limited":
			seen++
			if window := w.now.Sub(earlier.at); float64(seen) > rate*window.Seconds()+burst+float64(len(w.nodes)) {
				w.breach(withinRate, "%d calls came in %s", seen, window)
			}
		}
	}
}

// watchLedger judges a changelog record as it is committed.
func (w *world) watchLedger(row *kgo.Record) {
	switch row.Key[0] {
	case statestore.KindPause:
		w.pausedIn[row.Partition] = row.Value != nil
	case statestore.KindAction:
		name := fmt.Sprint(row.Partition, strings.Replace(string(row.Key), "-again", "", 1))
		if w.receipts[name] {
			w.breach(appliedOnce, "%s has a second receipt", row.Key)
		}
		w.receipts[name] = true
	case statestore.KindRecord:
		w.watchRecord(row)
	}
}

func (w *world) watchRecord(row *kgo.Record) {
	r := w.reminders[string(row.Key[1:])]
	if row.Partition != r.home {
		return // a cancel without a key leaves a mark on every shard
	}
	next, err := delivery.DecodeRecord(r.id, row.Value)
	w.must(err)
	switch old := r.record; {
	case old.State.Final() && next.State != old.State:
		w.breach(trueLedger, "%s went from %s to %s", r.id, old.State, next.State)
	case old.Cancel != nil && next.State == delivery.Leased && next.Lease.Token != old.Lease.Token:
		w.breach(cancelWins, "%s was leased with a cancel in the ledger", r.id)
	case next.Unknown == delivery.LeaseExpired && w.gentle:
		w.breach(cleanRestart, "the lease of %s ran out", r.id)
	}
	if next.State == delivery.Leased && next.Lease.Token != r.record.Lease.Token {
		r.leasedAt, r.leasedBy = w.now, w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.name == next.Lease.Owner })]
	}
	r.record = next
}

// audit judges the end of a run.
func (w *world) audit() {
	outcomes := map[string][]string{}
	for _, topic := range []string{w.cfg.Topics.Error(), w.cfg.Topics.Success()} {
		records, _ := w.log.read(place{topic, 0}, 0)
		for _, record := range records {
			var o struct{ ID, Outcome, Reason string }
			w.must(json.Unmarshal(record.Value, &o))
			if o.Outcome == "review" && o.Reason == "lease_expired" {
				o.Outcome = ranOut
			}
			if o.Outcome != "rejected" {
				outcomes[o.ID] = append(outcomes[o.ID], o.Outcome)
			}
		}
	}
	for _, id := range w.ids {
		r, got := w.reminders[id], outcomes[id]
		state := r.record.State
		got = withoutSettled(got)
		if r.operated && len(got) > 1 && contract.IsFailure(got[0]) {
			got = got[1:] // it was replayed or resolved
		}
		// A cancel may follow a failure, so that no replay sends it.
		if len(got) == 2 && got[1] == "suppressed" && (got[0] == "dead_lettered" || got[0] == "expired") {
			got = got[1:]
		}
		switch {
		case !state.Ended() && state != delivery.Review:
			w.breach(neverLost, "%s is still %s: %+v", id, state, r.record)
		case r.record.Reason == delivery.MaxAgeReached && r.destination != "lined": // where a review holds its key
			w.breach(neverLost, "%s was held until max_age, long after the last fault: %+v", id, r.record)
		case !slices.Equal(got, []string{state.String()}):
			w.breach(oneOutcome, "%s is %s with outcomes %v", id, state, got)
		case state != delivery.Review && (state == delivery.Delivered) != (r.effects > 0):
			w.breach(trueLedger, "%s is %s and took effect %d times", id, state, r.effects)
		case !r.cancelledAt.IsZero() && state.Ended() && !state.Final():
			w.breach(cancelWins, "%s was cancelled, yet a replay could send it", id)
		}
		w.auditStore(r)
		w.auditEvidence(r)
	}
}

// ranOut stands for the review of a lease that ran out.
const ranOut = "ran out"

// withoutSettled drops each such review that another outcome has followed, as after a late result.
func withoutSettled(outcomes []string) []string {
	left := slices.DeleteFunc(slices.Clone(outcomes), func(outcome string) bool { return outcome == ranOut })
	if n := len(outcomes); n > 0 && outcomes[n-1] == ranOut {
		left = append(left, "review")
	}
	return left
}

func (w *world) auditStore(r *reminder) {
	store, err := w.owners[r.home].store.Shard(r.home)
	w.must(err)
	stored, err := store.Record(r.id)
	w.must(err)
	body, err := store.Body(r.id)
	w.must(err)
	if stored == nil || !reflect.DeepEqual(*stored, r.record) || (body != nil) != stored.HasBody() {
		w.breach(trueLedger, "the store has %+v and the log %+v", stored, r.record)
	}
}
