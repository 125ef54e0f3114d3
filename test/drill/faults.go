package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"

	"github.com/duebell/duebell/test/drill/check"
	"github.com/duebell/duebell/test/drill/report"
	"github.com/duebell/duebell/test/drill/trace"
)

// action does a fault, and fills in its detail.
type action func(*drill, context.Context, *report.Fault) error

// inflict runs one fault to its end, and puts it in the journal.
func (d *drill) inflict(ctx context.Context, kind string, act action) error {
	fault := report.Fault{Kind: kind, From: time.Now()}
	if err := act(d, ctx, &fault); err != nil {
		return fmt.Errorf("fault %d (%s): %w", len(d.journal)+1, kind, err)
	}
	fault.Until, fault.Processors = time.Now(), len(d.fleet.processors)
	d.journal = append(d.journal, fault)
	log.Printf("fault %d of %d, %s: %s; %d reminders are open", len(d.journal), d.faults, kind, fault.Detail, d.topics.open())
	return nil
}

func (d *drill) act(ctx context.Context, fault *report.Fault) error {
	f := d.fleet
	victim := f.processors[d.dice.IntN(len(f.processors))]
	fault.Detail = victim.name
	switch fault.Kind {
	case faultAdd:
		p, err := f.add(ctx)
		if err == nil {
			fault.Detail = p.name
		}
		return err
	case faultStop:
		f.stop(ctx, victim)
	case faultLose:
		f.kill(victim)
	case faultKill, faultWipe:
		return d.crash(ctx, victim, fault.Kind == faultWipe)
	case faultFreeze:
		return d.freeze(ctx, victim, d.session+d.between(time.Second, 4*time.Second))
	case faultPause:
		return d.freeze(ctx, victim, d.between(shortestFreeze, d.session*2/3))
	case faultZombie:
		return d.freeze(ctx, victim, d.zombieSleep())
	case faultRouter:
		fault.Detail = f.router.name
		f.kill(f.router)
		_ = sleep(ctx, d.between(time.Second, 4*time.Second)) // the start reports it
		return f.startRouter(ctx)
	case faultBroker:
		return d.restartBroker(ctx, fault)
	case faultDowntime:
		return d.downtime(ctx, fault)
	}
	return nil
}

func (d *drill) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.dice.Int64N(int64(most-least)))
}

func (d *drill) crash(ctx context.Context, p *process, wipe bool) error {
	d.fleet.kill(p)
	if wipe {
		if err := d.fleet.wipe(p.disk); err != nil {
			return err
		}
	}
	_ = sleep(ctx, d.between(0, 2*time.Second)) // the start reports it
	_, err := d.fleet.addOn(ctx, p.disk)
	return err
}

// shortestFreeze lets a timestamp in whole seconds tell before from after.
const shortestFreeze = 1200 * time.Millisecond

func (d *drill) freeze(ctx context.Context, p *process, length time.Duration) error {
	d.fleet.halt(p, syscall.SIGSTOP)
	defer d.thaw(p)
	return sleep(ctx, length)
}

func (d *drill) thaw(p *process) {
	d.evidence.Freezes = append(d.evidence.Freezes, check.Freeze{Sender: p.name, Thawed: time.Now()})
	p.signal(syscall.SIGCONT)
}

const (
	// probeCount puts several probes on every shard.
	probeCount = 20 * partitions
	// probeLead is the time for probes to reach the ledger before they are due.
	probeLead = 3 * time.Second
)

// sendProbes schedules reminders that come due during a fault, and waits until
// the fleet has read them or they are nearly due.
func (d *drill) sendProbes(ctx context.Context, life func(i int) time.Duration) (probes trace.Trace, due time.Time, err error) {
	now := time.Now()
	for i := range probeCount {
		id := fmt.Sprintf("drill-probe-%d-%d", len(d.journal), i)
		probes = append(probes, trace.Arrival{
			ID: id, Key: id, Type: report.ProbeType, Partitioner: trace.Murmur2,
			Destination: d.destinations[i%len(d.destinations)], Region: d.regions[i/2%len(d.regions)],
			NotBefore: new(probeLead), Deadline: new(probeLead + life(i)),
		})
	}
	if err := d.topics.replay(ctx, probes, now); err != nil {
		return nil, due, err
	}
	due = now.Add(probeLead)
	// A fleet that is still recovering reads them later, which tests less.
	_ = d.topics.awaitRead(ctx, time.Until(due)-probeLead/4)
	return probes, due, nil
}

func (d *drill) zombieSleep() time.Duration { return 2*d.session + time.Second }

// prepareZombie gives an idle fleet timers that fire while one processor is
// frozen. A busy processor wakes to a transaction that has timed out, but this
// one wakes able to commit, and only the fence stops it. It finds half of its
// reminders due and half expired, and another owner has ended them all.
func (d *drill) prepareZombie(ctx context.Context) error {
	_, _, err := d.sendProbes(ctx, func(i int) time.Duration {
		if i%2 == 0 {
			return time.Minute
		}
		return d.zombieSleep() - probeLead
	})
	if err != nil {
		return err
	}
	return sleep(ctx, 300*time.Millisecond) // for the last transaction to end
}

// downtime kills every processor, lets probes come due, cancels them in every
// way that a producer can, and starts the fleet again.
func (d *drill) downtime(ctx context.Context, fault *report.Fault) error {
	probes, due, err := d.sendProbes(ctx, func(int) time.Duration { return 30 * time.Second })
	if err != nil {
		return err
	}
	down := slices.Clone(d.fleet.processors)
	fault.From, fault.Detail = time.Now(), fmt.Sprintf("all %d killed, and %d due reminders cancelled", len(down), len(probes))
	for _, p := range down {
		d.fleet.kill(p)
	}
	var cancels trace.Trace
	for i, probe := range probes {
		cancel := trace.Arrival{Action: trace.Cancel, ID: probe.ID, Key: probe.Key, Partitioner: trace.Murmur2}
		switch i % 4 {
		case 1:
			cancel.Partitioner = trace.CRC32
		case 2:
			cancel.Key = ""
		case 3:
			cancel.ID = ""
		}
		cancels = append(cancels, cancel)
	}
	_ = sleep(ctx, time.Until(due)) // the send reports it
	if err := d.topics.replay(ctx, cancels, due); err != nil {
		return err
	}
	ends, err := d.topics.ends(ctx, d.topics.input)
	if err != nil {
		return err
	}
	d.evidence.Downtimes = append(d.evidence.Downtimes, check.Downtime{At: time.Now(), Ends: ends})
	for _, p := range down {
		if _, err := d.fleet.addOn(ctx, p.disk); err != nil {
			return err
		}
	}
	return nil
}
