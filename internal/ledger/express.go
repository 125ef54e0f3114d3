package ledger

import (
	"io"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/statestore"
)

const (
	// In one pass, express fires expressEach timers of each destination, and expressMost in all.
	expressEach = 256
	expressMost = 2048
	// expressReads bounds the entries that it reads in one go.
	expressReads = 16 << 10
)

// express runs ahead through the timers while a flood of them keeps those behind waiting. It
// fires the first few of each destination, and leaves the rest to their turn. When it has
// reached the present it begins another pass from there.
type express struct {
	// next is where it goes on reading. until ends the pass, and is zero between two.
	next  statestore.Cursor
	until contract.Instant
	fired [256]uint16
	total int
}

// run fires at most left timers.
func (e *express) run(t *timers, left int, now time.Time) {
	s := t.shard
	if e.until == 0 {
		*e = express{next: e.next, until: contract.At(now)}
	}
	var due []statestore.Entry
	ended, reads := true, 0
	s.buffer.check(s.store.Timers(e.next, func(at statestore.Cursor, mark byte, id []byte) error {
		if at.Time() > e.until || e.total == expressMost {
			return io.EOF
		}
		if reads++; len(due) == left || reads > expressReads {
			ended = false
			return io.EOF
		}
		if e.next = at.Next(); e.fired[mark] < expressEach {
			e.fired[mark]++
			e.total++
			due = append(due, statestore.Entry{Cursor: at, ID: string(id)})
		}
		return nil
	}))
	if ended {
		e.next, e.until = statestore.TimersFrom(e.until+1), 0
	}
	for _, entry := range due {
		t.wake(s.current(entry, statestore.Timers), now)
	}
}
