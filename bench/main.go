// Command bench measures Duebell against its speed targets and against four
// peers, on Apache Kafka. It reads /proc, so it needs Linux. Run it from the
// root of the repository:
//
//	go run -C bench . --help
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	partitions = 12
	inFlight   = 256
)

// A scenario fills one or more rows of the report.
type scenario struct {
	rows []string
	run  func(context.Context, *lab) error
}

var scenarios = []scenario{
	{[]string{"backlog"}, backlog},
	{[]string{"slow"}, slowReceiver},
	{[]string{"ordered"}, orderedKey},
	{[]string{"steady"}, steady},
	{[]string{"answer"}, answerTime},
	{[]string{"faults"}, faults},
	{[]string{"restore"}, restore},
	{[]string{"limit"}, rateLimit},
	{[]string{"scheduled", "idle"}, scheduled},
	{[]string{"ledger"}, largeLedger},
	{[]string{"hanging"}, hangingBesideStream},
	{[]string{"hanging-slow"}, hangingBesideBacklog},
	{[]string{"poison"}, behindPoison},
	{[]string{"key"}, oneKey},
	{[]string{"customers"}, customers},
	{[]string{"quota"}, quota},
	{[]string{"destinations"}, manyDestinations},
	{[]string{"restart"}, restartBehindInput},
	{[]string{"urgent"}, urgentBehindBacklog},
	{[]string{"behind"}, behindPacedBacklog},
	{[]string{"herd"}, herd},
	{[]string{"deploy"}, deploys},
	{[]string{"pause"}, brokerPauses},
	{[]string{"crash"}, crashes},
	{[]string{"standby"}, standbyCost},
	{[]string{"search"}, search},
	{[]string{"records"}, records},
	{[]string{"managed"}, managedDestinations},
}

var (
	rowNames = []string{
		"backlog", "slow", "ordered", "steady", "answer", "faults", "scheduled", "ledger", "restore", "limit", "idle",
		"hanging", "hanging-slow", "poison", "key", "customers", "quota", "destinations", "restart", "urgent", "behind", "herd",
		"deploy", "pause", "crash", "standby", "search", "records", "managed",
	}
	peerNames = []string{"bare", "spring", "spring-blocking", "bullmq", "river"}
)

type options struct {
	only, peers       []string
	scale, slowShare  float64
	runs              int
	cold              bool
	bin, brokers, out string
}

func (o options) wants(row string) bool { return slices.Contains(o.only, row) }

// count scales a number of reminders.
func (o options) count(n int) int { return max(100, int(float64(n)*o.scale)) }

// span scales the length of a timed phase.
func (o options) span(d time.Duration) time.Duration {
	return max(time.Second, time.Duration(float64(d)*o.scale))
}

func main() {
	log.SetFlags(log.Ltime)
	opts, err := parseFlags()
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, opts)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (options, error) {
	var o options
	only := flag.String("only", strings.Join(rowNames, ","), "`rows` to run; none only writes the report again")
	peers := flag.String("peers", strings.Join(peerNames, ","), "`peers` to compare with, or none")
	flag.Float64Var(&o.scale, "scale", 1, "multiplies every count and timed phase")
	flag.Float64Var(&o.slowShare, "slow-share", 0.2, "the share of the backlog that spring-blocking, bullmq and river get")
	flag.IntVar(&o.runs, "runs", 3, "runs of each measurement")
	flag.BoolVar(&o.cold, "cold", false, "skip the broker's warm-up, for a quick look")
	flag.StringVar(&o.bin, "bin", "", "`folder` with processor and retry-router (default: build them)")
	flag.StringVar(&o.brokers, "brokers", "", "`addresses` of a running Kafka (default: start one)")
	flag.StringVar(&o.out, "out", "results", "`folder` for results.json, results.md and results.svg")
	flag.Parse()

	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; choose rows with --only", flag.Arg(0))
	case o.runs < 1 || o.scale <= 0 || o.slowShare <= 0 || o.slowShare > 1:
		return o, errors.New("--runs and --scale must be above 0, and --slow-share above 0 and at most 1")
	}
	var rowErr, peerErr error
	o.only, rowErr = choose("--only", *only, rowNames)
	o.peers, peerErr = choose("--peers", *peers, peerNames)
	return o, errors.Join(rowErr, peerErr)
}

func choose(flagName, list string, known []string) ([]string, error) {
	if list == "none" {
		return nil, nil
	}
	chosen := strings.Split(list, ",")
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s: %q is unknown; use %s or none", flagName, name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

func run(ctx context.Context, opts options) error {
	book, err := openResults(opts.out)
	if err != nil {
		return err
	}
	if len(opts.only) > 0 {
		err = measure(ctx, opts, book)
	}
	fmt.Print(book.markdown())
	return errors.Join(err, book.save())
}

// measure goes on after a scenario fails, so that one bad row does not cost the rest.
func measure(ctx context.Context, opts options, book *results) error {
	l := &lab{options: opts, book: book}
	defer l.close()
	if err := l.open(ctx); err != nil {
		return err
	}
	if !opts.cold {
		if err := l.warmUp(ctx); err != nil {
			return err
		}
	}
	var failures error
	for _, s := range scenarios {
		if !slices.ContainsFunc(s.rows, opts.wants) || ctx.Err() != nil {
			continue
		}
		began := time.Now()
		if err := errors.Join(s.run(ctx, l), l.dropTopics(ctx, l.prefix)); err != nil {
			log.Printf("%s failed: %v", s.rows[0], err)
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.rows[0], err))
		}
		log.Printf("%s took %s", strings.Join(s.rows, " and "), time.Since(began).Round(time.Second))
	}
	return errors.Join(failures, ctx.Err())
}
