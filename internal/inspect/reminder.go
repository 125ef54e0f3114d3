package inspect

import (
	"encoding/hex"
	"fmt"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

func (r reading) row(record *delivery.Record) query.Row {
	cursor := statestore.ListCursor(record)
	row := query.Row{
		ID: record.EventID(), Copy: record.Copy, Key: record.Key, Detail: record.Detail, Attempts: record.Attempts, Throttles: record.Throttles,
		Labels: r.labels(record.State, record.Reason, record.Destination, record.Region, record.Type),
		Since:  cursor.Time().Time(), Created: record.Created.Time(), Changed: record.Changed.Time(),
		NotBefore: record.NotBefore.Time(), Deadline: record.Deadline.Time(), Expires: record.Expires.Time(),
		Shard: r.shard.Number, Cursor: query.Cursor{Rank: cursor.Rank, Seq: cursor.Seq, Shard: r.shard.Number},
	}
	if next := max(record.NextAttempt, record.Opens); next > contract.At(r.Now) {
		row.NextAttempt = next.Time()
	}
	return row
}

func (r reading) show(id string, withPayload bool, reply *query.ShardReply) error {
	first, err := r.shard.Store.Record(id)
	if first == nil || err != nil || first.State == delivery.CancelledAhead {
		reply.CancelledAhead = first != nil
		return err
	}
	others, err := first.OtherCopies(r.shard.Store.Record)
	if err == nil {
		reply.Reminder, err = r.describe(first, withPayload)
	}
	for i := 0; i < len(others) && err == nil; i++ {
		var shown *query.Reminder
		if shown, err = r.describe(others[i], withPayload); err == nil {
			reply.OtherCopies = append(reply.OtherCopies, *shown)
		}
	}
	return err
}

func (r reading) describe(record *delivery.Record, withPayload bool) (_ *query.Reminder, err error) {
	shown := &query.Reminder{
		Row: r.row(record), MayHaveTakenEffect: record.Unknown != delivery.NoReason, Cancelled: record.Cancel != nil,
		Failures: record.Failures, Repeats: record.Repeats, ProviderMessageID: record.ProviderMessageID,
		LeaseOwner: record.Lease.Owner, Source: record.Asker.Source, PayloadHash: hex.EncodeToString(record.Hash[:]),
		HasPayload: record.HasBody() && !record.Erased, Erased: record.Erased, Response: responseOf(record),
	}
	var at contract.Instant
	shown.Next, at = r.next(record, shown.Reason)
	shown.NextAt = at.Time()
	if shown.Timeline, err = r.timeline(record, shown.Labels); err != nil {
		return nil, err
	}
	if withPayload {
		body, err := r.shard.Store.Body(record.ID)
		if err != nil {
			return nil, err
		}
		if body != nil {
			shown.Payload = body.Payload
		}
	}
	return shown, nil
}

func responseOf(record *delivery.Record) *query.Response {
	if record.Status == 0 {
		return nil
	}
	return &query.Response{Status: record.Status, Body: record.Response}
}

var whileHeld = map[string]string{
	"":                                       "It is about to be called.",
	delivery.RateBudgetUnavailable.String():  "It is called when its turn comes under the rate limit.",
	delivery.RateLimited.String():            "It is called after a wait, since the receiver has asked for fewer calls.",
	delivery.ConcurrencyLimit.String():       "It is called when a slot comes free.",
	delivery.DestinationUnavailable.String(): "It is called when the destination answers again.",
	delivery.Paused.String():                 "It is called when its destination and region are resumed.",
}

// next says what happens to a reminder if nobody acts, and when.
func (r reading) next(record *delivery.Record, reason string) (string, contract.Instant) {
	off := r.Config.Destinations.PolicyFor(record.Destination).Switch
	if record.AwaitsLookup {
		off = delivery.On // a lookup is no call
	}
	unready := r.Lanes[admission.Lane{Destination: record.Destination, Region: r.shard.Store.IndexedRegion(record.Region)}].Unready
	switch state := record.State; {
	case state.Final():
		return "Nothing. Repeats are dropped until it is forgotten.", record.Changed.Add(r.Config.Retention)
	case state.Ended():
		return "Nothing, unless it is replayed.", 0
	case state == delivery.Review:
		return "Nothing, until a person finds out whether the call took effect and resolves it.", 0
	case r.shard.Phase == query.SetAside:
		return "Nothing, while its shard is set aside; duebell status says why.", 0
	case state == delivery.Leased:
		return "A call may be under way. Without a result, it becomes unknown.", record.Lease.Expires
	case r.Config.Destinations.Get(record.Destination) == nil:
		return "It waits for its destination to be put back in the configuration.", 0
	case off == delivery.Disabled:
		return "It becomes a dead letter with no call, unless its destination has been enabled by then.", record.WakeAt()
	case off == delivery.Deleted:
		return "It is suppressed, since its destination has been deleted.", record.WakeAt()
	case unready != "" && state.Pending():
		return "It is held, since " + unready + ".", 0
	case r.shard.Waiting != "" && record.DueAt() < contract.At(r.Now) && reason != delivery.Paused.String():
		return "It is due, but its shard may be holding it: " + r.shard.Waiting + ".", 0
	case state == delivery.Scheduled:
		return "It becomes due.", record.NotBefore
	case record.WaitsForWindow():
		return "It is called when its destination's window opens.", record.Opens
	case state == delivery.Eligible || record.Reason == delivery.Paused:
		return whileHeld[reason], 0
	case record.WaitsForKey():
		first := ""
		// Without that reading, the rest is still true.
		_ = inLine(r.shard, record, func(head *delivery.Record) bool {
			first = fmt.Sprintf(" The first is %q, whose state is %s.", head.EventID(), head.State)
			return false
		})
		return "It is called when the earlier reminders under its key have ended." + first, 0
	case record.TicketLimit != 0 && record.NextAttempt < contract.At(r.Now):
		return "It is due, and waits for its ticket from the retry router. At the latest it goes on without.", record.TicketLimit
	case record.AwaitsLookup:
		return "The receiver is asked whether the call took effect.", record.NextAttempt
	case state == delivery.Ambiguous:
		return "It is sent again with the same idempotency key.", record.NextAttempt
	}
	return "It is tried again.", record.NextAttempt
}
