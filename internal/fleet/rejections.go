package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

// errorTopic reads rejected records, which are nowhere else.
type errorTopic struct{ *Fleet }

// rejection is the part of an outcome that is read back.
type rejection struct {
	ID, Reason, Detail string
	At                 time.Time
	Source             contract.Source
	Original           original
	// key is its record's.
	key string
}

func (r *rejection) cause() query.CauseKey {
	return query.CauseKey{State: query.Rejected, Reason: r.Reason, Text: delivery.RejectionCause(r.Detail)}
}

// matches applies the part of a filter that needs no parser.
func (r *rejection) matches(f query.Filter) bool {
	return f.InPeriod(contract.At(r.At)) && (len(f.Reason) == 0 || slices.Contains(f.Reason, r.Reason)) && (f.Key == "" || f.Key == r.key) &&
		(len(f.IDs) == 0 || slices.Contains(f.IDs, r.ID)) && (len(f.Cause) == 0 || f.MatchesCause(r.cause()))
}

func checkListable(f query.Filter) error {
	if f.Reason, f.Cause, f.IDs, f.Key, f.Since, f.Until = nil, nil, nil, "", (time.Time{}), (time.Time{}); !f.Empty() || f.TimeField != "" {
		return query.Invalid("rejected records can be listed by reason, cause, ids, key, since and until only")
	}
	return nil
}

// scan visits the rejections in some ranges of the topic.
func (t errorTopic) scan(ctx context.Context, ranges []stream.Range, visit func(*rejection) error) error {
	for _, part := range ranges {
		err := stream.Scan(ctx, t.local.Client(), part, func(records []*kgo.Record, _ int64) error {
			for _, record := range records {
				r := rejection{key: string(record.Key)}
				if stream.MessageOf(record).Header(contract.HeaderOutcome) != contract.OutcomeRejected || json.Unmarshal(record.Value, &r) != nil {
					continue
				}
				if err := visit(&r); err != nil {
					return err
				}
			}
			return nil
		})
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			return fmt.Errorf("the processor may not read topic %s; grant it Read, or use duebell tail: %w", part.Topic, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t errorTopic) whole(ctx context.Context) (ranges []stream.Range, _ error) {
	topic := t.Config().Topics.Error()
	bounds, err := stream.LogBounds(ctx, t.local.Client(), topic)
	for _, partition := range slices.Sorted(maps.Keys(bounds)) {
		ranges = append(ranges, stream.Range{Topic: topic, Partition: partition, From: bounds[partition].Start, To: bounds[partition].End})
	}
	return ranges, err
}

// maxListed bounds the offsets of one partition that a page reads.
const maxListed = 100_000

// latest visits the rejections that a filter selects. If there is too much to read, it returns the time from which it has.
func (t errorTopic) latest(ctx context.Context, filter query.Filter, visit func(*rejection)) (since time.Time, _ error) {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	ranges, err := t.whole(ctx)
	if err != nil {
		return since, err
	}
	if err := t.skipTo(ctx, ranges, filter.Since); err != nil {
		return since, err
	}
	for _, part := range ranges {
		if part.To-part.From > maxListed {
			part.From = part.To - maxListed
			at, err := t.firstTime(ctx, part)
			if err != nil {
				return since, err
			}
			if at.After(filter.Since) {
				since, filter.Since = at, at
			}
		}
	}
	if err := t.skipTo(ctx, ranges, since); err != nil {
		return since, err
	}
	return since, t.scan(ctx, ranges, func(r *rejection) error {
		if r.matches(filter) {
			visit(r)
		}
		return nil
	})
}

// skipTo leaves out what was written before a time, unless that is zero.
func (t errorTopic) skipTo(ctx context.Context, ranges []stream.Range, since time.Time) error {
	if since.UnixMilli() <= 0 {
		return nil
	}
	topic := t.Config().Topics.Error()
	first, err := kadm.NewClient(t.local.Client()).ListOffsetsAfterMilli(ctx, since.UnixMilli(), topic)
	if err := cmp.Or(err, first.Error()); err != nil {
		return fmt.Errorf("finding a time in %s: %w", topic, err)
	}
	for i := range ranges {
		ranges[i].From = max(ranges[i].From, first[topic][ranges[i].Partition].Offset)
	}
	return nil
}

var errFound = errors.New("found")

func (t errorTopic) firstTime(ctx context.Context, part stream.Range) (at time.Time, _ error) {
	err := stream.Scan(ctx, t.local.Client(), part, func(records []*kgo.Record, _ int64) error {
		if len(records) == 0 {
			return nil
		}
		at = records[0].Timestamp.UTC()
		return errFound
	})
	if errors.Is(err, errFound) {
		return at, nil
	}
	return at, err
}

func (t errorTopic) causes(ctx context.Context, filter query.Filter, found *query.Causes) {
	var tally query.CauseTally
	since, err := t.latest(ctx, filter, func(r *rejection) {
		tally.Add(query.Cause{CauseKey: r.cause(), Count: 1, First: r.At, Last: r.At, Sample: query.Example{ID: r.ID, Detail: r.Detail, Source: r.Source}})
	})
	if err != nil {
		found.RejectedProblem = err.Error()
		return
	}
	found.RejectedSince, filter.Since = since, cmp.Or(since, filter.Since)
	for _, c := range tally.Largest(query.MaxCauses) {
		c.Filter = filter
		c.Filter.Cause = []string{c.ID}
		found.Causes = append(found.Causes, c)
	}
	query.AddCounts(found.Others, tally.Others)
}

// Rejections returns the latest rejected records that match; a limit of zero is the default.
func (f *Fleet) Rejections(ctx context.Context, filter query.Filter, limit int) (found query.Rejections, err error) {
	if limit, err = pageSize(limit); err != nil {
		return found, err
	}
	if err := cmp.Or(filter.Check(), checkListable(filter)); err != nil {
		return found, err
	}
	found.Rejections = []query.Rejection{}
	keepLatest := func() {
		slices.SortFunc(found.Rejections, func(a, b query.Rejection) int {
			return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.Source.Partition, b.Source.Partition), cmp.Compare(b.Source.Offset, a.Source.Offset))
		})
		found.Rejections = found.Rejections[:min(len(found.Rejections), limit)]
	}
	found.Since, err = errorTopic{f}.latest(ctx, filter, func(r *rejection) {
		found.Count++
		found.Rejections = append(found.Rejections, query.Rejection{ID: r.ID, Reason: r.Reason, Detail: r.Detail, At: r.At, Source: r.Source})
		if len(found.Rejections) == 4*limit {
			keepLatest()
		}
	})
	keepLatest()
	for i, r := range found.Rejections {
		found.Rejections[i].Cause = (&rejection{Reason: r.Reason, Detail: r.Detail}).cause().ShortName()
	}
	return found, err
}
