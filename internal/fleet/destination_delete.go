package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/units"
)

// deletion is what its preview has shown: so many reminders waited at a time.
type deletion struct {
	at      contract.Instant
	waiting int64
}

func (p deletion) token() string { return fmt.Sprintf("%x-%x", int64(p.at), p.waiting) }

// since selects the reminders that have come after it, and that a deletion ends or has ended.
func (p deletion) since() query.Filter {
	return query.Filter{State: append([]string{delivery.Suppressed.String()}, query.WaitingStates...), Since: p.at.Time(), TimeField: "created"}
}

// checkPreview refuses a deletion that would end a reminder which was not shown.
func (c Changes) checkPreview(ctx context.Context, m *destination.Managed, token string) (shown deletion, _ error) {
	if _, err := fmt.Sscanf(token, "%x-%x\n", &shown.at, &shown.waiting); err != nil || shown.at <= 0 || shown.at > contract.At(time.Now().Add(time.Hour)) {
		return shown, query.Invalid("preview: it did not come from showing this destination")
	}
	if m.Created > shown.at {
		return shown, errCreatedAnew
	}
	since := shown.since()
	since.State = query.WaitingStates
	all, later := c.reminders(ctx, m, query.Filter{State: query.WaitingStates}), c.reminders(ctx, m, since)
	if coverage := all.With(later.Coverage); !coverage.Complete() {
		return shown, IncompleteError{coverage}
	}
	if more := max(later.Count, all.Count-shown.waiting); more > 0 {
		return shown, ConflictError(fmt.Sprintf("preview: %d more %s since, so nothing was done; preview again, and if they keep coming, disable the destination first",
			more, units.Plural(more, "reminder has come", "reminders have come")))
	}
	return deletion{at: contract.At(time.Now()), waiting: all.Count}, nil
}

const errCreatedAnew = ConflictError("the destination has been created anew meanwhile, so nothing was done; look at it again")

// Delete erases a destination's settings, after which each of its reminders is suppressed when it is due.
// It also starts to cancel them. preview may be empty.
func (c Changes) Delete(ctx context.Context, name, preview string) (query.DestinationDeleted, error) {
	m, err := c.find(ctx, name)
	if err != nil {
		return query.DestinationDeleted{}, err
	}
	checked := deletion{at: contract.At(time.Now())}
	if preview == "" {
		checked.waiting = c.reminders(ctx, m, query.Filter{State: query.WaitingStates}).Count
	} else if checked, err = c.checkPreview(ctx, m, preview); err != nil {
		return query.DestinationDeleted{}, err
	}
	_, _, err = c.change(ctx, name, func(next *destination.Managed) (string, error) {
		switch {
		case !next.Exists():
			return "", c.notFound(name)
		case next.Created != m.Created:
			return "", errCreatedAnew
		}
		*next = destination.Managed{Name: next.Name, Version: next.Version, ChangeID: next.ChangeID, Edition: next.Version, Switch: delivery.Deleted}
		return query.KindDelete, nil
	})
	if err != nil {
		return query.DestinationDeleted{}, err
	}
	ctx = context.WithoutCancel(ctx)
	deleted := query.DestinationDeleted{Name: m.Name, Waiting: checked.waiting, Late: c.reminders(ctx, m, checked.since()).Count}
	if left := c.reminders(ctx, m, query.Filter{State: query.WaitingStates}); left.Count > 0 || !left.Complete() {
		op, err := c.cancelAll(ctx, m)
		if deleted.Operation = op.ID; err != nil {
			deleted.Warning = fmt.Sprintf("its reminders are suppressed only as each comes due, since they could not be cancelled now: %v", err)
		}
	}
	return deleted, nil
}

func (c Changes) cancelAll(ctx context.Context, m *destination.Managed) (query.Operation, error) {
	return c.fleet.Start(ctx, query.Request{
		Order:  query.Order{Kind: query.KindCancel, Actor: c.by.Actor, Note: "its destination has been deleted"},
		Filter: query.Filter{Destination: []string{m.Name}, State: query.WaitingStates},
	})
}

// awaitPredecessor keeps the reminders of a destination that was deleted from going to the next of its name. The deletion's
// cancel may still be running, or may have died with its processor.
func (c Changes) awaitPredecessor(ctx context.Context, name string) error {
	if err := c.sync(ctx); err != nil {
		return err
	}
	m := c.log.Table.Get(name)
	if m == nil || m.Exists() {
		return nil
	}
	// A cancel cannot end the others at once, but gives them no further call.
	uncalled := query.Filter{State: []string{delivery.Scheduled.String(), delivery.Eligible.String(), delivery.Deferred.String(), delivery.Retryable.String()}}
	const polls = 30
	for poll := 0; ; poll++ {
		switch left := c.reminders(ctx, m, uncalled); {
		case !left.Complete():
			return fmt.Errorf("name: it was deleted, and its reminders may still wait, but %w", IncompleteError{left.Coverage})
		case left.Count == 0:
			return nil
		case poll == polls/3:
			_, _ = c.cancelAll(ctx, m) // the count shows whether it has worked
		case poll == polls || !stream.Sleep(ctx, 100*time.Millisecond):
			return ConflictError(fmt.Sprintf("name: %d of the reminders of the deleted destination of this name are still being cancelled; try again in a moment", left.Count))
		}
	}
}
