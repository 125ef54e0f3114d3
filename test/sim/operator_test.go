package sim

import (
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

// operate plans what a person on call does during the storm, and a little after it.
func (w *world) operate() {
	for range 30 {
		w.after(w.upTo(storm+storm/2), w.actOnAReminder)
	}
	w.after(w.upTo(storm), w.pause)
	for range 4 {
		w.after(w.upTo(storm), func() {
			n, cfg := w.nodes[w.rand.IntN(len(w.nodes))], w.reloads[w.rand.IntN(len(w.reloads))]
			n.later(0, func() { n.engine.Reload(cfg) })
		})
	}
	w.after(storm+4*session, func() {
		for _, n := range w.nodes {
			n.later(0, func() { n.engine.Reload(w.cfg) })
		}
	})
}

// actOnAReminder gives one command about a reminder that has had none. The operator
// knows what the receiver did, and so resolves a review correctly.
func (w *world) actOnAReminder() {
	kind := []string{query.KindReplay, query.KindResolve, query.KindResolve, query.KindCancel}[w.rand.IntN(4)]
	for _, i := range w.rand.Perm(len(w.ids)) {
		r, order := w.reminders[w.ids[i]], query.Order{Kind: kind}
		switch state := r.record.State; {
		case r.operated || r.destination == "ordered":
			continue
		case kind == query.KindReplay && (state == delivery.DeadLettered || state == delivery.Expired):
			order.NewDeadline = w.now.Add(time.Minute)
		case kind == query.KindResolve && state == delivery.Review && r.effects > 0:
			order.As = string(delivery.AsDelivered)
		case kind == query.KindResolve && state == delivery.Review:
			order.As, order.NewDeadline = string(delivery.AsResend), w.now.Add(time.Minute)
		case kind == query.KindCancel && (state == delivery.Scheduled || state.Pending()):
			r.cancel(w.now)
		default:
			continue
		}
		r.operated = true
		if !order.NewDeadline.IsZero() {
			r.deadline = order.NewDeadline
		}
		w.command(r.home, order, r.id)
		return
	}
}

func (w *world) pause() {
	scope := query.Scope{Destination: destinations[w.rand.IntN(len(destinations))]}
	w.paused = scope
	everyShard := func(kind string) {
		for shard := range int32(shards) {
			w.command(shard, query.Order{Kind: kind, Scope: scope})
		}
	}
	everyShard(query.KindPause)
	w.after(w.upTo(15*time.Second), func() {
		w.paused = query.Scope{}
		everyShard(query.KindResume)
	})
}

// command writes one to an inbox, and sometimes again much later, as a writer that retries would.
func (w *world) command(shard int32, order query.Order, ids ...string) {
	w.operations++
	c := query.Command{Operation: fmt.Sprint("op", w.operations), Order: order, At: w.now, IDs: ids}
	send := func() {
		w.log.append(stream.RecordOf(w.cfg.Topics.Inbox(), shard, contract.InboxMessage(contract.InboxCommand, query.Encode(c))), nil)
	}
	send()
	if w.chance(0.5) {
		w.after(w.upTo(20*time.Second), func() {
			if w.sabotage == noReceipts && len(ids) > 0 {
				c.Operation += "-again"
			}
			send()
		})
	}
}
