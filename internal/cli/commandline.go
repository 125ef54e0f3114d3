package cli

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/duebell/duebell/internal/query"
)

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

// listLine returns the command that lists what a filter selects.
func (a *app) listLine(f query.Filter, rejected bool) string {
	words, values := []string{"list"}, f.Values()
	if rejected {
		words = append(words, "--rejected")
	}
	values.Del("ids") // they come from a file
	for _, name := range slices.Sorted(maps.Keys(values)) {
		flag := strings.NewReplacer("provider_message_id", "provider-id", "_", "-").Replace(name)
		words = append(words, "--"+flag+"="+strings.Join(values[name], ","))
	}
	return a.commandLine(words...)
}
