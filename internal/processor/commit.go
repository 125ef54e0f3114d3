package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/engine"
	"github.com/duebell/duebell/internal/ownership"
	"github.com/duebell/duebell/internal/stream"
)

// commit is a batch on its way to the broker and back.
type commit struct {
	*engine.Batch
	tenures []*ownership.Tenure
	// fenced is when the fence was last about to be passed.
	fenced time.Time
	// next is when the next had best begin.
	next time.Time
	err  error
}

// committer is the goroutine that has the transactional producer.
type committer struct {
	producer   *stream.Producer
	todo, done chan *commit
}

func newCommitter(producer *stream.Producer) *committer {
	return &committer{producer: producer, todo: make(chan *commit, 1), done: make(chan *commit, 1)}
}

func (w *committer) run(ctx context.Context, group *stream.Group) {
	defer w.producer.Close()
	for {
		select {
		case c := <-w.todo:
			member := c.tenures[0].Member
			err := w.producer.Commit(ctx, stream.Transaction{
				Records: c.Records(), Offsets: c.Offsets, Rereading: c.Rereading, Level: c.Level, Member: member,
				Generation: func() (int32, bool) {
					c.fenced = time.Now()
					generation, current := group.Generation(member)
					return generation, current && ownership.AllHeld(c.tenures)
				},
			})
			c.err, c.next = err, w.producer.RestsUntil()
			w.done <- c
			if err != nil {
				// Opening ends the failed transaction, which restores are waiting for.
				// If it fails too, the next commit opens and reports that.
				_ = w.producer.Open(ctx)
			}
		case <-ctx.Done():
			return
		}
	}
}

// busyCommitEvery spaces commits while leased calls are queueing for slots, since a
// transaction costs the broker about as much whether it is full or empty.
const busyCommitEvery = 50 * time.Millisecond

// startCommit sends off whatever is staged, or returns when it will. A batch is
// what gathered since the commit before it began.
func (l *loop) startCommit(now time.Time) time.Time {
	if l.committing {
		return time.Time{}
	}
	if now.Before(l.nextCommit) {
		return l.nextCommit
	}
	if later := l.lastCommit.Add(busyCommitEvery); now.Before(later) && l.engine.CanWait() && l.callers.queueing() {
		return later
	}
	if batch := l.engine.Seal(time.Now()); batch != nil {
		c := &commit{Batch: batch}
		for number := range batch.Offsets {
			c.tenures = append(c.tenures, l.machine.Tenure(number))
		}
		l.committing, l.lastCommit = true, now
		l.committer.todo <- c
	}
	return time.Time{}
}

var errRewound = errors.New("a commit landed before the end of what the changelog had held")

func (l *loop) afterCommit(c *commit) {
	l.committing, l.nextCommit = false, c.next
	now := time.Now()
	if c.err == nil && c.Rewound() {
		c.err = errRewound
	}
	if c.err != nil {
		l.showCommitProblem(c.err)
		l.carryOut(l.machine.CommitFailed(now))
		return
	}
	l.callers.start(l.engine.Committed(c.Batch, c.fenced, now))
	l.showSlowness(l.engine.TooSlow())
	l.clearCommitProblem(c.Batch)
	l.advance()
	l.engine.Apply(c.Batch, now)
}

func (s *site) showCommitProblem(err error) {
	s.metrics.CommitFailed()
	switch {
	case errors.Is(err, stream.ErrNoFence):
		s.fail(err)
	case errors.Is(err, stream.ErrFenced):
		s.log.Warn("a transaction was fenced; restoring the shards that are still assigned")
	case errors.Is(err, kerr.InvalidProducerEpoch), errors.Is(err, kerr.ProducerFenced):
		s.problems.set(commitProblem, fmt.Errorf("%w; if this goes on, another processor runs on a copy of this state_dir, so delete the file named instance in one of them", err))
	default:
		s.problems.set(commitProblem, err)
	}
}

func (s *site) showSlowness(took time.Duration) {
	if took == 0 {
		s.problems.set(slowProblem, nil)
	} else if s.problems.get(slowProblem) == nil {
		s.problems.set(slowProblem, fmt.Errorf("the broker takes %s to end even a small transaction, and a call must start within %s of that beginning, so none does; "+
			"bring the processors nearer to the broker, or set start_window to %s and kafka.session_timeout to at least twice that",
			took.Round(100*time.Millisecond), s.Config().StartWindow, (2*took).Round(time.Second)))
	}
}

// clearCommitProblem keeps a topic's refusal on show until that topic has taken
// a write, since commits that do not touch it prove nothing.
func (s *site) clearCommitProblem(b *engine.Batch) {
	problem := s.problems.get(commitProblem)
	if problem == nil {
		return
	}
	refusal, named := errors.AsType[*stream.WriteError](problem)
	if !named || slices.ContainsFunc(b.Records(), func(r *kgo.Record) bool { return r.Topic == refusal.Topic }) {
		s.problems.set(commitProblem, nil)
	}
}
