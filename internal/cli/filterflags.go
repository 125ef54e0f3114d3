package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

const timeHelp = "A TIME is RFC 3339, or relative: 2h is two hours ago, +1h is an hour from now."

func addFilterFlags(cmd *cobra.Command, f *query.Filter) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.State, "state", nil, "only these `STATES`: "+strings.Join(delivery.StateNames(), ", "))
	flags.StringSliceVar(&f.Reason, "reason", nil, "only these `REASONS`, as status shows them")
	flags.StringSliceVar(&f.Region, "region", nil, "only these `REGIONS`")
	flags.StringSliceVar(&f.Destination, "destination", nil, "only these `DESTINATIONS`")
	flags.StringSliceVar(&f.Type, "type", nil, "only these `TYPES`")
	flags.BoolVar(&f.Late, "late", false, "only those that have been due for over a minute and are not settled")
	flags.Var(timeFlag{&f.DeadlineBefore}, "deadline-before", "only those whose deadline is before `TIME`")
	flags.Var(timeFlag{&f.Since}, "since", "only those changed at or after `TIME`")
	flags.Var(timeFlag{&f.Until}, "until", "only those changed before `TIME`")
	flags.StringVar(&f.TimeField, "time-field", "", "apply --since and --until to this `FIELD`: "+strings.Join(query.TimeFields, ", "))
	complete(cmd, "state", delivery.StateNames()...)
	complete(cmd, "reason", query.Reasons...)
	complete(cmd, "time-field", query.TimeFields...)
}

// complete offers a flag's values, also after a comma.
func complete(cmd *cobra.Command, flag string, values ...string) {
	err := cmd.RegisterFlagCompletionFunc(flag, func(_ *cobra.Command, _ []string, typed string) (offers []string, _ cobra.ShellCompDirective) {
		earlier := typed[:strings.LastIndexByte(typed, ',')+1]
		for _, value := range values {
			if strings.HasPrefix(earlier+value, typed) {
				offers = append(offers, earlier+value)
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	})
	if err != nil {
		panic(err) // the flag's name is misspelt
	}
}

// refuseEmpty guards against an unset shell variable, which would widen a
// selection or turn to another deployment.
func refuseEmpty(cmd *cobra.Command, args []string) (err error) {
	if slices.Contains(args, "") {
		return usage("the id is empty; give one")
	}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if values := flagValues(f); len(values) == 0 || slices.Contains(values, "") {
			err = usage("--%s: %w", f.Name, errEmptyFlag)
		}
	})
	return err
}

func flagValues(f *pflag.Flag) []string {
	if list, ok := f.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	return []string{f.Value.String()}
}

// timeFlag prints as an absolute time, so that a command that is printed to be
// run later selects the same period.
type timeFlag struct{ at *time.Time }

func (timeFlag) Type() string { return "time" }

func (f timeFlag) String() string {
	if f.at.IsZero() {
		return ""
	}
	return f.at.UTC().Format(time.RFC3339Nano)
}

func (f timeFlag) Set(text string) (err error) {
	*f.at, err = parseTime(text, time.Now())
	return err
}

// parseTime needs a zone, since commands print local times and the console UTC. It
// refuses the epoch and earlier, which can stand for no time and so widen a filter.
func parseTime(text string, now time.Time) (time.Time, error) {
	at, ok := units.Time(text, now, units.Past)
	if !ok || at.Unix() <= 0 {
		return time.Time{}, errors.New("write a time with its zone, such as 2027-03-01T09:00:00Z, or 2h for two hours ago, or +1h for an hour from now")
	}
	return at.UTC().Truncate(time.Millisecond), nil
}

// parsePercent insists on the sign, since 1 could mean 1% or all.
func parsePercent(text string) (float64, error) {
	number, marked := strings.CutSuffix(text, "%")
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || !marked || !(n >= 0 && n <= 100) {
		return 0, usage("--stop-on-429 %q: write a percentage such as 10%%; 100%% never stops", text)
	}
	return n / 100, nil
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quoted writes one word of a shell command.
func quoted(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	if printable(word) == word {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	var b strings.Builder
	for _, c := range []byte(word) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' {
			fmt.Fprintf(&b, `\x%02x`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return "$'" + b.String() + "'"
}

// again returns the command line that was run, with more flags in place of any of
// the same name. It leaves out the token.
func again(cmd *cobra.Command, args []string, more ...string) string {
	words := []string{cmd.CommandPath()}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		name, values := "--"+f.Name, flagValues(f)
		_, list := f.Value.(pflag.SliceValue)
		switch {
		case f.Name == "token" || slices.Contains(more, name):
		case f.Value.Type() == "bool":
			words = append(words, strings.TrimSuffix(name+"="+values[0], "=true"))
		case list:
			csv := f.Value.String()
			words = append(words, name, quoted(csv[1:len(csv)-1]))
		default:
			words = append(words, name, quoted(values[0]))
		}
	})
	words = append(words, more...)
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			words = append(words, "--")
		}
		words = append(words, quoted(arg))
	}
	return strings.Join(words, " ")
}

// commandLine returns another command for the same deployment.
func (a *app) commandLine(words ...string) string {
	if a.configPath != "" {
		words = append(words, "--config", a.configPath)
	}
	if a.server != "" {
		words = append(words, "--server", a.server)
	}
	line := "duebell"
	for _, word := range words {
		line += " " + quoted(word)
	}
	return line
}
