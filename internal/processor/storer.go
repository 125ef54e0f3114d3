package processor

import "context"

// storer is the goroutine that writes committed rows to the store, so that the loop need not.
type storer chan func()

const (
	// fewRows are quicker to write than to hand over.
	fewRows = 256
	// Beyond maxWritesBehind the loop does its own, which holds intake back.
	maxWritesBehind = 4
)

func (s storer) offer(rows int, write func()) bool {
	if rows < fewRows {
		return false
	}
	select {
	case s <- write:
		return true
	default:
		return false
	}
}

func (s storer) run(ctx context.Context) {
	for {
		select {
		case write := <-s:
			write()
		case <-ctx.Done():
			return
		}
	}
}
