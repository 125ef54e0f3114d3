package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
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

// cohort is the reminders that one operation takes. Nothing that comes to match later is
// added, so a replay cannot chase its own failures.
type cohort struct {
	spool
	fleet   *Fleet
	request query.Request
	risks   []query.Risk
	// passedOver counts those that were asked for, by name or by a preview, and are not in the spool.
	passedOver map[string]int64

	// These are a preview's: what it had of the ledger, if that was all that matched, or of the error topic.
	shown   seqSet
	sources map[contract.Source]bool
}

func newCohort(f *Fleet, request query.Request) *cohort {
	return &cohort{spool: spool{dir: f.Config().StateDir}, fleet: f, request: request, passedOver: map[string]int64{}}
}

// order has only what a processor of the first format level knows.
func (c *cohort) order() *query.Order {
	o := c.request.Order
	return &query.Order{Kind: o.Kind, As: o.As, NewDeadline: o.NewDeadline, Actor: o.Actor}
}

const skipNotMatched = "it is not in the ledger, or another filter leaves it out"

// count asks each shard what the request would do.
func (c *cohort) count(ctx context.Context) query.Preview {
	r := c.request
	all := c.fleet.ask(ctx, query.Question{Preview: &query.Request{Order: *c.order(), ID: r.ID, Filter: r.Filter}, Risks: c.risks})
	sum := query.Preview{Coverage: all.Coverage, Skipped: map[string]int64{}, Caveats: map[string]int64{}}
	named := int64(len(r.Filter.IDs))
	for _, s := range all.shards {
		if p := s.Preview; p != nil {
			named += s.FurtherCopies
			sum.Matched, sum.OldestDeadline = sum.Matched+p.Matched, delay.Earliest(sum.OldestDeadline, p.OldestDeadline)
			query.AddCounts(sum.Skipped, p.Skipped)
			query.AddCounts(sum.Caveats, p.Caveats)
		}
	}
	if absent := named - sum.Matched - query.Total(sum.Skipped); absent > 0 && len(r.Filter.IDs) > 0 && sum.Complete() {
		sum.Skipped[skipNotMatched] = absent
	}
	if c.warnsOfUnread() {
		sum.Warning = all.unread(leavesUnread)
	}
	sum.Count = limited(sum.Matched, r.Limit)
	return sum
}

const leavesUnread = "%s, and this leaves them out; to stop those too, pause first, and cancel once they have been read"

// warnsOfUnread is true of a cancel by filter, which is how a mistaken campaign is stopped.
func (c *cohort) warnsOfUnread() bool {
	return c.request.Kind == query.KindCancel && c.request.ID == ""
}

func limited(n, limit int64) int64 {
	if limit > 0 {
		return min(n, limit)
	}
	return n
}

// preview fixes the cohort, unless a shard is missing.
func (c *cohort) preview(ctx context.Context) (p query.Preview, err error) {
	if c.request.Rejected {
		var members []member
		p, members, err = errorTopic{c.fleet}.replayable(ctx, c.request, nil)
		c.sources = map[contract.Source]bool{}
		for _, m := range members {
			c.sources[m.source] = true
		}
		p.IDs = firstIDs(members)
		return p, err
	}
	c.risks = c.fleet.risksFor(ctx, c.request.Filter)
	if p = c.count(ctx); !p.Complete() || p.Count == 0 {
		return p, nil
	}
	seen, err := c.fill(ctx, true, func(int64) {})
	if incomplete, is := errors.AsType[IncompleteError](err); is {
		p.Coverage = incomplete.Coverage
		return p, nil
	}
	if p.IDs = firstIDs(c.front); c.request.ID == "" {
		if p.Count = c.size; c.size != c.request.Limit || p.Matched <= c.size {
			p.Matched, c.shown = c.size, seen
		}
	}
	return p, err
}

func firstIDs(members []member) (ids []string) {
	for _, m := range members[:min(len(members), previewIDs)] {
		ids = append(ids, m.ID)
	}
	return ids
}

// recall makes a previewed cohort ready. Rejected records are too large to keep, so they are read again.
func (c *cohort) recall(ctx context.Context, _ func(selected int64)) error {
	if !c.request.Rejected {
		return nil
	}
	err := c.fillRejected(ctx)
	if lost := int64(len(c.sources)) - c.size; lost > 0 && err == nil {
		c.passedOver["it has reached the ledger since the preview, or no longer passes"] = lost
	}
	return err
}

// gather fixes the cohort of a request that had no preview.
func (c *cohort) gather(ctx context.Context, progress func(selected int64)) error {
	switch {
	case c.request.Scoped():
		return nil
	case c.request.Rejected:
		return c.fillRejected(ctx)
	}
	c.risks = c.fleet.risksFor(ctx, c.request.Filter)
	if len(c.request.Filter.IDs) > 0 {
		c.passedOver = c.count(ctx).Skipped
	}
	_, err := c.fill(ctx, false, progress)
	return err
}

func (c *cohort) fillRejected(ctx context.Context) error {
	preview, members, err := errorTopic{c.fleet}.replayable(ctx, c.request, c.sources)
	if err == nil && !preview.Complete() {
		return IncompleteError{preview.Coverage}
	}
	c.front, c.size = members, int64(len(members))
	return err
}

// fill puts the ledger's reminders in the spool, if marked with what they were like.
func (c *cohort) fill(ctx context.Context, marked bool, progress func(selected int64)) (seqSet, error) {
	add := func(row query.Row) error {
		m := member{ID: row.ID, Copy: row.Copy, Shard: row.Shard}
		if marked {
			m.Mark = delivery.Mark(delivery.StateNamed(row.State), row.Attempts, row.Throttles)
		}
		return c.add(m)
	}
	if c.request.ID == "" {
		return c.selectAll(ctx, c.request.Limit, add, progress)
	}
	reminders, err := c.named(ctx)
	for _, r := range reminders {
		// Under another key the id may be on its way to review, unseen.
		if !marked || c.request.Kind != query.KindResolve || r.State == delivery.Review.String() {
			err = errors.Join(err, add(r.Row))
		}
	}
	return nil, err
}

// named returns the reminders of the request's id. It will not settle two copies with one
// answer, since each is about another receiver.
func (c *cohort) named(ctx context.Context) ([]query.Reminder, error) {
	id, chosen := c.request.ID, c.request.Filter.Destination
	found, err := c.fleet.Show(ctx, id, false)
	if err == nil && len(found.Reminders) == 0 {
		return nil, NotFound(found.Coverage, "no reminder has the id %q%s", id, c.fleet.unreadHint(ctx, found.Coverage))
	}
	reminders := slices.DeleteFunc(found.Reminders, func(r query.Reminder) bool { return !c.request.Filter.MatchesLabels(r.Labels) })
	if err == nil && len(reminders) == 0 {
		return nil, NotFound(found.Coverage, "%q has no reminder for %s", id, strings.Join(chosen, " or "))
	}
	var inReview []string
	for _, r := range reminders {
		if r.Copy > 0 && r.State == delivery.Review.String() {
			inReview = append(inReview, r.Destination)
		}
	}
	switch {
	case c.request.Kind != query.KindResolve || len(inReview) == 0:
		return reminders, err
	case len(chosen) == 0 && len(inReview) > 1:
		return nil, query.Invalid(fmt.Sprintf("%q is in review for %s; say with --destination which of them this is about", id, strings.Join(inReview, " and ")))
	}
	return slices.DeleteFunc(reminders, func(r query.Reminder) bool { return r.Copy > 0 && !slices.Contains(inReview, r.Destination) }), err
}

// selectAll visits, oldest first, up to limit of the reminders that the order applies to; zero is all.
func (c *cohort) selectAll(ctx context.Context, limit int64, visit func(query.Row) error, progress func(selected int64)) (seqSet, error) {
	perShard := min(cohortRound/int64(c.fleet.local.Layout().Shards)+1, cohortPage)
	selection := query.Select{Filter: c.request.Filter, Order: c.order()}
	seen, taken := seqSet{}, int64(0)
	for answered, more := time.Now(), true; more; {
		selection.Limit = int(limited(perShard, limit-taken))
		all := c.fleet.ask(ctx, query.Question{Select: &selection, Risks: c.risks})
		if !all.Complete() {
			if taken == 0 || time.Since(answered) > missingPatience || !stream.Sleep(ctx, longestPoll) {
				return nil, IncompleteError{all.Coverage}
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
			taken++
			if err := visit(row); err != nil || taken == limit {
				return seen, err
			}
		}
		answered = time.Now()
		progress(taken)
	}
	return seen, nil
}

// leftOut counts the reminders that match now and were not in the preview. It is zero if that is not known.
func (c *cohort) leftOut(ctx context.Context) (n int64) {
	if c.shown == nil {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	c.risks = c.fleet.risksFor(ctx, c.request.Filter)
	_, _ = c.selectAll(ctx, 0, func(row query.Row) error { // what it has counted by an error is still there
		if c.shown.add(row.Shard, row.Cursor.Seq) {
			n++
		}
		return nil
	}, func(int64) {})
	return n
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
