package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

// A replay goes in waves, and the next starts only when every reminder of the last
// has had its call. So a stop, or the death of this processor, leaves at most one
// wave under way.
const (
	firstWave = 10
	maxWave   = 500
	// waveBytes keeps a command under the inbox's record limit, unless it holds one
	// large event.
	waveBytes = 256 << 10
	pollEvery = 20 * time.Millisecond
)

// run is an operation being carried out.
type run struct {
	query.Operation
	fleet  *Fleet
	cohort *cohort
	ctx    context.Context
	cancel context.CancelCauseFunc

	commands int
	// lastShard is the last to have answered a command.
	lastShard int32
	wave      *wave
	// unjudged is the calls of the last waves, while those are too few for their failures to mean much.
	unjudged struct{ failed, calls int64 }
}

const selecting = "selecting its reminders, and changing none yet"

func newRun(f *Fleet, request query.Request, c *cohort) *run {
	now := time.Now().UTC()
	r := &run{fleet: f, cohort: c, Operation: query.Operation{
		ID: query.OperationID(now), Request: request, Started: now, Total: c.size, Skipped: map[string]int64{}, Caveats: map[string]int64{},
	}}
	if r.State = query.Running; c.size == 0 {
		r.Cause = selecting
	}
	r.ctx, r.cancel = context.WithCancelCause(f.operations.ctx)
	return r
}

func (r *run) update(change func(*query.Operation)) {
	r.fleet.operations.mu.Lock()
	defer r.fleet.operations.mu.Unlock()
	change(&r.Operation)
}

// snapshot needs the lock that current takes.
func (r *run) snapshot() query.Operation {
	op := r.Operation
	op.Skipped, op.Caveats = maps.Clone(op.Skipped), maps.Clone(op.Caveats)
	op.Conclude()
	return op
}

func (r *run) current() (op query.Operation) {
	r.update(func(*query.Operation) { op = r.snapshot() })
	return op
}

// selector fixes a cohort, and says how far it has come.
type selector func(ctx context.Context, progress func(selected int64)) error

func (r *run) selectWith(fix selector) error {
	var warning string
	if r.cohort.warnsOfUnread() {
		warning = r.fleet.ask(r.ctx, query.Question{}).unread(leavesUnread)
	}
	err := fix(r.ctx, func(n int64) { r.waitFor(fmt.Sprintf("%s: %d so far", selecting, n)) })
	if c := r.cohort; err == nil {
		r.update(func(op *query.Operation) {
			op.Total, op.Skipped, op.Cause = c.size+query.Total(c.passedOver), maps.Clone(c.passedOver), ""
			op.Warning = warning
		})
	}
	return err
}

// live takes an operation from its selection to its record in the audit log.
func (r *run) live(ready selector) {
	err := r.selectWith(ready)
	if err == nil {
		err = r.carryOut(r.ctx, &r.cohort.spool)
	} else if r.ctx.Err() != nil {
		err = context.Cause(r.ctx)
	}
	r.cohort.close()
	end, processor := r.current().Progress, r.fleet.operations.ctx
	end.State, end.Cause, end.Ended = query.Done, "", time.Now().UTC()
	if _, asked := errors.AsType[stopped](err); asked {
		end.State, end.Cause = query.Stopped, err.Error()
	} else if err != nil {
		end.State, end.Cause = query.Failed, err.Error()
	} else {
		end.LeftOut = r.cohort.leftOut(r.ctx)
	}
	r.cancel(nil)
	var copies []query.Copy
	if r.Request.Kind == query.KindErase {
		copies = r.fleet.copies(processor)
	}
	r.recordEnd(end, r.cohort.passedOver)
	r.update(func(op *query.Operation) { op.Progress, op.Copies = end, copies })
	r.fleet.log.Info("operation ended", "operation", r.ID, "kind", r.Request.Kind, "state", end.State, "cause", end.Cause, "applied", r.Applied)
	r.cohort = nil
	if r.followUp(processor) {
		r.recordEnd(r.current().Progress, nil)
	}
}

// recordEnd puts it in the audit log, even if the operation has changed nothing.
func (r *run) recordEnd(end query.Progress, passedOver map[string]int64) {
	if r.Request.Scoped() {
		return
	}
	c := r.command()
	c.Progress, c.Skipped = &end, passedOver
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), quickTimeout)
	defer cancel()
	if err := r.fleet.write(ctx, map[int32]*query.Command{r.lastShard: c}); err != nil {
		r.fleet.log.Warn("the audit log may lack the end of an operation", "operation", r.ID, "error", err)
		return
	}
	// Whoever sees it end may look at the audit log next.
	receipt := query.Question{Receipts: map[int32][]string{r.lastShard: {c.Name()}}}
	for r.fleet.operations.ctx.Err() == nil && stream.Sleep(ctx, pollEvery) {
		if slices.ContainsFunc(r.fleet.ask(ctx, receipt).shards, func(s query.ShardReply) bool { return len(s.Receipts) > 0 }) {
			return
		}
	}
}

func (r *run) carryOut(ctx context.Context, members *spool) error {
	request := r.Request
	if request.Scoped() {
		commands := map[int32]*query.Command{}
		for shard := range r.fleet.local.Layout().Shards {
			commands[shard] = r.command()
		}
		_, err := r.issue(ctx, commands)
		return err
	}
	size, largest := maxWave, maxWave
	// A resend without a preview ends at once, as scripts expect. An older processor cannot count its calls.
	watched := request.Kind == query.KindReplay ||
		request.As == string(delivery.AsResend) && request.Preview != "" && r.fleet.local.Level() >= wire.Level2
	if watched {
		size = firstWave
		if request.Rate > 0 {
			largest = int(min(max(request.Rate, 1), maxWave))
		}
	}
	for ; members.more(); size = min(2*size, maxWave) {
		began := time.Now()
		taken, err := members.take(min(size, largest))
		if err != nil {
			return err
		}
		skipped, err := r.issue(ctx, r.commandsFor(taken))
		if err == nil && watched {
			applied := map[int32][]string{}
			for _, m := range taken {
				if !slices.Contains(skipped[m.Shard], m.rowID()) {
					applied[m.Shard] = append(applied[m.Shard], m.rowID())
				}
			}
			r.wave = &wave{ids: applied, before: r.current().Progress, WaveCount: query.WaveCount{Queued: int64(len(taken))}}
			err = r.watch(ctx, r.wave, members.more())
		}
		if err != nil {
			return err
		}
		if request.Rate > 0 && members.more() {
			stream.Sleep(ctx, time.Duration(min(float64(len(taken))/request.Rate, 1e9)*float64(time.Second))-time.Since(began))
		}
	}
	return nil
}

func cut(members []member, most int) []member {
	size := 0
	for i, m := range members {
		// An id can be six times as long in JSON.
		size += 6*len(m.ID) + len(m.Event)
		if i == most || i > 0 && size > waveBytes {
			return members[:i]
		}
	}
	return members
}

func (r *run) command() *query.Command {
	r.commands++
	c := &query.Command{Operation: r.ID, Number: r.commands, Order: r.Request.Order, At: r.Started, Selection: r.Request.Selection()}
	if !c.Scoped() {
		c.Plan = &query.Plan{Total: r.Total, Limit: r.Request.Limit, Rejected: r.Request.Rejected, Previewed: r.Request.Preview != ""}
	}
	return c
}

func (r *run) commandsFor(wave []member) map[int32]*query.Command {
	commands := map[int32]*query.Command{}
	for _, m := range wave {
		if commands[m.Shard] == nil {
			commands[m.Shard] = r.command()
		}
		// The id of a rejected record would be looked for in the ledger, and replayed there.
		if c := commands[m.Shard]; m.Event != nil {
			c.Events = append(c.Events, m.Event)
		} else {
			c.IDs, c.Marks = append(c.IDs, m.rowID()), append(c.Marks, m.Mark)
		}
	}
	return commands
}

// write puts commands in their shards' inboxes.
func (f *Fleet) write(ctx context.Context, commands map[int32]*query.Command) error {
	var records []*kgo.Record
	for shard, c := range commands {
		records = append(records, commandRecord(f.Config(), shard, c))
	}
	return f.writeCommands(ctx, records)
}

func commandRecord(cfg *config.Config, shard int32, c *query.Command) *kgo.Record {
	return stream.RecordOf(cfg.Topics.Inbox(), shard, contract.InboxMessage(contract.InboxCommand, query.Encode(*c)))
}

func (f *Fleet) writeCommands(ctx context.Context, records []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := stream.Write(ctx, f.writer, records...); err != nil {
		return fmt.Errorf("writing to %s: %w", f.Config().Topics.Inbox(), err)
	}
	return nil
}

// issue writes commands, waits for their receipts, and returns the ids that they skipped.
func (r *run) issue(ctx context.Context, commands map[int32]*query.Command) (skipped map[int32][]string, _ error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	awaited := map[int32][]string{}
	for shard, c := range commands {
		awaited[shard] = []string{c.Name()}
	}
	// Commands that are on their way take effect whatever happens here, so a stop
	// gives them a moment to be counted.
	settling, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { stream.Sleep(settling, quickTimeout); cancel() })()
	if err := r.fleet.write(settling, commands); err != nil {
		return nil, fmt.Errorf("the last wave may be partly applied: %w", err)
	}

	skipped = map[int32][]string{}
	for pause := pollEvery; len(awaited) > 0; pause = slowerPoll(pause) {
		if !stream.Sleep(settling, pause) {
			return nil, fmt.Errorf("%w, but shards %v have its last command and apply it when they are served", context.Cause(ctx), slices.Sorted(maps.Keys(awaited)))
		}
		for _, s := range r.fleet.ask(settling, query.Question{Receipts: awaited}).shards {
			for _, receipt := range s.Receipts {
				delete(awaited, s.Number)
				skipped[s.Number], r.lastShard = receipt.SkippedIDs, s.Number
				r.update(func(op *query.Operation) {
					op.Applied += receipt.Applied
					query.AddCounts(op.Skipped, receipt.Skipped)
					query.AddCounts(op.Caveats, receipt.Caveats)
				})
			}
		}
		if len(awaited) > 0 && pause == longestPoll {
			r.waitFor(fmt.Sprintf("waiting for shards %v, which apply the command when they are served; duebell status says why they are not", slices.Sorted(maps.Keys(awaited))))
		}
	}
	r.waitFor("")
	return skipped, nil
}

const longestPoll = 500 * time.Millisecond

func slowerPoll(pause time.Duration) time.Duration { return min(pause*5/4, longestPoll) }

func (r *run) waitFor(what string) { r.update(func(op *query.Operation) { op.Cause = what }) }
