package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/duebell/duebell/test/drill/check"
	"github.com/duebell/duebell/test/drill/report"
	"github.com/duebell/duebell/test/drill/trace"
)

// judge gathers the evidence, has it checked and writes the report.
func (d *drill) judge(ctx context.Context) (passed bool, err error) {
	log.Printf("reading the topics")
	e := d.evidence
	if e.Input, err = d.topics.read(ctx, d.topics.input); err != nil {
		return false, err
	}
	var unread []string
	for _, topic := range d.topics.outcomes() {
		records, err := d.topics.read(ctx, topic)
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		} else if err != nil {
			unread = append(unread, err.Error())
		}
		e.Outcomes = append(e.Outcomes, records...)
	}
	e.Requests, e.Statuses = d.receiver.log(), d.fleet.statuses.samples

	verdict := check.Judge(e, d.rules())
	verdict.Checks = append(verdict.Checks, d.fleet.health, d.validity(e, unread))
	run := report.Run{Setup: d.setup(), Start: d.start, Faults: d.journal, Halts: d.fleet.halts, Shards: partitions, Rules: d.rules(), Verdict: verdict}
	fmt.Printf("\n%s", run.Summary())
	err = errors.Join(run.Write(d.out), save(d.out, "input", e.Input), save(d.out, "outcomes", e.Outcomes), save(d.out, "receiver", e.Requests),
		save(d.out, "statuses", e.Statuses))
	if err != nil {
		return false, err
	}
	word := "FAILED"
	if verdict.Passed() {
		word = "passed"
	}
	log.Printf("%s with seed %d; the report is %s", word, d.seed, filepath.Join(d.out, "report.md"))
	return verdict.Passed(), nil
}

// validity fails a run that would pass for lack of evidence.
func (d *drill) validity(e check.Evidence, unread []string) check.Check {
	c := check.Check{Name: "the run counts", Judged: 3 + len(d.topics.outcomes()), Breaches: unread}
	if sent := int(d.topics.acknowledged.Load()); len(e.Input) < sent {
		c.Breaches = append(c.Breaches, fmt.Sprintf("the broker acknowledged %d events and holds %d", sent, len(e.Input)))
	}
	if !slices.ContainsFunc(e.Requests, func(q check.Request) bool { return q.Accepted }) {
		c.Breaches = append(c.Breaches, "the receiver accepted nothing")
	}
	if len(e.Statuses) == 0 {
		c.Breaches = append(c.Breaches, "no processor gave a status")
	}
	return c
}

func (d *drill) setup() [][2]string {
	source, kafka := "generated", "your own; the topics start with "+d.topics.input
	if d.trace != "" {
		source = fmt.Sprintf("%s at speed %g", filepath.Base(d.trace), d.speed)
	}
	timers, limited := "its default timers", "each region"
	if d.lasting != nil {
		timers, limited = "timed-out transactions aborted every "+abortEvery.String(), "each of "+strings.Join(trace.Limited, " and ")
	}
	if d.kafka != nil {
		kafka = fmt.Sprintf("Apache Kafka %s with %s and replication %d", d.kafka.Release(), timers, d.nodes)
	}
	rows := [][2]string{
		{"Seed", fmt.Sprint(d.seed)},
		{"Started", d.start.UTC().Format(time.RFC3339)},
		{"Trace", fmt.Sprintf("%s: %d events over %s", source, len(d.arrivals), d.arrivals.Span().Round(time.Second))},
		{"Broker", kafka},
		{"Fleet", fmt.Sprintf("up to %d processors on %d shards, session timeout %s", d.fleet.largest, partitions, d.session)},
		{"Limit", fmt.Sprintf("%d calls a second for %s, burst %d", d.rate, limited, d.burst())},
		{"Machine", fmt.Sprintf("%s/%s, %d cores; requests are stamped by %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), stampedBy)},
	}
	if d.lasting != nil {
		rows = append(rows, [2]string{"Lasting faults", strings.Join(d.lasting, ", ")},
			[2]string{"On time", fmt.Sprintf("within %s, not counting %s from each crash", promptBound, d.session+takeover)})
	}
	if d.fleet.network != nil {
		rows = append(rows, [2]string{"Between processors", d.fleet.network.String()})
	}
	return rows
}

// save writes rows as JSON Lines, so that a breach can be followed up with grep.
func save[T any](dir, name string, rows []T) error {
	file, err := os.Create(filepath.Join(dir, name+".jsonl"))
	if err != nil {
		return err
	}
	buffer := bufio.NewWriter(file)
	encoder := json.NewEncoder(buffer)
	for i := 0; i < len(rows) && err == nil; i++ {
		err = encoder.Encode(rows[i])
	}
	return errors.Join(err, buffer.Flush(), file.Close())
}
