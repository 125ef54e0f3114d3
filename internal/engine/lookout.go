package engine

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/intake"
	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/registry"
)

// maxWarnings bounds, over all partitions and over all shards, what a look ahead keeps.
const maxWarnings = 500_000

// Lookout notes what the unread records of one partition of the input or the inbox would bar,
// unless they are known to be aborted. It needs no engine, and serves every shard that is being taken over.
type Lookout struct {
	// Scout, unless it is nil, is shown the records too. They must be of the input.
	Scout *Scout

	found []finding
	// end is after the last record, and overflowEnd after the last one that found had no room for.
	end, overflowEnd int64
	// open lists, by producer, the findings whose transaction has not been seen to end.
	open map[int64][]int
}

type finding struct {
	ledger.Warning
	home int32
}

// concerns is false for one that was aborted, or is before an offset.
func (f finding) concerns(shard int32, from int64) bool {
	return f.Offset >= from && (f.home == shard || f.home == intake.EveryShard)
}

// Read takes the next records. If one's schema cannot be had, again says whether to try once more.
// If not, the record is passed over, so that the ledger is served while the registry is away.
func (l *Lookout) Read(ctx context.Context, cfg *config.Config, shards int32, records []*kgo.Record, now time.Time, again func(*registry.Later) bool) {
	for _, r := range records {
		if r.Attrs.IsControl() {
			l.decide(r)
			l.show(r, intake.Bar{Idle: true}, now)
			continue
		}
		l.end = r.Offset + 1
		bar, later := intake.Bars(ctx, cfg, shards, r, l.Scout != nil, now)
		for later != nil && again(later) {
			bar, later = intake.Bars(ctx, cfg, shards, r, l.Scout != nil, now)
		}
		if l.show(r, bar, now); bar.Empty() {
			continue
		}
		note := func(subject ledger.Subject) {
			if len(l.found) < maxWarnings/int(shards) {
				l.add(finding{ledger.Warning{Subject: subject, Offset: r.Offset}, bar.Home}, r)
			} else {
				l.overflowEnd = l.end
			}
		}
		for _, id := range bar.IDs {
			note(ledger.OfID(id))
		}
		if bar.Key != "" {
			note(ledger.OfKey(bar.Key))
		}
		if bar.All {
			note(ledger.Everything)
		}
	}
}

func (l *Lookout) show(r *kgo.Record, bar intake.Bar, now time.Time) {
	if l.Scout != nil {
		l.Scout.note(r, bar, now)
	}
}

func (l *Lookout) add(f finding, r *kgo.Record) {
	if r.Attrs.IsTransactional() {
		if l.open == nil {
			l.open = map[int64][]int{}
		}
		l.open[r.ProducerID] = append(l.open[r.ProducerID], len(l.found))
	}
	l.found = append(l.found, f)
}

// decide takes a marker. Its key is a version and a type, and the type of an abort is zero.
func (l *Lookout) decide(marker *kgo.Record) {
	if len(marker.Key) >= 4 && binary.BigEndian.Uint16(marker.Key[2:]) == 0 {
		for _, i := range l.open[marker.ProducerID] {
			l.found[i].Offset = -1
		}
	}
	delete(l.open, marker.ProducerID)
}

// For returns a shard's warnings from an offset on. If there are too many, it must wait for them all.
func (l *Lookout) For(shard, shards int32, from int64) (warnings []ledger.Warning) {
	waitFor, everywhere := l.overflowEnd, 0
	for _, f := range l.found {
		switch {
		case !f.concerns(shard, from):
		case f.home == intake.EveryShard && everywhere >= maxWarnings/int(shards*shards):
			waitFor = max(waitFor, f.Offset+1)
		default:
			if f.home == intake.EveryShard {
				everywhere++
			}
			warnings = append(warnings, f.Warning)
		}
	}
	if waitFor > from {
		later := slices.DeleteFunc(warnings, func(w ledger.Warning) bool { return w.Offset < waitFor })
		warnings = append([]ledger.Warning{{Subject: ledger.Everything, Offset: waitFor - 1}}, later...)
	}
	if l.end > from {
		warnings = append(warnings, ledger.Warning{Subject: ledger.Retention, Offset: l.end - 1})
	}
	return warnings
}

// Found reports whether any record bars anything.
func (l *Lookout) Found() bool { return len(l.found) > 0 }

// Warn has the open shards hold the reminders that a lookout has found named in a partition of the input.
func (e *Engine) Warn(partition int32, l *Lookout) {
	for _, s := range e.shards {
		var named []ledger.Warning
		for _, f := range l.found {
			if s.number < e.layout.Shards && f.concerns(s.number, 0) {
				named = append(named, f.Warning)
			}
		}
		s.Ahead.Warn(partition, named, maxWarnings/int(e.layout.Shards))
	}
}
