package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/charset"
	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/trial"
	"github.com/duebell/duebell/internal/units"
)

// tryRun is one run of try, with its flags.
type tryRun struct {
	*app
	from                              recordFlags
	destination                       string
	replyHeaders                      []string
	reply, precheckReply, lookupReply string
}

func (a *app) tryCommand() *cobra.Command {
	f := &tryRun{app: a}
	cmd := &cobra.Command{
		Use:   "try [RECORD_FILE]",
		Short: "Show what a record would lead to, without a call",
		Long: `Show a producer's record, the event that it maps to, the exact request with its
secrets masked, and how a reply would be judged. Nothing is sent, and no receiver's
token is fetched. A schema registry is asked if the record names a schema.

RECORD_FILE holds the record's value; - is standard input. With --latest or --at the
record is read from the input topic instead, without joining the group. A reply is
STATUS, or STATUS:BODY_FILE. The variables that the settings read must be set.

The exit code is 1 if the record is refused, a request cannot be built, or a rule
cannot be evaluated. A record that mapping.when skips is no error, nor is a reply
that is judged a failure.`,
		Example: `  duebell try order.json --key a_7f31
  duebell try --latest
  duebell try --at 3:812 --destination crm --reply 200
  duebell try order.json --reply 429:slow-down.json --reply-header Retry-After=3
  duebell try order.json --precheck-reply 200:customer.json --lookup-reply 404`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.try,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	f.from.add(cmd)
	flags.StringVar(&f.destination, "destination", "", "follow only the copy for the destination with this `NAME`")
	flags.StringVar(&f.reply, "reply", "", "judge this `REPLY` to the call")
	flags.StringVar(&f.precheckReply, "precheck-reply", "", "judge this `REPLY` to the precheck, and use it as details")
	flags.StringVar(&f.lookupReply, "lookup-reply", "", "judge this `REPLY` to the lookup")
	flags.StringArrayVar(&f.replyHeaders, "reply-header", nil, "a header of each reply, as `NAME=VALUE`; may be repeated")
	return cmd
}

func (f *tryRun) try(cmd *cobra.Command, args []string) error {
	if err := f.from.check(args); err != nil {
		return err
	}
	in, err := f.replies()
	if err != nil {
		return err
	}
	cfg, err := f.load(config.Load)
	if err != nil {
		return err
	}
	for _, w := range cfg.Warnings {
		f.notes.line("warning: %v", w)
	}
	if in.Record, in.Source, err = f.record(cmd.Context(), cfg, args); err != nil {
		return err
	}
	report := trial.Run(cmd.Context(), cfg, in, time.Now())
	f.print(report, func() { f.show(report) })
	if !report.OK {
		err = errReported
	}
	return cmp.Or(f.out.failed(), err)
}

func (f *tryRun) replies() (in trial.Input, err error) {
	in.Destination = f.destination
	replyHeaders, err := headersOf("--reply-header", f.replyHeaders)
	if err != nil {
		return in, exitError{exitUsage, err}
	}
	for flag, reply := range map[string]struct {
		text string
		into **http.Response
	}{"--reply": {f.reply, &in.Reply}, "--precheck-reply": {f.precheckReply, &in.PrecheckReply}, "--lookup-reply": {f.lookupReply, &in.LookupReply}} {
		if *reply.into, err = f.response(reply.text, replyHeaders); err != nil { //nolint:bodyclose // It is in memory.
			return in, fmt.Errorf("%s: %w", flag, err)
		}
	}
	return in, nil
}

// response returns nil for no text.
func (f *tryRun) response(text string, headers []contract.Header) (*http.Response, error) {
	if text == "" {
		return nil, nil
	}
	number, path, hasBody := strings.Cut(text, ":")
	status, _ := strconv.Atoi(number) // zero is refused
	if status < 200 || status > 999 {
		return nil, usage("%.64q is not a reply; write STATUS or STATUS:BODY_FILE, such as 200:reply.json", text)
	}
	response := &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody}
	for _, h := range headers {
		response.Header.Add(h.Key, string(h.Value))
	}
	if !hasBody {
		return response, nil
	}
	body, err := f.read(path)
	if response.Header.Get("Content-Encoding") == "" && !strings.Contains(response.Header.Get("Content-Type"), "charset") {
		// An editor ends the file with a line break that the reply did not have.
		body = []byte(strings.TrimSuffix(charset.String(body), "\n"))
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, err
}

// maxTriedBytes is over what a record or a reply may have, so that those limits speak for themselves.
const maxTriedBytes = 16 << 20

func (f *tryRun) read(path string) ([]byte, error) {
	from := f.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	}
	return io.ReadAll(io.LimitReader(from, maxTriedBytes))
}

func (f *tryRun) show(report trial.Report) {
	for i, step := range report.Steps {
		if i > 0 {
			f.out.line("")
		}
		f.out.spans(bold.of("%s%s", strings.ToUpper(step.Name), units.Bracketed(step.Destination)))
		for line := range strings.Lines(step.Text) {
			f.out.line("%s", strings.TrimRight("  "+line, " \r\n"))
		}
		for _, fault := range step.Errors {
			f.out.spans(red.of("  failed: "), plain.of("%s", fault))
		}
	}
}
