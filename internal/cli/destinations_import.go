package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/eventfile"
	"github.com/duebell/duebell/internal/query"
)

const importsAtOnce = 16

func (d destinationCommands) importFile() *cobra.Command {
	var encoding string
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Put every destination of a file",
		Long: `Put each destination of a file; - is standard input. None is deleted, and one that
is already as the file says is left alone, so running it again is safe.

The file holds JSON Lines or a JSON array, with a name beside the settings, or CSV
with a header row: name, url, and any of signing_secrets, rate, burst, concurrency,
timeout, headers.NAME, window.from, window.until, window.days and window.timezone.

A bad one is reported by its line, and the rest are put. Each signing secret that is
made is printed once, after its destination's name, so keep the output.`,
		Example: "  duebell destinations import customers.csv --json > secrets.jsonl",
		Args:    cobra.ExactArgs(1),
		RunE: d.withRemote(func(ctx context.Context, r remote, args []string) (err error) {
			options := eventfile.Options{Form: eventfile.Destinations, MaxBytes: maxDestinationText}
			if encoding != "" {
				if options.Encoding, err = eventfile.EncodingNamed(encoding); err != nil {
					return usage("--encoding: %w", err)
				}
			}
			file, err := d.open(ctx, args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			im := &importer{remote: r, lines: map[string]int{}, results: map[string]int{}}
			return im.conclude(im.putAll(ctx, eventfile.Rows(file, options)))
		}),
	}
	cmd.Flags().StringVar(&encoding, "encoding", "", "the file's encoding, by `NAME` (default: UTF-8, UTF-16 or Windows-1252, told from its bytes)")
	return cmd
}

// importer is one run of import.
type importer struct {
	remote
	// lines has the line of each name so far, folded.
	lines map[string]int

	mu      sync.Mutex
	results map[string]int
}

const refused = "refused"

func (im *importer) putAll(ctx context.Context, rows iter.Seq2[eventfile.Row, error]) error {
	putting, ctx := errgroup.WithContext(ctx)
	putting.SetLimit(importsAtOnce)
	for row, err := range rows {
		switch {
		case err != nil:
			return errors.Join(putting.Wait(), err)
		case ctx.Err() != nil || im.out.failed() != nil: // a secret that cannot be printed is lost
			return cmp.Or(putting.Wait(), im.out.failed(), errInterrupted)
		case row.Note != "":
			im.notes.line("note: line %d: %s", row.Line, row.Note)
			continue
		}
		name, data, err := im.read(row)
		if err != nil {
			im.report(row, query.DestinationChanged{}, err)
			continue
		}
		putting.Go(func() error {
			changed, err := im.putDestination(ctx, name, data)
			if refusal, ok := errors.AsType[apiError](err); err != nil && (!ok || !slices.Contains([]string{"invalid", "conflict", contract.ReasonTooLarge}, refusal.problem.Error)) {
				return fmt.Errorf("stopped at line %d: %w", row.Line, err)
			}
			im.report(row, changed, err)
			return nil
		})
	}
	return putting.Wait()
}

func (im *importer) read(row eventfile.Row) (name string, data destination.Data, _ error) {
	if row.Err != nil {
		return "", data, row.Err
	}
	var fields map[string]jsontext.Value
	if strictjson.Unmarshal(row.Value, &fields) != nil {
		return "", data, errors.New("it is not a JSON object in UTF-8 with each key once")
	}
	// A table's key may be a number.
	var given destination.Scalar
	if json.Unmarshal(fields["name"], &given) != nil || given == "" {
		return "", data, errors.New("name: missing, or not text")
	}
	name = string(given)
	if err := destination.CheckManagedName(name); err != nil {
		return "", data, err
	}
	if line, seen := im.lines[contract.FoldName(name)]; seen {
		return "", data, fmt.Errorf("name: %q is on line %d too, and that one is taken", name, line)
	}
	im.lines[contract.FoldName(name)] = row.Line
	delete(fields, "name")
	rest, _ := strictjson.Marshal(fields) // each has been read as JSON
	data, err := destination.ParseData(rest)
	return name, data, err
}

func (im *importer) report(row eventfile.Row, changed query.DestinationChanged, err error) {
	im.mu.Lock()
	defer im.mu.Unlock()
	im.results[cmp.Or(changed.Result, refused)]++
	switch {
	case err != nil && row.Item > 0:
		im.notes.line("line %d: item %d: %v", row.Line, row.Item, err)
	case err != nil:
		im.notes.line("line %d: %v", row.Line, err)
	case im.json:
		im.out.json(struct {
			Name   string `json:"name"`
			Result string `json:"result"`
			Secret string `json:"signing_secret,omitempty"`
		}{changed.Name, changed.Result, changed.Secret})
	case changed.Secret != "":
		im.out.line("%s  %s", changed.Name, changed.Secret)
	}
}

func (im *importer) conclude(stopped error) error {
	n := im.results
	if len(n) == 0 {
		return cmp.Or(stopped, errors.New("nothing to import: the file holds no destination"))
	}
	im.notes.line("Created %d, changed %d, left %d as they were, and refused %d.", n[query.Created], n[query.Changed], n[query.Unchanged], n[refused])
	if stopped == nil && n[refused] > 0 {
		return errReported
	}
	return stopped
}
