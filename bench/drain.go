package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// drained is one timed delivery of a backlog.
type drained struct {
	calls          []int64       // when each accepted reminder arrived, in order
	took           time.Duration // from the first record read to the last call
	cpu, brokerCPU time.Duration
	peakMB         float64
	repeats        int
	inOrder        bool
}

func (d drained) rate() float64 { return float64(len(d.calls)) / d.took.Seconds() }

// rateFrom is the pace of the calls from the given one on.
func (d drained) rateFrom(first int) float64 {
	last := len(d.calls) - 1
	return float64(last-first) / time.Duration(d.calls[last]-d.calls[first]).Seconds()
}

func (d drained) microsEach(total time.Duration) float64 {
	return float64(total.Microseconds()) / float64(len(d.calls))
}

// timeDrain times a system that has just been started on a backlog.
func (l *lab) timeDrain(ctx context.Context, s *system, t *tally) (drained, error) {
	began, err := s.awaitStart(ctx)
	if err != nil {
		return drained{}, err
	}
	cpu, brokerCPU := s.cpu(), cpuTime(l.brokerPID)
	if err := s.awaitCalls(ctx, t); err != nil {
		return drained{}, err
	}
	_, repeats := t.counts()
	return drained{
		calls: t.accepted, took: time.Unix(0, t.accepted[t.wanted-1]).Sub(began),
		cpu: s.cpu() - cpu, brokerCPU: cpuTime(l.brokerPID) - brokerCPU,
		peakMB: s.peakMB(), repeats: repeats, inOrder: slices.IsSorted(t.snapshot().at),
	}, nil
}

// drainOnce runs a contender on an input from nothing, and removes what it made.
func (l *lab) drainOnce(ctx context.Context, c contender, in input, how behaviour) (drained, error) {
	name, s, t := l.fresh(), newSystem(), l.receiver.expect(in.batch, how)
	var result drained
	err := c.start(ctx, l, s, name, in)
	if err == nil {
		result, err = l.timeDrain(ctx, s, t)
	}
	s.kill()
	err = errors.Join(err, l.dropTopics(ctx, name, in.topic+"_"), os.RemoveAll(filepath.Join(l.dir, name)))
	if err != nil {
		return result, fmt.Errorf("%s: %w", c.label, err)
	}
	log.Printf("%s: %d in %s, %.0f a second", c.label, t.wanted, result.took.Round(time.Millisecond), result.rate())
	return result, nil
}

// warmUp gives the broker's JIT compiler runs that are not counted; it goes on compiling for about a million
// reminders. They are of Duebell, which exercises everything that a peer does, and transactions too.
func (l *lab) warmUp(ctx context.Context) error {
	log.Print("warming up")
	in, err := l.input(ctx, l.batch(l.count(400_000)))
	for run := 0; run < 3 && err == nil; run++ {
		_, err = l.drainOnce(ctx, contenders["duebell"], in, behaviour{})
	}
	return err
}
