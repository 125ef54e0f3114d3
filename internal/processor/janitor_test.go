package processor

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/test/stack"
)

func TestStandbysGiveWayBeforeTheDiskRunsShort(t *testing.T) {
	const total = 100 << 30
	s := newStack(t, "partitions: 4")
	var free atomic.Uint64
	free.Store(total / 2)
	a := run(s, "a", Options{})
	b := run(s, "b", Options{diskSpace: func(string) (uint64, uint64) { return free.Load(), total }})
	s.Send(stack.Events("later", 100, stack.Event{"not_before": stack.In(time.Hour)})...)
	s.WaitConsumed()
	expect := func(r *running, standbys int, short bool) {
		t.Helper()
		r.serves(s, 2)
		s.Eventually(func() error {
			reply, err := r.Answer(t.Context(), query.Question{Status: true})
			s.Must(err)
			stored, err := r.store.Shards()
			s.Must(err)
			p := reply.Processor
			cold := slices.ContainsFunc(p.Standbys, func(c query.Standby) bool { return c.State != query.StandbyWarm || c.Behind > 0 })
			if cold || len(p.Standbys) != standbys || len(stored) != 2+standbys || p.DiskShort != short {
				return fmt.Errorf("it has the rows of %d shards, and says %+v", len(stored), p)
			}
			return nil
		})
	}
	expect(b, 2, false)
	free.Store(900 << 20)
	expect(b, 0, true)
	expect(a, 2, false)
	free.Store(total / 2)
	expect(b, 2, false)
}
