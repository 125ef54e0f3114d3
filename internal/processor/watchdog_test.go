package processor

import (
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/test/stack"
)

func TestWatchdogCountsWholeTicksOfTheOldestWork(t *testing.T) {
	var w watchdog
	expect := func(what string, ticks int) {
		t.Helper()
		if got, n := w.tick(); got != what || n != ticks {
			t.Errorf("got %q after %d ticks, want %q after %d", got, n, what, ticks)
		}
	}
	first := w.watch("first")
	expect("", 0)
	second := w.watch("second")
	expect("first", 1)
	expect("first", 2)
	first()
	expect("second", 2)
	second()
	expect("", 0)
}

// hungLog is a log file on the disk that has hung.
type hungLog struct{ t *testing.T }

func (l hungLog) Write(b []byte) (int, error) {
	<-l.t.Context().Done()
	return len(b), nil
}

func TestWatchdogDoesNotWaitForTheLog(t *testing.T) {
	log := slog.New(slog.NewTextHandler(hungLog{t}, nil))
	p := Processor{site: &site{log: log, problems: problems{log: log}, fatal: make(chan error, 1)}}
	p.config.Store(&config.Config{SessionTimeout: 4 * time.Millisecond})
	go p.problems.notice("this blocks too")
	p.watchdog.watch("the loop")
	go p.watchForStalls(t.Context())
	select {
	case err := <-p.fatal:
		if !strings.Contains(err.Error(), "the loop") {
			t.Error(err)
		}
	case <-time.After(stack.Patience):
		t.Fatal("it never gave up")
	}
	if p.Healthy() == nil {
		t.Error("it is healthy")
	}
}

// hangingDisk is the real one, until hung is set. Then nothing returns before the test ends.
func hangingDisk(t *testing.T, hung *atomic.Bool) Options {
	return Options{store: statestore.Options{FS: errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(errorfs.Op) error {
		for hung.Load() && t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		return nil
	}))}}
}

// hang has a processor whose loop must read a reminder from a disk that has hung.
func hang(t *testing.T) (s *stack.Stack, p *running, hung *atomic.Bool) {
	s, hung = newStack(t, "partitions: 1"), new(atomic.Bool)
	p = run(s, "a", hangingDisk(t, hung))
	s.Send(stack.Event{"id": "stored", "not_before": stack.In(time.Hour)})
	s.Until("the store has it", func() bool { return len(p.serves(s, 1)[0].Groups) == 1 })
	p.flush()
	hung.Store(true)
	s.Send(stack.Event{"id": "stored", "action": "reschedule", "not_before": stack.In(0)})
	s.Until("it is unhealthy", func() bool { return p.Healthy() != nil })
	return s, p, hung
}

func TestAHungDiskGivesItsShardsToAnotherProcessor(t *testing.T) {
	s, a, _ := hang(t)
	reply, err := a.Answer(t.Context(), query.Question{Status: true})
	if err != nil || len(reply.Processor.Problems) != 1 || !strings.Contains(reply.Processor.Problems[0], "check the disk") || a.Ready() == nil {
		t.Errorf("it answers %+v, %v", reply.Processor, err)
	}
	run(s, "b", Options{})
	s.Expect("stored", 1, "delivered accepted")
	<-a.ended
	if a.err == nil || !strings.Contains(a.err.Error(), "giving up all shards, since the loop has been stuck") {
		t.Errorf("it ended with %v", a.err)
	}
}

func TestADiskThatComesBackInTimeCostsNothing(t *testing.T) {
	s, p, hung := hang(t)
	hung.Store(false)
	s.Expect("stored", 1, "delivered accepted")
	s.Eventually(p.Healthy)
	p.halt()
	s.Must(p.err)
}
