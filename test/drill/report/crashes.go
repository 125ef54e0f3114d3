package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/test/drill/check"
)

// Halt is a moment at which a processor was killed or frozen.
type Halt struct {
	Sender string
	At     time.Time
}

// unknowns counts the reminders that halts have left in doubt.
type unknowns struct {
	// onWire is the calls that were unanswered at their sender's halt.
	onWire int
	// all is those that ended in review, or were looked up, without the receiver's having hung up on them.
	// neverSent is those of them without a call, and settled the reviews that a late result has ended.
	all, neverSent, settled int
}

func (run Run) unknowns() (u unknowns) {
	for _, r := range run.Verdict.Reminders {
		for _, q := range r.Calls {
			if slices.ContainsFunc(run.Halts, func(h Halt) bool { return h.Sender == q.Sender && q.At.Before(h.At) && q.At.Add(q.Took).After(h.At) }) {
				u.onWire++
			}
		}
		u.settled += r.Settled
		if at, doubted := doubtedAt(r); doubted {
			u.all++
			if lastBefore(r.Calls, at) == nil {
				u.neverSent++
			}
		}
	}
	return u
}

// doubtedAt returns when a reminder was first taken for unknown although the receiver had given no cause.
func doubtedAt(r *check.Reminder) (time.Time, bool) {
	for _, q := range r.Lookups {
		if last := lastBefore(r.Calls, q.At); last == nil || last.Status != 0 {
			return q.At, true
		}
	}
	if i := slices.IndexFunc(r.Outcomes, check.Outcome.RanOut); i >= 0 {
		return r.Outcomes[i].At, true
	}
	return time.Time{}, false
}

func lastBefore(calls []check.Request, at time.Time) (last *check.Request) {
	for i := range calls {
		if calls[i].At.Before(at) {
			last = &calls[i]
		}
	}
	return last
}

// pause is a time without a call, in which a reminder was due that was called afterwards.
type pause struct {
	from   time.Time
	length time.Duration
}

// longestPauses returns that of the whole fleet, and that of any one shard.
func (run Run) longestPauses() (fleet, shard pause) {
	byShard, home := make([][]*check.Reminder, run.Shards), kgo.StickyKeyPartitioner(nil).ForTopic("")
	for _, r := range run.Verdict.Reminders {
		number := home.Partition(&kgo.Record{Key: []byte(r.Key)}, run.Shards)
		byShard[number] = append(byShard[number], r)
	}
	for _, reminders := range byShard {
		if p := longestPause(reminders); p.length > shard.length {
			shard = p
		}
	}
	return longestPause(run.Verdict.Reminders), shard
}

func longestPause(reminders []*check.Reminder) (longest pause) {
	var calls []time.Time
	// waited has, for each first call, when its reminder came due.
	waited := map[time.Time]time.Time{}
	for _, r := range reminders {
		for _, q := range r.Calls {
			calls = append(calls, q.At)
		}
		if len(r.Calls) > 0 {
			waited[r.Calls[0].At] = due(r)
		}
	}
	slices.SortFunc(calls, time.Time.Compare)
	var oldest time.Time
	for i, at := range slices.Backward(calls) {
		if since, first := waited[at]; first && (oldest.IsZero() || since.Before(oldest)) {
			oldest = since
		}
		from := oldest
		if i > 0 {
			from = later(oldest, calls[i-1])
		}
		if !oldest.IsZero() && at.Sub(from) > longest.length {
			longest = pause{from, at.Sub(from)}
		}
	}
	return longest
}

// describe names the faults that were under way in a pause.
func (run Run) describe(p pause) string {
	var during []string
	for _, f := range run.Faults {
		if f.Until.Add(time.Second).After(p.from) && f.From.Before(p.from.Add(p.length)) {
			during = append(during, f.Kind)
		}
	}
	return fmt.Sprintf("%s, from %s, amid %v", seconds(p.length), seconds(p.from.Sub(run.Start)), during)
}

func (run Run) crashRows() [][2]string {
	fleet, shard := run.longestPauses()
	u := run.unknowns()
	return [][2]string{
		{"Longest pause of the fleet", run.describe(fleet)},
		{"Longest pause of a shard", run.describe(shard)},
		{"Unknown outcomes for each call on the wire", fmt.Sprintf("%.2f: %d for %d calls at a kill or a freeze; %d had never been sent",
			float64(u.all)/float64(max(u.onWire, 1)), u.all, u.onWire, u.neverSent)},
		{"Reviews that a late result settled", fmt.Sprint(u.settled)},
	}
}
