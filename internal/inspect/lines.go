package inspect

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/forecast"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// maxInLine bounds the records that one look at the keys' lines reads. The oldest come first.
const maxInLine = 4000

// keyLines is what is known of a lane's reminders that wait for their key.
type keyLines struct {
	// parked counts them all, and lines has those that were read.
	parked int64
	lines  []keyLine
}

type keyLine struct {
	head *delivery.Record
	// since is when the first behind it came due.
	since contract.Instant
	// turn is zero if it has not been timed.
	turn time.Duration
	// deadlines are of those behind it, in turn. Zero is none.
	deadlines []contract.Instant
}

func (v *View) keyLines() (map[admission.Lane]*keyLines, error) {
	type group struct {
		statestore.Group
		shard Shard
	}
	var parked []group
	for _, s := range v.Shards {
		if s.Store == nil || !s.hasServed() {
			continue
		}
		for _, g := range s.Store.GroupsWhere(statestore.Group.Parked) {
			parked = append(parked, group{g, s})
		}
	}
	all, seen := map[admission.Lane]*keyLines{}, map[row]bool{}
	for _, g := range parked {
		lane := laneOf(g.Group)
		if all[lane] == nil {
			all[lane] = new(keyLines)
		}
		if err := all[lane].read(g.shard, g.Group, max(maxInLine/len(parked), 2), seen); err != nil {
			return all, err
		}
	}
	return all, nil
}

// row names a reminder on a processor. An id does not, since two keys may each have it.
type row struct {
	shard int32
	seq   uint64
}

// read adds the lines of a group's oldest reminders, from so many records at most.
func (k *keyLines) read(s Shard, g statestore.Group, left int, seen map[row]bool) error {
	k.parked += g.Count
	return s.Store.List(g, statestore.Cursor{}, func(l statestore.Listed) error {
		if left <= 0 {
			return io.EOF
		}
		if seen[row{s.Number, l.Seq}] {
			return nil
		}
		first, err := s.Store.Record(l.ID)
		if left--; first == nil {
			return err
		}
		line := keyLine{since: l.Time(), turn: s.Turn(first.Key, first.Destination)}
		err = inLine(s, first, func(r *delivery.Record) bool {
			if at := (row{s.Number, r.Seq}); line.head == nil {
				line.head = r
			} else if r.WaitsForKey() && !seen[at] && r.Region == first.Region {
				seen[at], line.deadlines = true, append(line.deadlines, r.Expires)
			}
			left--
			return left > 0
		})
		if line.head != nil {
			k.lines = append(k.lines, line)
		}
		return err
	})
}

// inLine visits the reminders that claim the same key as one does, in turn, while visit returns true.
func inLine(s Shard, of *delivery.Record, visit func(*delivery.Record) bool) error {
	return s.Store.InLine(of.Key, of.Destination, func(id string, _ delivery.Turn) error {
		r, err := s.Store.Record(id)
		if r != nil && r.Turn() != delivery.TurnNone && !visit(r) {
			return io.EOF
		}
		return err
	})
}

// holder returns the review, or else the failing reminder, that has held others for longest, if that is over StallAfter.
func (k *keyLines) holder(now time.Time) (worst *query.Holder) {
	for _, line := range k.lines {
		head, review := line.head, line.head.State == delivery.Review
		since := head.Changed
		if !review {
			i := slices.IndexFunc(head.Timeline, func(e delivery.Entry) bool { return e.Kind == delivery.EntryCall || e.Kind == delivery.EntryPrecheck })
			if i < 0 || head.Failures+head.Throttles+head.Asks == 0 {
				continue
			}
			since = head.Timeline[i].At
		}
		if stood := now.Sub(max(line.since, since).Time()); stood > query.StallAfter {
			worst = worst.Worse(&query.Holder{ID: head.EventID(), Key: head.Key, Review: review, Seconds: stood.Seconds()})
		}
	}
	return worst
}

// foresee plays each line out at one call a turn, and puts that in place of the load's guess
// about reminders that wait. One behind a review never gets its turn.
func (k *keyLines) foresee(load *query.Load, rate float64, answerTime time.Duration, now contract.Instant) {
	if len(k.lines) == 0 || load.Pace != nil && *load.Pace == 0 {
		return
	}
	turn, moving := answerTime.Seconds(), 0.0
	for _, line := range k.lines {
		moving += oneIf(line.head.State == delivery.Eligible || line.head.State == delivery.Leased || line.head.WaitsForKey())
	}
	if rate > 0 {
		turn = max(turn, moving/rate)
	}
	unread := k.parked
	for _, line := range k.lines {
		turn := cmp.Or(line.turn.Seconds(), turn)
		stuck, at := line.head.State == delivery.Review, max(max(line.head.NextAttempt, line.head.Opens).Sub(now).Seconds(), 0)+turn
		for _, deadline := range line.deadlines {
			left := deadline.Sub(now).Seconds()
			missed := deadline != 0 && (left < at || stuck && left < forecast.StoppedHorizon)
			if !missed {
				at += turn
			}
			load.Settle(deadline, missed)
		}
		load.Longest, unread = max(load.Longest, at), unread-int64(len(line.deadlines))
	}
	// The rest may be in the same lines, or in others that share the lane's pace.
	if unread > 0 && rate > 0 {
		load.Longest = max(load.Longest, float64(k.parked)/rate)
	}
}
