package cli

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/config"
)

// checkReport is what `check --json` prints.
type checkReport struct {
	OK       bool     `json:"ok"`
	Error    string   `json:"error,omitempty"`
	Warnings []string `json:"warnings"`
	// Unchecked are the settings whose variables or files are not at hand.
	Unchecked []string `json:"unchecked"`
}

func (a *app) checkCommand() *cobra.Command {
	var failOnWarning bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the settings file, offline",
		Long: `Load the settings file as a processor would, and warn of likely slips.

It reaches no broker and no receiver, so it suits CI. A secret that is not at hand
is no error: the settings that need it are listed as unchecked.

The exit code is 1 if the file cannot be used.`,
		Example: "  duebell check --config duebell.yaml --fail-on-warning",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			cfg, err := a.config()
			report := checkReport{Warnings: []string{}, Unchecked: []string{}}
			if err != nil {
				report.Error = err.Error()
				a.print(report, func() {})
				return err
			}
			for _, w := range cfg.Warnings {
				report.Warnings = append(report.Warnings, w.Error())
			}
			report.OK, report.Unchecked = !failOnWarning || len(cfg.Warnings) == 0, append(report.Unchecked, cfg.Withheld...)
			a.print(report, func() { report.show(a.out, cfg) })
			if !report.OK {
				err = errors.New("there are warnings, and --fail-on-warning is given")
			}
			return cmp.Or(err, a.out.failed())
		},
	}
	cmd.Flags().BoolVar(&failOnWarning, "fail-on-warning", false, "exit 1 if there is a warning")
	return cmd
}

func (r checkReport) show(out *screen, cfg *config.Config) {
	for _, w := range r.Warnings {
		out.spans(yellow.of("warning: "), plain.of("%s", w))
	}
	if len(r.Unchecked) > 0 {
		out.spans(faint.of("Not checked, for want of a variable or a file: %s", strings.Join(r.Unchecked, ", ")))
	}
	out.line("%s loads, with %s and %s.", cfg.Path, destinationsOf(cfg), count(len(r.Warnings), "warning"))
}

func destinationsOf(cfg *config.Config) string {
	if cfg.Destinations.Table != nil {
		return count(cfg.Destinations.Len(), "destination") + " beside the managed ones"
	}
	return count(cfg.Destinations.Len(), "destination")
}
