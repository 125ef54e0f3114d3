package dispatch

import "time"

const (
	// A way is spent after wayFailures in a row.
	wayFailures = 3
	// A search steps back by a stride from firstStride to maxStride.
	firstStride, maxStride = 4, 8192
)

// way is a walk through one source, from where a scout has succeeded.
//
// It also searches back for where the good reminders begin, so that they keep their order. One
// call at a time is taken a stride nearer to the front. If that succeeds the way moves there. The
// stride doubles until one fails, and then halves.
type way struct {
	Walk
	source   Source
	failures int
	// scout lasts until its first call has succeeded. likely says that it took the newest reminder.
	scout, likely bool

	// reach is how much further back the search may go.
	stride, reach int
	halving       bool
	// step is the call that the search waits for, since stepAt, or nil.
	step   *way
	stepAt time.Time
	// missed says that the reminder next to the way has failed. It takes two to end the search.
	missed bool
	// of is the way that this one is a step in the search of, or nil.
	of *way
}

// next returns the way's next work, and the way or the step that its result is about, or nil.
func (w *way) next(now time.Time) (Work, *way) {
	if w.stride = min(w.stride, w.reach); w.stride > 0 && w.step == nil {
		if walk := w.From(w.stride); walk != nil {
			if work, ok := walk.Take(now); ok {
				w.step, w.stepAt = &way{Walk: walk, of: w}, now
				return work, w.step
			}
		}
		w.stride = 0
	}
	if w.failures < wayFailures {
		if work, ok := w.Take(now); ok {
			return work, w
		}
	}
	return Work{}, nil
}

func (w *way) rewind() { w.Walk = w.From(0) }

func (w *way) succeeded() {
	w.failures, w.scout = 0, false
	of := w.of
	if of == nil {
		return
	}
	of.Walk, of.failures, of.missed, of.reach = w.Walk, 0, false, of.reach-of.stride
	if of.halving && of.stride > 1 {
		of.stride /= 2
	} else {
		// At a stride of one, the failure that began the halving was no part of the run.
		of.stride, of.halving = min(2*of.stride, maxStride), false
	}
}

func (w *way) failed() {
	w.failures++
	switch of := w.of; {
	case of == nil:
	case of.stride > 1:
		of.stride, of.halving = of.stride/2, true
	case of.missed:
		of.stride = 0
	default:
		of.missed = true
	}
}

// giveUpStep counts one that began before a time as failed.
func (w *way) giveUpStep(before time.Time) {
	if step := w.step; step != nil && w.stepAt.Before(before) {
		step.failed()
		step.ended()
	}
}

// blind reports whether its call has nothing to recommend it. The front's has no way at all.
func (w *way) blind() bool { return w == nil || w.scout && !w.likely }

// ended follows each of its calls, even one that says nothing either way.
func (w *way) ended() {
	if w != nil && w.of != nil {
		w.of.step, w.of = nil, nil
	}
}
