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
// call at a time is taken a stride nearer to the front. If that succeeds the way moves there and
// the stride doubles, and if not the stride is cut to a quarter.
type way struct {
	Walk
	source   Source
	failures int
	// scout lasts until its first call has succeeded.
	scout bool

	stride    int
	searching bool
	// of is the way that this one is a step in the search of, or nil.
	of *way
}

// next returns the way's next work, and the way or the step that its result is about, or nil.
func (w *way) next(now time.Time) (Work, *way) {
	if w.stride > 0 && !w.searching {
		if walk := w.From(w.stride); walk != nil {
			if work, ok := walk.Take(now); ok {
				w.searching = true
				return work, &way{Walk: walk, of: w}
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
	if of := w.of; of != nil {
		of.Walk, of.failures, of.stride = w.Walk, 0, min(2*of.stride, maxStride)
	}
}

func (w *way) failed() {
	if w.failures++; w.of != nil {
		w.of.stride /= 4
	}
}

// ended follows each of its calls, even one that says nothing either way.
func (w *way) ended() {
	if w != nil && w.of != nil {
		w.of.searching = false
	}
}
