package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/charset"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/query"
)

// signed returns a path with who acts and why, and further parameters as name, value.
func (r remote) signed(path string, pairs ...string) string {
	v := url.Values{"actor": {r.who()}, "note": {r.note}}
	for i := 0; i < len(pairs); i += 2 {
		v.Set(pairs[i], pairs[i+1])
	}
	return path + "?" + v.Encode()
}

// putDestination is not stopped by Ctrl-C, which could lose the only showing of a secret.
func (r remote) putDestination(ctx context.Context, name string, data destination.Data) (changed query.DestinationChanged, err error) {
	err = r.api.act(context.WithoutCancel(ctx), http.MethodPut, r.signed(destinationPath(name)), data, &changed)
	return changed, err
}

// open returns the file that an argument names. A dash is standard input.
func (d destinationCommands) open(ctx context.Context, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(interruptible(ctx, d.stdin)), nil
	}
	return os.Open(path)
}

func (d destinationCommands) put() *cobra.Command {
	var (
		data    destination.Data
		window  destination.Window
		headers []string
	)
	cmd := &cobra.Command{
		Use:   "put NAME [FILE]",
		Short: "Create a destination, or replace its settings",
		Long: `Create a destination, or replace all of its settings: one that is left out goes back to
destination_defaults. Its state stays, and so do its secrets unless you give some.
A new one gets a signing secret, which is printed this once.

Give flags, or a FILE with the JSON that the API takes; - is standard input. A file
keeps secrets out of the shell's history.`,
		Example: `  duebell destinations put acme --url https://acme.example/hooks --rate 5/s
  duebell destinations put acme acme.json`,
		Args: cobra.RangeArgs(1, 2),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&data.URL, "url", "", "the `URL` to call")
	flags.StringArrayVar(&headers, "header", nil, "send a header, as `NAME=VALUE`; may be repeated")
	flags.StringArrayVar(&data.SigningSecrets, "signing-secret", nil, "sign with this `SECRET` instead of one that is made; may be repeated")
	flags.StringVar((*string)(&data.Rate), "rate", "", "call at most at `RATE`, such as 5/s")
	flags.StringVar((*string)(&data.Burst), "burst", "", "let `N` calls go at once after a quiet time")
	flags.StringVar((*string)(&data.Concurrency), "concurrency", "", "have at most `N` calls under way on each processor")
	flags.StringVar((*string)(&data.Timeout), "timeout", "", "wait for a reply for `DURATION`")
	flags.StringVar((*string)(&window.From), "window-from", "", "start calls only from `HH:MM`")
	flags.StringVar((*string)(&window.Until), "window-until", "", "and only until `HH:MM`")
	flags.StringSliceVar(&window.Days, "window-days", nil, "and only on `DAYS`, such as mon,tue")
	flags.StringVar(&window.Timezone, "window-timezone", "", "by the clocks of `ZONE`, such as Europe/Berlin")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if window.String() != "" {
			data.Window = &window
		}
		data.Headers = map[string]string{}
		for i, header := range headers {
			// No error quotes one, which may hold a secret.
			at := strings.IndexAny(header, ":=")
			if at < 1 {
				return usage("--header: number %d is not NAME=VALUE", i+1)
			}
			data.Headers[header[:at]] = strings.TrimSpace(header[at+1:])
		}
		switch {
		case len(data.Headers) < len(headers):
			return usage("--header: a name is given twice; join its values with a comma")
		case len(args) == 1 && data.URL == "":
			return usage("give --url, or a FILE; a put replaces all of a destination's settings")
		case len(args) == 2 && (data.URL != "" || data.Tuning != destination.Tuning{} || len(headers)+len(data.SigningSecrets) > 0):
			return usage("give either a FILE or flags, not both")
		case len(args) == 2:
			data, err = d.readData(cmd.Context(), args[1])
		}
		return err
	}
	cmd.RunE = d.withRemote(func(ctx context.Context, r remote, args []string) error {
		changed, err := r.putDestination(ctx, args[0], data)
		if err == nil {
			r.printChange(changed, map[string]string{query.Created: "Created %s.", query.Changed: "Replaced the settings of %s.", query.Unchanged: "%s has these settings already."})
		}
		return err
	})
	return cmd
}

func (d destinationCommands) readData(ctx context.Context, path string) (destination.Data, error) {
	file, err := d.open(ctx, path)
	if err != nil {
		return destination.Data{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxDestinationText))
	if err != nil {
		return destination.Data{}, err
	}
	data, err := destination.ParseData([]byte(charset.String(text)))
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return data, err
}

// maxDestinationText leaves it to the API to say that one is too large.
const maxDestinationText = 1 << 20
