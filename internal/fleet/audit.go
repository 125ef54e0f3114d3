package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/duebell/duebell/internal/query"
)

// Actions returns the latest operations that reached the ledger.
func (f *Fleet) Actions(ctx context.Context, limit int) (query.Actions, error) {
	limit = cmp.Or(limit, query.DefaultLimit)
	if limit < 1 || limit > query.MaxLimit {
		return query.Actions{}, query.Invalid(fmt.Sprintf("limit: it is from 1 to %d", query.MaxLimit))
	}
	all := f.ask(ctx, query.Question{Actions: limit, Operations: true})
	merged := map[string]*query.Action{}
	for _, s := range all.shards {
		for _, receipt := range s.Receipts {
			addReceipt(merged, receipt.Action)
		}
	}
	for _, op := range gatherOperations(all).Operations {
		if a := merged[op.ID]; a != nil && a.Plan != nil {
			a.Progress = &op.Progress
		}
	}
	actions := query.Actions{Coverage: all.Coverage, Actions: []query.Action{}}
	for _, id := range slices.Sorted(maps.Keys(merged))[:min(len(merged), limit)] {
		// A shard or a processor that has not answered may know better, and so may one that answered a moment before it began.
		if a := merged[id]; a.Plan != nil && a.Progress == nil && all.Complete() && len(all.silent) == 0 && time.Since(a.At) > quickTimeout {
			a.Progress = &query.Progress{State: query.Stopped, Cause: "its processor ended before it did"}
		}
		actions.Actions = append(actions.Actions, *merged[id])
	}
	return actions, nil
}

func addReceipt(merged map[string]*query.Action, part query.Action) {
	sum := merged[part.Operation]
	if sum == nil {
		sum = new(part)
		sum.Applied, sum.Skipped, sum.Caveats = 0, map[string]int64{}, map[string]int64{}
		merged[part.Operation] = sum
	}
	sum.Applied, sum.Plan = sum.Applied+part.Applied, cmp.Or(sum.Plan, part.Plan)
	query.AddCounts(sum.Skipped, part.Skipped)
	query.AddCounts(sum.Caveats, part.Caveats)
	if p := part.Progress; p != nil && (sum.Progress == nil || p.Counted.After(sum.Progress.Counted)) {
		sum.Progress = p
	}
}

// Operation returns one operation's progress, from the audit log if no processor has it any more.
func (f *Fleet) Operation(ctx context.Context, id string) (query.Operation, error) {
	if op, err := pick(query.Operations{Operations: f.operations.list()}, id); err == nil {
		return op, nil
	}
	op, err := pick(f.Operations(ctx), id)
	if err == nil {
		return op, nil
	}
	actions, _ := f.Actions(ctx, query.MaxLimit) // that limit is in range
	for _, a := range actions.Actions {
		if a.Operation == id && a.Plan != nil && a.Progress != nil && actions.Complete() {
			return a.AsOperation(), nil
		}
	}
	return op, err
}
