package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/wire"
)

// historian is an ordered destination whose calls take a while, and that answers as told.
type historian struct {
	*rig
	called []string
	answer func(id string) delivery.Result
}

func newHistorian(t *testing.T, took time.Duration) *historian {
	h := &historian{rig: newRig(t, "retry: {tiers: []}\ndestinations: {historian: {ordered: true}}"), answer: func(string) delivery.Result { return accepted }}
	h.commitTime = 20 * time.Millisecond
	h.reply = func(id string) delivery.Result {
		h.called = append(h.called, id)
		result := h.answer(id)
		h.now, result.Duration = h.now.Add(took), took
		return result
	}
	return h
}

// read stages n readings under one key, and returns their ids.
func (h *historian) read(n int, fields func(i int) string) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint("r", i))
		h.stage(fmt.Appendf(nil, `{"id":%q,"key":"oven"%s}`, ids[i], fields(i)))
	}
	return ids
}

func noFields(int) string { return "" }

func TestOneKeysCallsShareCommits(t *testing.T) {
	h := newHistorian(t, time.Millisecond)
	ids := h.read(1000, noFields)
	h.rest()
	assert.Equal(t, ids, h.called)
	assert.Less(t, h.commits, 100)
}

func TestASlowReceiversKeyHasOneLeaseAtATime(t *testing.T) {
	h := newHistorian(t, time.Second)
	h.answer = func(string) delivery.Result {
		assert.EqualValues(t, 1, h.count(delivery.Leased))
		return accepted
	}
	ids := h.read(20, noFields)
	h.rest()
	assert.Equal(t, ids, h.called)
}

func TestARunKeepsInputOrderWhateverTheDeadlines(t *testing.T) {
	h := newHistorian(t, time.Millisecond)
	ids := h.read(300, func(i int) string {
		return fmt.Sprintf(`,"business_deadline":%q`, h.now.Add(time.Hour+time.Duration(i*7919%300)*time.Minute).Format(time.RFC3339))
	})
	h.rest()
	assert.Equal(t, ids, h.called)
}

func TestAFailureStopsItsRunAndCostsTheOthersNoAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		result          delivery.Result
		before, repeats int
	}{
		"temporary": {delivery.Result{Class: delivery.ClassTemporary, Reason: delivery.TemporaryProviderError}, 200, 1},
		"permanent": {delivery.Result{Class: delivery.ClassPermanent, Reason: delivery.PermanentlyRejected}, 200, 0},
		"unknown":   {delivery.Result{Class: delivery.ClassUnknown, Reason: delivery.RequestTimeout}, 101, 0},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistorian(t, time.Millisecond)
			h.answer = func(id string) delivery.Result {
				if id != "r100" || h.calls[id] > 1 {
					return accepted
				}
				assert.Greater(t, h.count(delivery.Leased), int64(10), "it is not in a run")
				return c.result
			}
			ids := h.read(200, noFields)
			h.rest()
			h.pass(10 * time.Minute)
			assert.Equal(t, slices.Insert(ids[:c.before], 100, slices.Repeat([]string{"r100"}, c.repeats)...), h.called)
			next, err := h.store.Record("r101")
			require.NoError(t, err)
			assert.Zero(t, next.Failures)
			assert.Zero(t, h.count(delivery.Leased))
		})
	}
}

func TestACancelTakesOneOutOfARun(t *testing.T) {
	h := newHistorian(t, time.Millisecond)
	h.answer = func(id string) delivery.Result {
		if id == "r100" {
			assert.Equal(t, delivery.Leased, h.Shard(0).Current("r102", h.now).State)
			h.stage([]byte(`{"action":"cancel","id":"r102","key":"oven"}`))
		}
		return accepted
	}
	ids := h.read(200, noFields)
	h.rest()
	assert.Equal(t, slices.Delete(ids, 102, 103), h.called)
}

func TestAnEarlierReminderThatComesDueEndsARun(t *testing.T) {
	h := newHistorian(t, time.Millisecond)
	h.read(2000, func(i int) string {
		if i > 0 {
			return ""
		}
		return fmt.Sprintf(`,"not_before":%q`, h.now.Add(time.Second).Format(time.RFC3339))
	})
	h.rest()
	assert.Len(t, h.called, 2000)
	assert.Less(t, slices.Index(h.called, "r0"), 1000)
}

func TestRunsGrowWithinTheTransactionsBound(t *testing.T) {
	h := newHistorian(t, 10*time.Microsecond)
	h.bytesPerSecond = 48 << 10
	h.RaiseLevel(wire.NewestLevel)
	h.answer = func(id string) delivery.Result {
		if strings.HasPrefix(id, "first") && h.calls[id] == 1 {
			return delivery.Result{Class: delivery.ClassTemporary, Reason: delivery.TemporaryProviderError, RetryAfter: 10 * time.Minute}
		}
		return accepted
	}
	h.send(4, `{"id":"first%[1]d","key":"oven%[1]d"}`)
	for i := range uint32(4 * 200) {
		h.stage(fmt.Appendf(nil, `{"id":"r%d","key":"oven%d","payload":"%0400d"}`, i, i%4*2654435761, 0))
	}
	h.rest()
	require.EqualValues(t, 4*200, h.count(delivery.Deferred))
	h.longestCommit = 0
	h.pass(time.Hour)
	assert.Len(t, h.calls, 4*201)
	assert.Less(t, h.longestCommit, delivery.StartWindow)
}
