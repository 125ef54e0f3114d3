package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/dispatch"
)

// hangingCallers start the calls that get a slot, and never end one.
type hangingCallers struct {
	*rig
	slots   *admission.Slots[*dispatch.Job]
	started []*dispatch.Job
}

func (h *hangingCallers) commit() {
	late := func(job *dispatch.Job) bool {
		_, ok := job.Wait(h.now)
		return !ok
	}
	for _, job := range h.slots.Withdraw(late) {
		h.Finish(dispatch.Unstarted(job), h.now)
	}
	h.Advance(h.now)
	if batch := h.Seal(h.now); batch != nil {
		h.write(batch)
		for _, job := range h.Committed(batch, h.now, h.now) {
			h.slots.Add(job.Lane, job.Claim, job)
		}
		h.Apply(batch, h.now)
	}
	for job, ok := h.slots.Take(); ok; job, ok = h.slots.Take() {
		h.started = append(h.started, job)
	}
}

func TestSlotsAreKeptForWhenBusyDestinationsHangTogether(t *testing.T) {
	const hangers = 300
	var settings strings.Builder
	for i := range hangers {
		fmt.Fprintf(&settings, "d%d: {}, ", i)
	}
	r := newRig(t, "destinations: {"+settings.String()+"healthy: {}}")
	r.send(1, `{"id":"first%d","destination":"healthy"}`)
	for i := range hangers {
		r.send(1, fmt.Sprintf(`{"id":"answered%d-%%d","destination":"d%d"}`, i, i))
	}
	h := hangingCallers{rig: r, slots: admission.NewSlots[*dispatch.Job](r.cfg.Concurrency)}
	for i := range 2 * hangers {
		r.stage(fmt.Appendf(nil, `{"id":"hangs%d","destination":"d%d"}`, i, i%hangers))
		h.commit()
	}
	if len(h.started) < r.cfg.Concurrency*9/10 {
		t.Fatalf("only %d calls hang", len(h.started))
	}
	for i := range 70 {
		r.now = r.now.Add(100 * time.Millisecond)
		r.stage(fmt.Appendf(nil, `{"id":"good%d","destination":"healthy"}`, i))
		h.commit()
	}
	if !slices.ContainsFunc(h.started, func(job *dispatch.Job) bool { return job.Lane.Destination == "healthy" }) {
		t.Error("the healthy destination had no call in 7 s")
	}
}
