package dispatch

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
)

// urgency orders lanes by the work that each would start.
type urgency struct {
	// yields is for a lane whose calls keep failing, and front for one with a replay.
	yields, front bool
	at            contract.Instant
	lastOrder     uint64
}

func (u urgency) compare(o urgency) int {
	return cmp.Or(trueFirst(!u.yields, !o.yields), trueFirst(u.front, o.front), cmp.Compare(u.at, o.at), cmp.Compare(u.lastOrder, o.lastOrder))
}

// line is a heap of the lanes that wait for one thing which they share, most urgent first.
// When some of it comes free, only the first is looked at, so a call costs the same however
// many destinations wait.
type line struct {
	lanes []*lane
	// open reports whether the first lane could go, and if not, perhaps when to ask again.
	open func(now time.Time) (bool, time.Time)
}

func (h *line) Len() int           { return len(h.lanes) }
func (h *line) Less(i, j int) bool { return h.lanes[i].urgency.compare(h.lanes[j].urgency) < 0 }

func (h *line) Swap(i, j int) {
	h.lanes[i], h.lanes[j] = h.lanes[j], h.lanes[i]
	h.lanes[i].place, h.lanes[j].place = i, j
}

func (h *line) Push(l any) {
	l.(*lane).place = len(h.lanes)
	h.lanes = append(h.lanes, l.(*lane))
}

func (h *line) Pop() any {
	h.lanes = h.lanes[:len(h.lanes)-1]
	return nil
}

// lines is all of a scheduler's.
type lines struct {
	all []*line
	// ready is for lanes that lack at most the top-level rate's token, and forRoom for those that
	// wait for the next transaction.
	ready, forRoom *line
	// filed counts lanes' changes of line.
	filed uint64
}

// first returns the most urgent lane of the lines that are open, or else when to ask again.
func (ls *lines) first(now time.Time) (first *lane, again time.Time) {
	for _, line := range ls.all {
		if line.Len() == 0 || first != nil && first.urgency.compare(line.lanes[0].urgency) <= 0 {
			continue
		}
		if open, at := line.open(now); open {
			first = line.lanes[0]
		} else {
			again = delay.Earliest(again, at)
		}
	}
	return first, again
}

// file puts a lane in a line, or in none if that is nil.
func (ls *lines) file(l *lane, in *line, u urgency) {
	moved := l.urgency != u
	l.urgency = u
	if l.line == in {
		if in != nil && moved {
			heap.Fix(in, l.place)
		}
		return
	}
	if l.line != nil {
		heap.Remove(l.line, l.place)
	}
	ls.filed++
	if l.line, l.filedAt = in, ls.filed; in != nil {
		heap.Push(in, l)
	}
}

// alarms is a heap of the receivers that wait for a time, earliest first.
type alarms []*receiver

func (h alarms) Len() int           { return len(h) }
func (h alarms) Less(i, j int) bool { return h[i].alarm.Before(h[j].alarm) }

func (h alarms) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *alarms) Push(r any) {
	r.(*receiver).place = len(*h)
	*h = append(*h, r.(*receiver))
}

func (h *alarms) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

// set has a receiver looked at by a time, unless that is zero. An earlier alarm stands, since
// a look too many is cheaper than moving it at every call.
func (h *alarms) set(r *receiver, at time.Time) {
	switch {
	case at.IsZero():
	case r.alarm.IsZero():
		r.alarm = at
		heap.Push(h, r)
	case at.Before(r.alarm):
		r.alarm = at
		heap.Fix(h, r.place)
	}
}

func (h *alarms) clear(r *receiver) {
	if !r.alarm.IsZero() {
		heap.Remove(h, r.place)
		r.alarm = time.Time{}
	}
}

// next returns the first alarm, or zero.
func (h alarms) next() time.Time {
	if len(h) == 0 {
		return time.Time{}
	}
	return h[0].alarm
}

// pop returns a receiver whose time has come, or nil.
func (h *alarms) pop(now time.Time) *receiver {
	if len(*h) == 0 || h.next().After(now) {
		return nil
	}
	r := (*h)[0]
	heap.Pop(h)
	r.alarm = time.Time{}
	return r
}
