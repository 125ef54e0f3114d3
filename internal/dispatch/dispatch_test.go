package dispatch

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

var start = time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)

// list is a source whose reminders are named for their deadlines, such as 5m.
type list struct{ ids, expired []string }

func (l *list) Peek() (Head, bool) {
	if len(l.ids) == 0 {
		return Head{}, false
	}
	d, _ := time.ParseDuration(l.ids[0])
	return Head{Time: contract.At(start.Add(d)), Firm: true}, true
}

func (l *list) Take(time.Time) (Work, bool) {
	id := l.ids[0]
	l.ids = l.ids[1:]
	return Work{Record: &delivery.Record{ID: id}}, true
}

func (l *list) Expire(time.Time) { l.ids, l.expired = l.ids[1:], append(l.expired, l.ids[0]) }

type rig struct {
	*Scheduler
	jobs []*Job
}

func (*rig) Full() bool    { return false }
func (*rig) CanPass() bool { return true }

func newRig(t *testing.T, settings string) *rig {
	cfg, err := config.Parse("test.yaml", []byte("destination_defaults: {url: 'http://receiver.invalid'}\n"+settings))
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{Scheduler: New(slog.New(slog.DiscardHandler))}
	r.SetLimits(Limits{Destinations: cfg.Destinations, Rate: cfg.Rate, Concurrency: cfg.Concurrency})
	r.SetShare(1, start.Add(-time.Hour))
	return r
}

func (r *rig) offer(destination string, ids ...string) *list {
	l := &list{ids: ids}
	r.Offer(Queue{Lane: admission.Lane{Destination: destination}}, l)
	return l
}

func (r *rig) expect(t *testing.T, after time.Duration, want ...string) (wake time.Time) {
	t.Helper()
	var got []string
	wake = r.Dispatch(start.Add(after), r, func(job *Job, _ time.Time) { r.jobs, got = append(r.jobs, job), append(got, job.Reminder.ID) })
	if !slices.Equal(got, want) {
		t.Errorf("after %s, %v began; want %v", after, got, want)
	}
	return wake
}

func TestNearestDeadlineGoesFirstAcrossShardsAndDestinations(t *testing.T) {
	r := newRig(t, "destinations: {a: {}, b: {}}")
	r.offer("a", "1m", "5m")
	r.offer("a", "3m")
	r.offer("b", "2m", "4m")
	r.expect(t, 0, "1m", "2m", "3m", "4m", "5m")
}

func TestASlotThatComesFreeGoesToTheNext(t *testing.T) {
	r := newRig(t, "destinations: {a: {concurrency: 2}}")
	r.offer("a", "1m", "2m", "3m", "4m")
	r.expect(t, 0, "1m", "2m")
	if held := r.Lanes(start)[admission.Lane{Destination: "a"}].HeldBy; held != delivery.ConcurrencyLimit {
		t.Errorf("the lane is held by %q", held)
	}
	r.Done(r.jobs[0], false, start)
	r.expect(t, 0, "3m")
}

func TestAPausedLaneStillExpires(t *testing.T) {
	r := newRig(t, "destinations: {a: {}}")
	r.SetPauses(Pauses{{Destination: "a"}: true})
	queue := r.offer("a", "5s", "1h")
	if wake := r.expect(t, 0); !wake.Equal(start.Add(5 * time.Second)) {
		t.Errorf("it wakes at %s", wake)
	}
	r.expect(t, 5*time.Second)
	r.SetPauses(nil)
	r.expect(t, 6*time.Second, "1h")
	if !slices.Equal(queue.expired, []string{"5s"}) {
		t.Errorf("%v expired", queue.expired)
	}
}

func TestCheckNoticesAReceiverThatWasNotRoused(t *testing.T) {
	r := newRig(t, "destinations: {a: {}}")
	r.SetPauses(Pauses{{Destination: "a"}: true})
	r.offer("a", "1h")
	r.expect(t, 0)
	if err := r.Check(0, start); err != nil {
		t.Fatal(err)
	}
	clear(r.pauses)
	if err := r.Check(0, start); err == nil || !strings.HasPrefix(err.Error(), NoOversleeping) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyOneOfARequestAndItsCancelWins(t *testing.T) {
	for range 2000 {
		var (
			p             Permit
			used, revoked bool
			both          sync.WaitGroup
		)
		both.Go(func() { used = p.use() })
		both.Go(func() { revoked = p.Revoke() })
		both.Wait()
		if used == revoked || p.Revoke() != revoked {
			t.Fatalf("used: %v, revoked: %v", used, revoked)
		}
	}
}
