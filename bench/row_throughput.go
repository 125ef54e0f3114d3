package main

import (
	"context"
	"fmt"
	"time"
)

// race drains a backlog with Duebell and each peer in turn, run after run.
func (l *lab) race(ctx context.Context, r *row, how behaviour, size func(name string) int) error {
	inputs := map[int]input{}
	for range l.runs {
		for _, name := range append([]string{"duebell"}, l.peers...) {
			in, ok := inputs[size(name)]
			if !ok {
				var err error
				if in, err = l.input(ctx, l.batch(size(name))); err != nil {
					return err
				}
				inputs[in.size] = in
			}
			d, err := l.drainOnce(ctx, contenders[name], in, how)
			if err != nil {
				return err
			}
			r.add(name+" reminders", float64(in.size))
			r.add(name+" rate", d.rate())
			r.add(name+" late rate", d.rateFrom(in.size/2))
			r.add(name+" cpu", d.microsEach(d.cpu))
			r.add(name+" memory", d.peakMB)
			r.add(name+" repeats", float64(d.repeats))
			if l.brokerPID != 0 && name != "bullmq" && name != "river" {
				r.add(name+" broker cpu", d.microsEach(d.brokerCPU))
			}
		}
	}
	return nil
}

func backlog(ctx context.Context, l *lab) error {
	size := l.count(500_000)
	r := l.row("Backlog of %s, instant receiver", number(float64(size)))
	err := l.race(ctx, r, behaviour{}, func(name string) int {
		if name == "spring-blocking" || name == "bullmq" || name == "river" {
			return l.count(int(500_000 * l.slowShare))
		}
		return size
	})
	if err != nil {
		return err
	}
	own := r.median("duebell rate")
	compare := func(what string, peer, least float64) {
		if peer > 0 {
			r.atLeast(what, own/peer, least, versus(own, peer, "a second"))
		}
	}
	compare("Rate against Bare", r.median("bare rate"), 0.85)
	compare("Rate against the fastest Spring form", max(r.median("spring rate"), r.median("spring-blocking rate")), 1.2)
	// Each run starts a new JVM, so this is the figure that owes nothing to its warming up.
	compare("The same, against Spring's warm second half",
		max(r.median("spring late rate"), r.median("spring-blocking late rate")), 1)
	compare("Rate against BullMQ", r.median("bullmq rate"), 2)
	compare("Rate against River", r.median("river rate"), 2)
	if cost, bare := r.median("duebell broker cpu"), r.median("bare broker cpu"); bare > 0 {
		r.atMost("Broker's CPU for each, against Bare's", cost/bare, 2.5, "×", versus(cost, bare, "µs"))
	}
	return l.book.put("backlog", r)
}

func slowReceiver(ctx context.Context, l *lab) error {
	const delay = 50 * time.Millisecond
	r := l.row("Receiver takes 50 ms")
	err := l.race(ctx, r, behaviour{delay: delay}, func(name string) int {
		if name == "spring-blocking" { // one call at a time for each partition
			return l.count(1_200)
		}
		return l.count(50_000)
	})
	if err != nil {
		return err
	}
	own, limit := r.median("duebell rate"), inFlight/delay.Seconds()
	r.atLeast("Rate against the limit", own/limit, 0.9, versus(own, limit, "a second"))
	if bare := r.median("bare rate"); bare > 0 {
		r.atLeast("Rate against Bare", own/bare, 0.97, versus(own, bare, "a second"))
	}
	return l.book.put("slow", r)
}

// orderedKey takes Bare with one caller for the plain loop.
func orderedKey(ctx context.Context, l *lab) error {
	how, b := behaviour{delay: time.Millisecond}, l.batch(l.count(10_000))
	b.key = func(int) string { return "one" }
	in, err := l.input(ctx, b)
	if err != nil {
		return err
	}
	r := l.row("%s under one ordered key, receiver takes 1 ms", number(float64(b.size)))
	for range l.runs {
		for _, c := range []contender{duebellWith("    ordered: true\n"), bareWith(1)} {
			d, err := l.drainOnce(ctx, c, in, how)
			if err != nil {
				return err
			}
			if !d.inOrder || d.repeats > 0 {
				return fmt.Errorf("%s did not call each once, in order", c.label)
			}
			r.add(c.label, d.rate())
		}
	}
	own, loop := r.median("Duebell"), r.median("Bare")
	r.atLeast("Rate against a plain loop", own/loop, 0.5, versus(own, loop, "a second"))
	return l.book.put("ordered", r)
}

// faults counts only accepted reminders, so the failed tenth is work without credit.
func faults(ctx context.Context, l *lab) error {
	const stuckEvery = 51
	size := l.count(100_000)
	mixed := l.batch(size + size/(stuckEvery-1))
	mixed.fields = func(i int) string {
		if i%stuckEvery == 0 {
			return `"destination":"stuck",`
		}
		return ""
	}
	broken := behaviour{answer: func(i int) answer {
		switch {
		case i%stuckEvery == 0:
			return hang
		case i%10 == 0:
			return fail
		}
		return accept
	}}
	clean, err := l.input(ctx, l.batch(size))
	if err != nil {
		return err
	}
	faulty, err := l.input(ctx, mixed)
	if err != nil {
		return err
	}
	duebell := duebellWith(fmt.Sprintf("  stuck:\n    url: %s\n", l.receiver.url()))
	r := l.row("10%% of calls fail, and another destination hangs")
	for range l.runs {
		d, err := l.drainOnce(ctx, duebell, clean, behaviour{})
		if err != nil {
			return err
		}
		r.add("clean", d.rate())
		if d, err = l.drainOnce(ctx, duebell, faulty, broken); err != nil {
			return err
		}
		r.add("faulty", d.rate())
	}
	with, without := r.median("faulty"), r.median("clean")
	r.atLeast("Healthy reminders against their clean rate", with/without, 0.8, versus(with, without, "a second"))
	return l.book.put("faults", r)
}

func rateLimit(ctx context.Context, l *lab) error {
	const (
		rate    = 2000.0
		allowed = rate/10 + 1 // the default burst, and one for the processor
	)
	in, err := l.input(ctx, l.batch(int(rate*l.span(10*time.Second).Seconds())))
	if err != nil {
		return err
	}
	r := l.row("Backlog under a limit of %s a second", number(rate))
	for range l.runs {
		d, err := l.drainOnce(ctx, duebellWith(fmt.Sprintf("    rate: %.0f/s\n", rate)), in, behaviour{})
		if err != nil {
			return err
		}
		r.add("rate", d.rateFrom(allowed)) // an opening burst earns nothing
		r.add("excess", excess(d.calls, rate))
	}
	r.atLeast("Share of the limit used", r.median("rate")/rate, 0.95, versus(r.median("rate"), rate, "a second"))
	r.atMost("Most calls beyond rate × T in any T", r.worst("excess"), allowed, "calls", "worst run; the burst plus one is allowed")
	return l.book.put("limit", r)
}

// excess returns the most by which the calls in any window exceed rate times its length.
func excess(calls []int64, rate float64) float64 {
	var lowest, most float64
	for i, at := range calls {
		ahead := float64(i) - rate*time.Duration(at-calls[0]).Seconds()
		lowest = min(lowest, ahead)
		most = max(most, ahead-lowest+1)
	}
	return most
}
