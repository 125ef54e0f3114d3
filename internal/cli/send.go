package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/eventfile"
)

// sendRun is one run of send, with its flags.
type sendRun struct {
	*app
	key      string
	headers  []string
	encoding string
	dryRun   bool
	history  history
}

func (a *app) sendCommand() *cobra.Command {
	f := &sendRun{app: a}
	cmd := &cobra.Command{
		Use:   "send [FILE]",
		Short: "Publish one event, or a file of them",
		Long: `Publish events from flags, from FILE, or from standard input.

A file holds JSON Lines, a JSON array, or CSV as a spreadsheet saves it. CSV has
a header row of field names, and the payload in a column named payload (JSON) or
in columns named payload.NAME (text).

Each event is checked as a processor would check it. Bad ones are reported by
line, the rest are sent, and the exit code is non-zero unless all were sent.

Sending a file again is safe: a repeated id is ignored.`,
		Example: `  duebell send --id pay_81:overdue --payload '{"account":"a_7f31"}' --not-before +10m
  duebell send --id pay_81:overdue --action cancel
  duebell send reminders.jsonl
  duebell send --dry-run reminders.csv
  duebell send --as delivered --key-is-id already-sent.csv`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.send,
	}
	cmd.Flags().SortFlags = false
	addEventFlags(cmd)
	cmd.Flags().StringVar(&f.key, "key", "", "the record `KEY`, which groups related reminders (default: each event's key, or its id)")
	cmd.Flags().StringArrayVar(&f.headers, "header", nil, "add a record header, as `NAME=VALUE`; may be repeated")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "check the events and print them, without a broker")
	cmd.Flags().StringVar(&f.encoding, "encoding", "", "the file's encoding, by `NAME` (default: UTF-8, UTF-16 or Windows-1252, told from its bytes)")
	f.history.addTo(cmd)
	return cmd
}

func (f *sendRun) send(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	envelope, err := f.envelope(cmd)
	if err != nil {
		return err
	}
	if err := f.history.validate(cmd); err != nil {
		return err
	}
	event, err := eventFromFlags(cmd, time.Now())
	if err != nil {
		return err
	}
	if event != nil && len(args) > 0 {
		return errors.New("give either a FILE or an event's flags, not both")
	}
	if event == nil && len(args) == 0 && isTerminal(f.stdin) {
		return errors.New("nothing to send; give a FILE, pipe events in, or describe one, as in: duebell send --id hello")
	}
	cfg, err := f.config()
	if err != nil {
		return err
	}

	rows := func(yield func(eventfile.Row, error) bool) { yield(eventfile.Row{Value: event}, nil) }
	meter := &progress{notes: f.notes}
	if event == nil {
		options := eventfile.Options{MaxBytes: cfg.MaxEventBytes}
		if cmd.Flags().Changed("encoding") {
			options.Encoding, err = eventfile.EncodingNamed(f.encoding)
			if err != nil {
				return fmt.Errorf("--encoding: %w", err)
			}
		}
		input := f.stdin
		if len(args) > 0 && args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			input = file
		}
		// A bar would be drawn over what is typed, or over a dry run's events.
		if canDraw(f.notes.w) && !isTerminal(input) && (!f.dryRun || !isTerminal(f.out.w)) {
			meter = newProgress(f.notes, sizeOf(input))
		}
		rows = eventfile.Rows(io.TeeReader(interruptible(ctx, input), meter), options)
	}
	processors := f.inquirer(ctx, cfg, meter.notes)
	defer processors.close()
	c := checker{parser: processors.parser(), envelope: envelope, history: f.history, keyOf: processors.keyOf, notes: meter.notes}
	tally := &account{notes: meter.notes, report: sendReport{Topic: cfg.Topics.Input, Problems: []problem{}}}
	var stopped error
	if f.dryRun {
		stopped = rehearse(f.out, c.rows(rows), tally)
	} else {
		p, err := newPublisher(ctx, cfg, tally)
		if err != nil {
			return err
		}
		stopped = p.publishAll(ctx, c.rows(rows))
	}
	meter.stop()
	return f.conclude(cfg, tally.report, stopped)
}

// envelope is the key and headers that every event is checked and sent with.
// Its format header keeps a configured mapping from being applied to the event.
func (f *sendRun) envelope(cmd *cobra.Command) (m contract.Message, err error) {
	if cmd.Flags().Changed("key") {
		if f.key == "" {
			return m, fmt.Errorf("--key: %w", errEmptyFlag)
		}
		m.Key = []byte(f.key)
	}
	if m.Headers, err = headersOf("--header", f.headers); err != nil {
		return m, err
	}
	for _, h := range m.Headers {
		if strings.EqualFold(h.Key, contract.HeaderFormat) {
			return m, fmt.Errorf("--header %s: send sets this header itself; leave it out", h.Key)
		}
	}
	m.Headers = append(m.Headers, contract.Header{Key: contract.HeaderFormat, Value: []byte(contract.FormatEvent)})
	return m, nil
}

// interruptible lets ctx end a read that is waiting on a pipe or a terminal.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	out, in := io.Pipe()
	context.AfterFunc(ctx, func() { in.CloseWithError(errInterrupted) })
	go func() {
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}

var (
	errInterrupted = errors.New("interrupted")
	errNoEvents    = errors.New("nothing to send: the input holds no event")
)

// conclude prints the report, and fails a dry run wherever a send would fail. Without
// --json, a dry run's standard output holds the events alone.
func (f *sendRun) conclude(cfg *config.Config, r sendReport, stopped error) error {
	r.Complete = stopped == nil
	switch {
	case r.Complete && r.Sent+r.Bad+r.Unsent == 0:
		return errNoEvents
	case !f.dryRun:
		f.print(r, func() { f.out.line("%s", r.summary(cfg.Cluster.Brokers, f.history)) })
	case f.json:
		f.out.json(dryRunReport{true, r.Topic, r.Sent, r.Bad, r.Complete, r.Problems})
	case r.Bad > 0:
		f.notes.line("Would send %s to %s, and skip %s.", f.history.describe(r.Sent), r.Topic, count(r.Bad, "bad one"))
	case r.Sent > 0:
		f.notes.line("Would send %s to %s.", f.history.describe(r.Sent), r.Topic)
	}
	if r.Complete && r.Bad+r.Unsent > 0 {
		return errReported
	}
	return cmp.Or(stopped, f.out.failed())
}

func (r sendReport) summary(brokers []string, h history) string {
	text := fmt.Sprintf("Sent %s to %s at %s", h.describe(r.Sent), r.Topic, strings.Join(brokers, ","))
	if r.Bad > 0 {
		text += "; skipped " + count(r.Bad, "bad one")
	}
	if r.Unsent > 0 {
		text += fmt.Sprintf("; the broker did not confirm %d", r.Unsent)
	}
	return text + "."
}
