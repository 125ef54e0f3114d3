// Package cli is the duebell command. Each subcommand has a file of its own.
package cli

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/telemetry"
)

// app is what every command shares.
type app struct {
	configPath    string
	server, token string
	actor, note   string
	json          bool
	stdin         io.Reader
	out, notes    *screen
}

// print writes v under --json, and otherwise calls text.
func (a *app) print(v any, text func()) {
	if a.json {
		a.out.json(v)
	} else {
		text()
	}
}

// errReported fails a command that has already said why.
var errReported = errors.New("already reported")

// Run performs one command line and returns its exit code. Ending ctx asks the
// command to stop cleanly.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, out: newScreen(stdout), notes: newScreen(stderr)}
	root := a.rootCommand()
	// Given nil, cobra would read os.Args.
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitOK
	}
	if refused, ok := errors.AsType[apiError](err); ok && a.json {
		a.out.json(refused.problem)
	}
	if !errors.Is(err, errReported) {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			a.notes.line("duebell: %s", line)
		}
	}
	return exitCode(err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "duebell",
		Short: "Send reminders to Duebell, watch what becomes of them, and step in",
		Long: `Send reminders to Duebell, watch what becomes of them, and step in.

New here? Run "duebell dev --demo".

Without --config, commands use ./duebell.yaml, or else the settings of a
"duebell dev" that was started in this folder.

` + exitHelp,
		Example: `  duebell status
  duebell list --late
  duebell replay --state dead_lettered --since 2h`,
		Version:                    telemetry.Version(),
		SilenceErrors:              true,
		SilenceUsage:               true,
		SuggestionsMinimumDistance: 2,
		Args:                       noSuchCommand,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	root.SetVersionTemplate("duebell {{.Version}}\n")
	root.SetFlagErrorFunc(misused)
	root.PersistentFlags().StringVar(&a.configPath, "config", "", "read the settings from `FILE`")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, one value per line")
	root.PersistentFlags().StringVar(&a.server, "server", "", "ask the processor at `URL` (default: any that the settings lead to)")
	root.PersistentFlags().StringVar(&a.token, "token", "", "the API's `TOKEN` (default: $"+tokenVariable+", or from the settings)")
	root.PersistentFlags().StringVar(&a.actor, "actor", "", "the `NAME` that an action is kept under (default: your user name)")
	root.PersistentFlags().StringVar(&a.note, "note", "", "`TEXT` that says why, kept with an action")
	for _, cmd := range []*cobra.Command{a.devCommand(), a.checkCommand(), a.tryCommand(), a.sendCommand(), a.tailCommand(), a.backupCommand(), a.restoreCommand()} {
		root.AddCommand(checkingArgs(cmd, cobra.ArbitraryArgs))
	}
	for _, cmd := range []*cobra.Command{
		a.statusCommand(), a.listCommand(), a.showCommand(), a.causesCommand(), a.replayCommand(), a.resolveCommand(), a.cancelCommand(), a.eraseCommand(),
		a.pauseCommand(), a.resumeCommand(), a.limitCommand(), a.reloadCommand(), a.operationsCommand(), a.actionsCommand(), a.doctorCommand(),
	} {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
		root.AddCommand(checkingArgs(cmd, refuseEmpty))
	}
	root.AddCommand(checkingArgs(destinationCommands{a}.command(), cobra.ArbitraryArgs))
	return root
}

func misused(cmd *cobra.Command, err error) error {
	return usage("%w; see %s --help", err, cmd.CommandPath())
}

// checkingArgs makes wrong arguments a usage error, and adds a further check.
func checkingArgs(cmd *cobra.Command, further cobra.PositionalArgs) *cobra.Command {
	for _, sub := range cmd.Commands() {
		checkingArgs(sub, further)
	}
	own := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if own != nil {
			if err := own(cmd, args); err != nil {
				return misused(cmd, err)
			}
		}
		return further(cmd, args)
	}
	return cmd
}

func noSuchCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := root.SuggestionsFor(args[0]); len(near) > 0 {
		return usage("there is no command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return usage("there is no command %q; see duebell --help", args[0])
}
