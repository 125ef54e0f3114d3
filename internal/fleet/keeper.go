package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/managed"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

// keeper does what follows from changes to managed destinations, and from calls to them. Every processor has one.
type keeper struct {
	Destinations
	calls *managed.Calls
	// trouble is why its last round failed, or nil.
	trouble atomic.Pointer[string]
}

const (
	keepEvery = time.Second
	// maxSigns keeps a round short when many destinations begin to fail at once.
	maxSigns = 500
)

func (k *keeper) run(ctx context.Context) {
	ticker := time.NewTicker(keepEvery)
	defer ticker.Stop()
	for failures := 0; ; {
		var err error
		select {
		case <-ctx.Done():
			// Or the audit log would wait for another processor, and there may be none.
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			defer cancel()
			_ = k.log.Chores.Do(last, k.announce) // what is left stays in the topic
			return
		case <-k.log.Chores.Ready:
			if failures > 0 {
				continue
			}
		case <-k.calls.Urgent:
			err = k.judgeAll(ctx)
		case <-ticker.C:
			err = k.judgeAll(ctx)
		}
		doing, cancel := context.WithTimeout(ctx, writeTimeout)
		err = cmp.Or(k.log.Chores.Do(doing, k.announce), err)
		cancel()
		if failures++; err == nil {
			failures = 0
			k.trouble.Store(nil)
		} else if failures == 2 && ctx.Err() == nil {
			k.trouble.Store(new(fmt.Sprintf("managed destinations cannot be disabled, or their changes put in the audit log: %v", err)))
			k.fleet.log.Error("cannot keep up with managed destinations; trying again", "error", err)
		}
	}
}

// announce puts changes in the audit log, and sends the notice of each disabling. One command does both, and a shard
// applies that once, however many processors send it.
func (k *keeper) announce(ctx context.Context, changes []managed.Chore) error {
	cfg := k.fleet.Config()
	var records []*kgo.Record
	for _, chore := range changes {
		m, id := chore.Change, "destination.disabled:"+chore.Change.Name+":"+chore.Change.ChangeID
		command := Changes{by: query.Signature{Actor: chore.Note.Actor, Note: chore.Note.Text}}.action(chore.Note.Kind, m.Name, m.Changed.Time())
		command.Operation = m.ChangeID
		if to := cfg.Destinations.Template.Notify; to != "" && command.Kind == query.KindDisable {
			payload, _ := json.Marshal(notice{m.Name, m.Disabling, m.FailingSince.Time()}) // its times are near the present
			event, err := ownReminder{ID: id, Type: "destination.disabled", Destination: to, Payload: payload}.
				encode(cfg, contract.Source{Topic: k.log.Topic, Offset: chore.Offset}, m.Changed.Time())
			if err != nil {
				k.fleet.log.Error("the notice of a disabling breaks the contract, and is not sent", "destination", m.Name, "error", err)
			} else {
				command.Events = [][]byte{event}
			}
		}
		records = append(records, commandRecord(cfg, k.fleet.home(id), command))
	}
	return k.fleet.writeCommands(ctx, records)
}

// notice is the payload of the reminder that managed_destinations.notify gets.
type notice struct {
	Destination string `json:"destination"`
	*destination.Disabling
	FailingSince time.Time `json:"failing_since,omitzero"`
}

// ownReminder is an event that Duebell makes itself. Its key is its id.
type ownReminder struct {
	ID          string          `json:"id"`
	Type        string          `json:"type"`
	Destination string          `json:"destination"`
	Region      string          `json:"region,omitempty"`
	Payload     json.RawMessage `json:"payload"`
}

// encode returns it as a command carries it. Where events need a region, it is the first by name unless it has one.
func (r ownReminder) encode(cfg *config.Config, source contract.Source, at time.Time) ([]byte, error) {
	if r.Region == "" && len(cfg.Regions) > 0 {
		r.Region = slices.Min(slices.Collect(maps.Keys(cfg.Regions)))
	}
	value, err := json.Marshal(r)
	if err != nil {
		return nil, query.Invalid("payload: it is not JSON")
	}
	m := contract.Message{Key: []byte(r.ID), Value: value, Headers: []contract.Header{{Key: contract.HeaderFormat, Value: []byte(contract.FormatEvent)}}}
	event, refusal := cfg.Parser.ParseToSend(m, contract.At(at), nil)
	if refusal != nil {
		return nil, refusal
	}
	return (&delivery.Arrival{Event: event, Message: m, Source: source, Timestamp: contract.At(at)}).Append(nil), nil
}

func (k *keeper) judgeAll(ctx context.Context) error {
	signs := k.calls.Signs()
	slices.SortFunc(signs, func(a, b managed.Sign) int { return cmp.Compare(b.Disables, a.Disables) })
	var judging errgroup.Group
	judging.SetLimit(changesAtOnce)
	rules, taken := k.catalogue().Template.Management, 0
	for _, sign := range signs {
		switch step := sign.Next(k.log.Table.Get(sign.Name), rules.DisableAfter, time.Now()); {
		case step == managed.Settle:
			k.calls.Settle(sign)
		case step != managed.Wait && taken < maxSigns:
			taken++
			judging.Go(func() error { return k.take(ctx, step, sign, rules) })
		}
	}
	return judging.Wait()
}

// take carries a step out, unless another processor's change has made it needless. The next round goes on from there.
func (k *keeper) take(ctx context.Context, step managed.Step, sign managed.Sign, rules destination.Management) error {
	stands := func(m *destination.Managed) bool { return sign.Next(m, rules.DisableAfter, time.Now()) == step }
	failingSince, why := sign.FirstFailure, sign.Disables+", and disable_when holds"
	switch step {
	case managed.MarkWorking:
		failingSince = 0
	case managed.DisableAfter:
		// Another processor may have had a call accepted, and died before it could say so.
		m := k.log.Table.Get(sign.Name)
		delivered := k.reminders(ctx, m, query.Filter{State: []string{delivery.Delivered.String()}, Since: m.FailingSince.Time()})
		switch {
		case delivered.Count > 0:
			return k.markFailing(ctx, sign.Name, sign.LastFailure, stands)
		case !delivered.Complete():
			return nil
		}
		why = fmt.Sprintf("every call has failed for %s; the last: %s", units.Loose(sign.LastFailure.Sub(m.FailingSince)), sign.Detail)
		fallthrough
	case managed.DisableWhen:
		c := Changes{k.Destinations, query.Signature{Actor: "duebell", Note: why}}
		_, kind, err := c.change(ctx, sign.Name, func(m *destination.Managed) (string, error) {
			if !stands(m) {
				return "", nil
			}
			return c.disable(m, true), nil
		})
		if kind != "" && err == nil {
			k.fleet.log.Warn("disabled a destination", "destination", sign.Name, "because", why)
		}
		return err
	}
	return k.markFailing(ctx, sign.Name, failingSince, stands)
}

func (k *keeper) markFailing(ctx context.Context, name string, since contract.Instant, stands func(*destination.Managed) bool) error {
	return k.quietly(ctx, name, func(m *destination.Managed) bool {
		changes := stands(m)
		m.FailingSince = since
		return changes
	})
}
