package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
)

const (
	// maxRunning bounds the cohorts that are held, and maxKept the ended operations.
	maxRunning = 8
	maxKept    = 50
)

// stopped is the cause of an operation's end that is no failure.
type stopped string

func (s stopped) Error() string { return string(s) }

// operations are those that this processor runs.
type operations struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup

	// mu also guards the Operation of each run.
	mu   sync.Mutex
	runs []*run
}

// selectPatience is how long a request waits for its cohort. A larger one goes on
// being selected after the answer.
const selectPatience = 10 * time.Second

// Start fixes a request's cohort, unless a preview has, and begins to work through it.
func (f *Fleet) Start(ctx context.Context, request query.Request) (query.Operation, error) {
	if err := f.check(ctx, &request, false); err != nil {
		return query.Operation{}, err
	}
	// It would select nothing, and not say why.
	if only := request.Filter.Destination; request.Kind == query.KindReplay && !request.Rejected && len(only) == 1 &&
		f.Config().Destinations.PolicyFor(only[0]).Switch == delivery.Disabled {
		return query.Operation{}, ConflictError(only[0] + " is disabled, so nothing would be sent; run duebell destinations enable first")
	}
	if request.Preview != "" {
		return f.startPreviewed(ctx, request)
	}
	r := newRun(f, request, newCohort(f, request))
	selected := make(chan struct{})
	var err, selectErr error
	go func() { defer close(selected); selectErr = r.selectWith(r.cohort.gather) }()
	wait := func(context.Context, func(int64)) error { <-selected; return selectErr }
	select {
	case <-selected:
		err = selectErr
	case <-time.After(selectPatience):
	case <-ctx.Done():
		err = ctx.Err()
	}
	var op query.Operation
	if err == nil {
		op, err = f.operations.start(r, wait)
	}
	if err != nil {
		r.cancel(err)
		<-selected
		r.cohort.close()
	}
	return op, err
}

// start runs an operation once ready has fixed its cohort.
func (o *operations) start(r *run, ready selector) (query.Operation, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var running, ended []*run
	for _, other := range o.runs {
		if other.State == query.Running {
			running = append(running, other)
		} else {
			ended = append(ended, other)
		}
	}
	switch {
	case o.ctx.Err() != nil:
		return query.Operation{}, context.Cause(o.ctx)
	// A pause is how an incident is stopped, so it never waits for room.
	case len(running) >= maxRunning && (r.Total > 1 || r.Cause != ""):
		return query.Operation{}, query.Invalid(fmt.Sprintf("%d operations are running on this processor; stop one, or wait", len(running)))
	}
	o.runs = slices.Concat(ended[max(len(ended)-maxKept, 0):], running, []*run{r})
	o.running.Go(func() { r.live(ready) })
	return r.snapshot(), nil
}

func (o *operations) list() (list []query.Operation) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, r := range o.runs {
		list = append(list, r.snapshot())
	}
	return list
}

func (o *operations) stop(id string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, r := range o.runs {
		if r.ID == id {
			r.cancel(stopped("an operator stopped it"))
		}
	}
}

func (o *operations) close() {
	o.mu.Lock()
	o.cancel(stopped("its processor is stopping"))
	o.mu.Unlock()
	o.running.Wait()
}

// Operations returns every processor's running and recent operations.
func (f *Fleet) Operations(ctx context.Context) query.Operations {
	return gatherOperations(f.ask(ctx, query.Question{Operations: true}))
}

func gatherOperations(all answers) query.Operations {
	found := query.Operations{Coverage: all.Coverage, Operations: []query.Operation{}}
	for _, reply := range all.replies {
		found.Operations = append(found.Operations, reply.Operations...)
	}
	slices.SortFunc(found.Operations, func(a, b query.Operation) int { return strings.Compare(a.ID, b.ID) })
	return found
}

// Stop tells an operation to take no more reminders. Those that it has taken go on.
// If it was running, the stop becomes an action of its own.
func (f *Fleet) Stop(ctx context.Context, id string, by query.Signature) (query.Operation, error) {
	if err := by.Check(false); err != nil {
		return query.Operation{}, err
	}
	// A caller that leaves must not leave a stop unrecorded.
	ctx, now := context.WithoutCancel(ctx), time.Now().UTC()
	all := f.ask(ctx, query.Question{Stop: id})
	op, err := pick(gatherOperations(all), id)
	if err != nil || op.State != query.Running {
		return op, err
	}
	// Any shard can keep the receipt; one that is served does so at once.
	shard := all.shards[max(slices.IndexFunc(all.shards, func(s query.ShardReply) bool { return s.Phase == query.Serving }), 0)].Number
	order := query.Order{Kind: query.KindStop, Actor: by.Actor, Note: by.Note}
	if err := f.write(ctx, map[int32]*query.Command{shard: {Operation: query.OperationID(now), Number: 1, Order: order, At: now, Selection: id}}); err != nil {
		return op, fmt.Errorf("it is stopping, but the audit log may lack who stopped it: %w", err)
	}
	return op, nil
}

func pick(found query.Operations, id string) (query.Operation, error) {
	if i := slices.IndexFunc(found.Operations, func(op query.Operation) bool { return op.ID == id }); i >= 0 {
		return found.Operations[i], nil
	}
	return query.Operation{}, NotFound(found.Coverage, "no processor runs operation %.64q; it has ended, or stopped with its processor", id)
}
