package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

const (
	// cohortPage is the most ids that a shard gives in one round of selecting, and
	// cohortRound about how many all of them do.
	cohortPage  = 5000
	cohortRound = 4 * cohortPage
	// missingPatience is how long a selection that is under way waits for a shard
	// that has moved.
	missingPatience = time.Minute
)

// IncompleteError refuses an operation that would silently leave some shards out.
type IncompleteError struct{ query.Coverage }

func (e IncompleteError) Error() string {
	return fmt.Sprintf("shards %v did not answer; see duebell status, and try again when they are served", e.Missing)
}

// Preview says what a request would do now, and does nothing.
func (f *Fleet) Preview(ctx context.Context, request query.Request) (query.Preview, error) {
	if err := f.check(ctx, &request, true); err != nil {
		return query.Preview{}, err
	}
	if request.Rejected {
		preview, _, err := f.rejected(ctx, request, false)
		return preview, err
	}
	if request.Input() == nil {
		return query.Preview{}, query.Invalid("a pause or a resume has no preview")
	}
	all := f.ask(ctx, query.Question{Preview: &request})
	sum := query.Preview{Coverage: all.Coverage, Skipped: map[string]int64{}}
	for _, s := range all.shards {
		if p := s.Preview; p != nil {
			sum.Matched, sum.OldestDeadline = sum.Matched+p.Matched, delay.Earliest(sum.OldestDeadline, p.OldestDeadline)
			query.AddCounts(sum.Skipped, p.Skipped)
		}
	}
	sum.Count = limited(sum.Matched, request.Limit)
	return sum, nil
}

func limited(n, limit int64) int64 {
	if limit > 0 {
		return min(n, limit)
	}
	return n
}

func (f *Fleet) check(ctx context.Context, request *query.Request, preview bool) error {
	if err := request.Check(time.Now(), preview); err != nil {
		return err
	}
	if request.Input() == nil {
		return f.checkScope(ctx, request)
	}
	return f.checkFilter(ctx, request.Filter)
}

// cohort fixes which reminders an operation takes. Nothing that comes to match
// later is added, so a replay cannot chase its own failures.
func (f *Fleet) cohort(ctx context.Context, request query.Request, into *spool, progress func(selected int64)) error {
	var (
		members []member
		err     error
	)
	switch {
	case request.Input() == nil:
	case request.Rejected:
		_, members, err = f.rejected(ctx, request, true)
	case request.ID != "":
		members, err = f.holders(ctx, request.ID)
	default:
		return f.selectAll(ctx, request, into, progress)
	}
	into.front, into.size = members, int64(len(members))
	return err
}

func (f *Fleet) selectAll(ctx context.Context, request query.Request, into *spool, progress func(selected int64)) error {
	perShard := min(cohortRound/int64(f.local.Layout().Shards)+1, cohortPage)
	selection := query.Select{Filter: request.Filter, Order: &request.Order}
	seen := seqSet{}
	for answered, more := time.Now(), true; more; {
		selection.Limit = int(limited(perShard, request.Limit-into.size))
		all := f.ask(ctx, query.Question{Select: &selection})
		if !all.Complete() {
			if into.size == 0 || time.Since(answered) > missingPatience || !stream.Sleep(ctx, longestPoll) {
				return IncompleteError{all.Coverage}
			}
			continue
		}
		var rows []query.Row
		rows, more = inOrder(all.shards, selection.Limit)
		for _, row := range rows {
			selection.After = row.Cursor
			// One that changes meanwhile moves in the list and keeps its Seq.
			if !seen.add(row.Shard, row.Cursor.Seq) {
				continue
			}
			if err := into.add(member{ID: row.ID, Shard: row.Shard}); err != nil || into.size == request.Limit {
				return err
			}
		}
		answered = time.Now()
		progress(into.size)
	}
	return nil
}

// inOrder merges the shards' pages as far as all of them reach. A shard that filled
// its page may have more, before the other shards' later rows.
func inOrder(shards []query.ShardReply, limit int) (rows []query.Row, more bool) {
	var reach query.Cursor
	for _, s := range shards {
		rows = append(rows, s.Rows...)
		if len(s.Rows) == limit && (!more || s.Rows[limit-1].Cursor.Compare(reach) < 0) {
			reach, more = s.Rows[limit-1].Cursor, true
		}
	}
	slices.SortFunc(rows, func(a, b query.Row) int { return a.Cursor.Compare(b.Cursor) })
	return slices.DeleteFunc(rows, func(row query.Row) bool { return more && row.Cursor.Compare(reach) > 0 }), more
}

// seqSet has a bit for each reminder, by its shard and its place there.
type seqSet map[[2]uint64]uint64

// add reports whether the reminder is new to the set.
func (s seqSet) add(shard int32, seq uint64) bool {
	word, bit := [2]uint64{uint64(shard), seq / 64}, uint64(1)<<(seq%64)
	isNew := s[word]&bit == 0
	s[word] |= bit
	return isNew
}

// NotFoundError is an id or an operation that every shard says it does not have.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// NotFound is the error for an empty answer. One that lacks a shard proves nothing.
func NotFound(c query.Coverage, format string, args ...any) error {
	if !c.Complete() {
		return IncompleteError{c}
	}
	return NotFoundError(fmt.Sprintf(format, args...))
}

func (f *Fleet) holders(ctx context.Context, id string) (members []member, err error) {
	found, err := f.Show(ctx, id, false)
	for _, r := range found.Reminders {
		members = append(members, member{ID: id, Shard: r.Shard})
	}
	if err != nil || len(members) > 0 {
		return members, err
	}
	return nil, NotFound(found.Coverage, "no reminder has the id %q", id)
}
