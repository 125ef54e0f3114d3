package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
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
	// maxHeldBy429 is how long a wave may stand still behind a 429. That 429 may
	// have answered a reminder outside the replay, which no count here would show.
	maxHeldBy429 = 10 * time.Second
)

// run is an operation being carried out.
type run struct {
	query.Operation
	fleet    *Fleet
	cancel   context.CancelCauseFunc
	commands int
}

func (r *run) update(change func(*query.Operation)) {
	r.fleet.operations.mu.Lock()
	defer r.fleet.operations.mu.Unlock()
	change(&r.Operation)
}

func (r *run) carryOut(ctx context.Context, members *spool) error {
	request := r.Request
	if request.Input() == nil {
		commands := map[int32]*query.Command{}
		for shard := range r.fleet.local.Layout().Shards {
			commands[shard] = r.command()
		}
		_, err := r.issue(ctx, commands)
		return err
	}
	size, largest := maxWave, maxWave
	if request.Kind == query.KindReplay {
		size = firstWave
		if request.Rate > 0 {
			largest = int(min(max(request.Rate, 1), maxWave))
		}
	}
	for ; members.more(); size = min(2*size, maxWave) {
		began := time.Now()
		wave, err := members.take(min(size, largest))
		if err != nil {
			return err
		}
		skipped, err := r.issue(ctx, r.commandsFor(wave))
		if err == nil && request.Kind == query.KindReplay {
			applied := map[int32][]string{}
			for _, m := range wave {
				if !slices.Contains(skipped[m.Shard], m.ID) {
					applied[m.Shard] = append(applied[m.Shard], m.ID)
				}
			}
			err = r.watch(ctx, applied, members.more())
		}
		if err != nil {
			return err
		}
		if request.Rate > 0 && members.more() {
			stream.Sleep(ctx, time.Duration(min(float64(len(wave))/request.Rate, 1e9)*float64(time.Second))-time.Since(began))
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
	selection := cmp.Or(r.Request.ID, r.Request.Filter.Values().Encode())
	return &query.Command{Operation: r.ID, Number: r.commands, Order: r.Request.Order, At: r.Started, Selection: selection[:min(len(selection), 1024)]}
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
			c.IDs = append(c.IDs, m.ID)
		}
	}
	return commands
}

// write puts commands in their shards' inboxes.
func (f *Fleet) write(ctx context.Context, commands map[int32]*query.Command) error {
	var records []*kgo.Record
	inbox := f.Config().Topics.Inbox()
	for shard, c := range commands {
		records = append(records, stream.RecordOf(inbox, shard, contract.InboxMessage(contract.InboxCommand, query.Encode(*c))))
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := stream.Write(ctx, f.writer, records...); err != nil {
		return fmt.Errorf("writing to %s: %w", inbox, err)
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
				skipped[s.Number] = receipt.SkippedIDs
				r.update(func(op *query.Operation) {
					op.Applied += receipt.Applied
					query.AddCounts(op.Skipped, receipt.Skipped)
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

// watch follows a wave until each reminder has had its call, and stops the replay
// if too many of the calls are throttled. That is judged as they come, since a 429
// holds the rest of the wave back.
func (r *run) watch(ctx context.Context, ids map[int32][]string, more bool) error {
	before, threshold := r.Operation, r.Request.StopFraction()
	moving := time.Now()
	for pause := pollEvery; ; pause = slowerPoll(pause) {
		all := r.fleet.ask(ctx, query.Question{Watch: ids})
		var wave query.WaveCount
		for _, s := range all.shards {
			if w := s.Watched; w != nil {
				wave = query.WaveCount{
					Queued: wave.Queued + w.Queued, Held: wave.Held + w.Held, Behind429: wave.Behind429 + w.Behind429,
					Delivered: wave.Delivered + w.Delivered, Throttled: wave.Throttled + w.Throttled, Failed: wave.Failed + w.Failed,
				}
			}
		}
		if all.Complete() {
			r.update(func(op *query.Operation) {
				op.Delivered, op.Throttled, op.Failed = before.Delivered+wave.Delivered, before.Throttled+wave.Throttled, before.Failed+wave.Failed
				op.Waiting = before.Waiting + wave.Queued + wave.Held
			})
			if wave.Behind429 < wave.Queued {
				moving = time.Now()
			}
			calls := wave.Delivered + wave.Throttled + wave.Failed
			switch {
			case float64(wave.Throttled) > threshold*float64(calls) && (more || wave.Queued > 0):
				return stopped(fmt.Sprintf("%d of the last %d calls were throttled, which is over %.4g%%", wave.Throttled, calls, 100*threshold))
			case wave.Queued == 0:
				return nil
			case threshold < 1 && time.Since(moving) > maxHeldBy429:
				return stopped(fmt.Sprintf("calls to the receiver were throttled, and its Retry-After holds the last %d back", wave.Queued))
			case pause == longestPoll:
				r.waitFor(fmt.Sprintf("waiting for %d to be called", wave.Queued))
			}
		}
		if !stream.Sleep(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}
