package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/wire"
)

func (r *rig) turn(name string, to delivery.Switch) {
	r.commits++
	m := &destination.Managed{Name: name, Version: int64(r.commits), Edition: int64(r.commits), Switch: to}
	if m.Exists() {
		r.cfg.EncryptionKeys.Seal(m, destination.Settings{URL: "http://customer.invalid/"})
	}
	r.cfg.Destinations.Table.Put(m)
	r.Refresh([]string{name})
	r.rest()
}

// Whatever a reminder waits for, it ends with no further call, and another destination's go on.
func TestASwitchThatIsOffEndsEachReminderWhenItIsDue(t *testing.T) {
	for to, ending := range map[delivery.Switch]delivery.State{delivery.Disabled: delivery.DeadLettered, delivery.Deleted: delivery.Suppressed} {
		for _, defaults := range []string{"rate: 1/h", "ordered: true", "on_exhausted: block, on_unknown: review", "window: {days: [sun]}"} {
			t.Run(fmt.Sprint(ending, " ", defaults), func(t *testing.T) {
				r := newRigOver(t, defaults, "retry: {tiers: [], max_age: none}\nmanaged_destinations: {encryption_keys: [AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=]}")
				r.RaiseLevel(wire.Level2)
				r.turn("acme", delivery.On)
				r.turn("globex", delivery.On)
				r.reply = func(string) delivery.Result {
					return delivery.Result{Class: delivery.ClassTemporary, Reason: delivery.TemporaryProviderError}
				}
				r.send(2000, `{"id": "due%d", "key": "k", "destination": "acme"}`)
				r.send(1, `{"id": "later%d", "destination": "acme", "not_before": "2027-03-20T00:00:00Z"}`)
				r.turn("acme", to)
				clear(r.calls)
				r.reply = func(string) delivery.Result { return accepted }
				r.send(1, `{"id": "other%d", "destination": "globex"}`)
				r.pass(7 * 24 * time.Hour)
				assert.Equal(t, [2]int64{2000, 1}, [2]int64{r.count(ending), r.count(delivery.Scheduled)})
				r.pass(14 * 24 * time.Hour)
				assert.EqualValues(t, 2001, r.count(ending))
				assert.Equal(t, map[string]int{"other0": 1}, r.calls)
			})
		}
	}
}
