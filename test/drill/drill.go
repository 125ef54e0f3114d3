package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/drill/check"
	"github.com/duebell/duebell/test/drill/report"
	"github.com/duebell/duebell/test/drill/trace"
)

// drill is one run.
type drill struct {
	options
	arrivals              trace.Trace
	regions, destinations []string
	dice                  *rand.Rand

	// kafka is nil on the user's own brokers.
	kafka    *broker.Kafka
	topics   *topics
	receiver *receiver
	fleet    *fleet
	closers  []func()

	start    time.Time
	journal  []report.Fault
	evidence check.Evidence

	// bulk and transaction are what two of the lasting faults leave to be undone.
	bulk        trace.Trace
	transaction *kgo.Client
}

func (d *drill) onClose(f func()) { d.closers = append(d.closers, f) }

func (d *drill) close() {
	for i := len(d.closers) - 1; i >= 0; i-- {
		d.closers[i]()
	}
}

// open starts everything, and returns once the fleet serves.
func (d *drill) open(ctx context.Context) error {
	d.regions, d.destinations, d.dice = d.arrivals.Regions(), d.arrivals.Destinations(), rand.New(rand.NewPCG(d.seed, 2))
	work, err := d.makeFolders()
	if err != nil {
		return err
	}
	if d.bin == "" {
		d.bin = filepath.Join(work, "bin")
		const programs = "github.com/duebell/duebell/cmd/"
		build := exec.CommandContext(ctx, "go", "build", "-o", d.bin+"/", programs+"processor", programs+"retry-router")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building the programs; run from a clone, or give --bin: %w\n%s", err, out)
		}
	}
	if len(d.brokers) == 0 {
		log.Printf("starting Kafka")
		kafka := broker.KafkaOptions{Nodes: d.nodes, Dir: filepath.Join(work, "kafka")}
		if d.lasting != nil {
			kafka.Properties = lastingBroker
		}
		if d.kafka, err = broker.StartKafka(ctx, kafka); err != nil {
			return err
		}
		d.onClose(func() { _ = d.kafka.Stop() })
		d.brokers = d.kafka.Addrs()
	}
	if d.topics, err = newTopics(d.brokers, d.patience); err != nil {
		return err
	}
	d.onClose(d.topics.client.Close)
	if err := d.topics.client.Ping(ctx); err != nil {
		return fmt.Errorf("cannot reach a broker; check --brokers: %w", err)
	}
	if d.kafka == nil {
		d.onClose(func() {
			log.Printf("the topics and groups that start with %s are left for you to delete", d.topics.input)
		})
	}
	if d.receiver, err = startReceiver(d.seed); err != nil {
		return err
	}
	d.onClose(d.receiver.close)
	d.fleet = &fleet{
		bin: d.bin, logs: filepath.Join(d.out, "logs"), disks: filepath.Join(work, "disks"),
		config: d.config, patience: d.patience, health: check.Check{Name: "no process fails"},
	}
	if d.lasts(lastingPeers) {
		d.fleet.network = &network{dice: rand.New(rand.NewPCG(d.seed, 3))}
	}
	d.onClose(d.fleet.close)
	return d.startFleet(ctx)
}

// makeFolders returns the one for what is not kept by default.
func (d *drill) makeFolders() (work string, err error) {
	if entries, _ := os.ReadDir(d.out); len(entries) > 0 {
		return "", fmt.Errorf("%s is not empty; give --out a new folder", d.out)
	}
	if err := os.MkdirAll(filepath.Join(d.out, "logs"), 0o755); err != nil {
		return "", err
	}
	if work, err = filepath.Abs(filepath.Join(d.out, "work")); err == nil && !d.keep {
		d.onClose(func() { _ = os.RemoveAll(work) })
	}
	return work, err
}

func (d *drill) startFleet(ctx context.Context) error {
	size := firstProcessors
	if d.lasting != nil {
		size = lastingProcessors
	}
	for range size {
		if _, err := d.fleet.add(ctx); err != nil {
			return err
		}
		if err := d.fleet.awaitReady(ctx); err != nil {
			return err
		}
	}
	if err := d.fleet.startRouter(ctx); err != nil {
		return err
	}
	return await(ctx, d.patience, func() error { return d.topics.balanced(ctx, size) })
}

// play replays the trace under the faults, and stops the fleet once it is idle.
func (d *drill) play(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	background.Go(func() { cancel(d.topics.follow(ctx)) })

	var faults []string
	if d.lasting == nil {
		faults = plan(d.dice, d.faults, d.kafka != nil)
	}
	if len(faults) > 0 {
		if err := d.prepareZombie(ctx); err != nil {
			return err
		}
	}
	// The first fault must land before the first arrival.
	d.start = time.Now().Add(100 * time.Millisecond)
	if d.lasting != nil {
		d.receiver.follow(d.lastingReplies())
	}
	if d.quiet {
		d.receiver.follow(func(check.Request) int { return http.StatusOK })
	}
	sampling, stopSampling := context.WithCancel(ctx)
	defer stopSampling()
	background.Go(func() { d.fleet.statuses.sample(sampling) })
	replayed := make(chan struct{})
	background.Go(func() {
		defer close(replayed)
		if err := d.topics.replay(ctx, d.arrivals, d.start); err != nil {
			cancel(err)
		}
	})
	span := d.arrivals.Span()
	for i, kind := range faults {
		// A fault that runs long delays the next, and the schedule then catches up.
		if i > 0 {
			at := d.start.Add(span / time.Duration(len(faults)) * time.Duration(i))
			if err := d.aim(ctx, at); err != nil {
				return err
			}
		}
		if err := d.inflict(ctx, kind, (*drill).act); err != nil {
			return err
		}
	}
	if d.lasting != nil {
		if err := d.endure(ctx); err != nil {
			return err
		}
	}
	<-replayed
	if err := sleep(ctx, time.Until(d.start.Add(span))); err != nil {
		return err
	}
	if err := d.drain(ctx); err != nil {
		return err
	}
	stopSampling()
	return d.rebuild(ctx)
}

// aim waits for a fault's moment. Most also wait a little for calls to flow,
// since a crash between calls proves less. The rest may land in a takeover.
func (d *drill) aim(ctx context.Context, at time.Time) error {
	_ = sleep(ctx, time.Until(at)) // returned below
	if d.dice.IntN(4) > 0 {
		_ = await(ctx, d.session+time.Second, func() error {
			if d.receiver.idle() && d.topics.open() > 0 {
				return errors.New("no calls")
			}
			return nil
		})
	}
	return sleep(ctx, d.between(200*time.Millisecond, time.Second))
}

// drain gives up on a fleet that makes no progress, and leaves that to the checker.
func (d *drill) drain(ctx context.Context) error {
	least, moved, said := d.topics.open(), time.Now(), time.Time{}
	for least > 0 && time.Since(moved) < d.patience {
		if time.Since(said) > 15*time.Second {
			said = time.Now()
			log.Printf("draining; %d reminders are open", least)
			for _, p := range d.fleet.processors {
				if err := p.ready(); err != nil {
					log.Print(err)
				}
			}
		}
		if err := sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
		if open := d.topics.open(); open < least {
			least, moved = open, time.Now()
		}
	}
	return nil
}

// rebuild serves every shard once more, from the changelog alone. A stale write
// that the owner of the time never saw then shows as a call or an outcome, and
// the takeover reads the last cancels.
func (d *drill) rebuild(ctx context.Context) error {
	log.Printf("rebuilding the ledger on an empty disk")
	d.fleet.stopProcessors(ctx)
	p, err := d.fleet.addOn(ctx, "last")
	if err != nil {
		return err
	}
	err = await(ctx, d.patience, func() error { return d.topics.balanced(ctx, 1) })
	if err == nil {
		err = d.fleet.awaitReady(ctx)
	}
	if err != nil {
		d.fleet.complain(p, "did not come to serve: "+err.Error())
	}
	watch := leaseLength + settle + time.Second
	if d.lasting != nil {
		watch = 2 * time.Second // for a stale call; a lease of the default length would take 17 s
	}
	_ = sleep(ctx, watch) // returned below
	d.fleet.stop(ctx, p)
	d.fleet.stop(ctx, d.fleet.router)
	return context.Cause(ctx)
}
