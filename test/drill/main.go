// Command drill replays a trace through real processes on real Kafka, breaks
// them meanwhile, and judges the result from outside. See docs/drill.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/drill/trace"
)

// Exit codes.
const (
	exitBreach = 1
	exitError  = 2
)

type options struct {
	seed                        uint64
	reminders, faults, nodes    int
	span, session               time.Duration
	slack, patience             time.Duration
	rate                        int
	speed, fanOut               float64
	trace, bin, out             string
	brokers, review             []string
	keep, midTransaction, quiet bool
	// lasting names the faults that stay on. It is empty in an ordinary drill.
	lasting []string
}

func main() {
	log.SetFlags(log.Ltime | log.LUTC)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	passed, err := run(ctx, os.Args[1:])
	stop()
	switch {
	case err != nil:
		fmt.Fprintln(os.Stderr, "drill:", err)
		os.Exit(exitError)
	case !passed:
		os.Exit(exitBreach)
	}
}

func run(ctx context.Context, args []string) (passed bool, err error) {
	o, err := parseOptions(args)
	if err != nil {
		return false, err
	}
	arrivals, err := o.arrivals()
	if err != nil {
		return false, err
	}
	if o.rate == 0 {
		// Under the peak, so that the limit binds.
		o.rate = max(int(0.9*arrivals.Peak()), 20)
		if o.quiet {
			o.rate *= 3
		}
	}
	log.Printf("seed %d: %d events over %s, %d faults, a limit of %d calls a second",
		o.seed, len(arrivals), arrivals.Span().Round(time.Second), o.faults, o.rate)
	d := &drill{options: o, arrivals: arrivals}
	defer d.close()
	if err := d.open(ctx); err != nil {
		return false, err
	}
	if err := d.play(ctx); err != nil {
		return false, fmt.Errorf("%w; the logs are in %s", err, o.out)
	}
	return d.judge(ctx)
}

func parseOptions(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("drill", flag.ExitOnError)
	flags.Uint64Var(&o.seed, "seed", 0, "draws the trace, the faults and the receiver's replies (default: at random)")
	flags.IntVar(&o.reminders, "reminders", 200_000, "reminders to generate")
	flags.Float64Var(&o.fanOut, "fan-out", 0.1, "the `share` of them that go to two destinations")
	flags.DurationVar(&o.span, "duration", 5*time.Minute, "time over which they come due")
	flags.IntVar(&o.faults, "faults", 50, "faults to spread over the trace")
	flags.IntVar(&o.rate, "rate", 0, "each region's limit, in calls a second (default: 90% of the trace's peak; with --lasting, 50 for each limited destination)")
	flags.StringVar(&o.trace, "trace", "", "replay this JSON Lines `file` instead of generating a trace")
	flags.Float64Var(&o.speed, "speed", 1, "replay the file this many times faster")
	review := flags.String("review", "email", "`destinations` with on_unknown: review, joined by commas; the rest use lookup")
	flags.IntVar(&o.nodes, "nodes", 1, "Kafka nodes to start: 1, or 3 for replication 3")
	flags.BoolVar(&o.midTransaction, "mid-transaction", false, "kill even a lone node under open transactions, which Kafka may then never end")
	brokers := flags.String("brokers", "", "use these plaintext `addresses`, with new topics and no broker fault, instead of starting Kafka")
	flags.DurationVar(&o.session, "session-timeout", broker.DefaultMinSessionTimeout, "kafka.session_timeout; brokers allow no less by default")
	flags.DurationVar(&o.slack, "slack", defaultSlack, "time allowed from a processor's last check to the receiver's timestamp")
	flags.DurationVar(&o.patience, "patience", 3*time.Minute, "stop waiting after this long without progress")
	flags.StringVar(&o.bin, "bin", "", "`folder` with processor and retry-router (default: build them)")
	flags.StringVar(&o.out, "out", "", "new `folder` for the report, evidence and logs (default: under drill-out)")
	flags.BoolVar(&o.keep, "keep", false, "keep Kafka's data and the processors' disks in that folder")
	flags.BoolVar(&o.quiet, "quiet", false, "inflict nothing, accept every call and leave room in the limit; the status must then stay healthy")
	lasting := flags.Bool("lasting", false, "keep faults on for the whole run, under default settings, and judge the lateness of healthy traffic")
	only := flags.String("only", "", "with --lasting, keep just these `faults` on, joined by commas: "+strings.Join(lastingFaults, ", "))
	_ = flags.Parse(args) // exits on an error

	list := func(text string) []string {
		return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	}
	o.brokers, o.review = list(*brokers), list(strings.ToLower(*review))
	if o.seed == 0 {
		o.seed = 1 + rand.Uint64N(1_000_000)
	}
	if o.out == "" {
		o.out = filepath.Join("drill-out", time.Now().Format("20060102-150405"))
	}
	if o.quiet {
		o.faults = 0
	}
	if *lasting {
		if err := o.chooseLasting(flags, list(*only)); err != nil {
			return o, err
		}
	}
	switch {
	case *only != "" && !*lasting:
		return o, errors.New("--only needs --lasting")
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; name a trace with --trace", flags.Arg(0))
	case o.reminders < 1 || o.span < time.Second || !(o.speed > 0) || o.patience <= 0:
		return o, errors.New("--reminders, --speed and --patience must be above zero, and --duration at least 1s")
	case o.faults < 0 || o.rate < 0 || o.slack < 0:
		return o, errors.New("--faults, --rate and --slack cannot be negative")
	case o.session < 3*time.Second:
		return o, errors.New("--session-timeout must be at least 3s")
	case o.session < broker.DefaultMinSessionTimeout && len(o.brokers) == 0:
		return o, fmt.Errorf("--session-timeout must be at least %s, unless --brokers names a cluster that allows less", broker.DefaultMinSessionTimeout)
	case o.nodes != 1 && o.nodes != 3:
		return o, errors.New("--nodes must be 1 or 3")
	case (o.nodes != 1 || o.midTransaction) && len(o.brokers) > 0:
		return o, errors.New("--nodes and --mid-transaction are for the Kafka that the drill starts; leave them out with --brokers")
	}
	return o, nil
}

// chooseLasting sets the options of a lasting drill, and refuses those that it has no use for.
func (o *options) chooseLasting(flags *flag.FlagSet, only []string) (err error) {
	flags.Visit(func(f *flag.Flag) {
		if slices.Contains([]string{"reminders", "faults", "trace", "speed", "review", "brokers", "mid-transaction", "quiet"}, f.Name) {
			err = fmt.Errorf("--lasting has its own trace, faults and Kafka; leave out --%s", f.Name)
		}
	})
	for _, name := range only {
		if !slices.Contains(lastingFaults, name) {
			return fmt.Errorf("--only has no fault %q; choose from %s", name, strings.Join(lastingFaults, ", "))
		}
	}
	if o.span < shortestLasting || o.span > longestLasting {
		return fmt.Errorf("with --lasting, --duration must be from %s to %s", shortestLasting, longestLasting)
	}
	o.lasting = lastingFaults
	if len(only) > 0 {
		o.lasting = only
	}
	o.rate, o.faults = cmp.Or(o.rate, lastingRate), len(o.steps())
	return err
}

// longestTrace catches a trace in the wrong unit, or one that needs --speed.
const longestTrace = 24 * time.Hour

func (o options) arrivals() (trace.Trace, error) {
	if o.lasting != nil {
		return trace.Lasting(o.seed, o.span, o.rate, o.lasting), nil
	}
	if o.trace == "" {
		return trace.Generate(o.seed, o.reminders, o.span).FanOut(o.seed, o.fanOut), nil
	}
	file, err := os.Open(o.trace)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	arrivals, err := trace.Read(file, o.speed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.trace, err)
	}
	if span := arrivals.Span(); span > longestTrace {
		return nil, fmt.Errorf("%s: its last reminder is due after %s; check its times, or raise --speed", o.trace, span.Round(time.Hour))
	}
	return arrivals, nil
}
