// Command processor owns shards, keeps the ledger and calls receivers.
package main

import (
	"flag"
	"fmt"
	"strconv"

	"github.com/duebell/duebell/cmd/daemon"
	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/service"
	"github.com/duebell/duebell/internal/wire"
)

func main() {
	paceCollector()
	daemon.Program{
		Name:    "processor",
		Summary: "reads reminders from Kafka and delivers each one over HTTP.\nSIGTERM stops it once its shards have moved and its calls have ended.\nSIGHUP reloads the settings.",
		Load:    config.Load,
		Run:     service.Processor,
		Reloads: true,
		Flags:   defineFlags, FlagsHelp: flagsHelp,
	}.Main()
}

const flagsHelp = `  --accept-lost-ledger  start although the changelog is known to have been lost;
                        finished reminders may be sent again, so see duebell restore first
  --max-format-level N  keep the ledger's format level from rising above N, so that
                        you can still go back to an older build
  --skip-unreadable     go on without the records that have set a shard aside, cancel
                        the reminders whose payload is missing, and reject a record
                        whose schema the registry answers 403 for
`

func defineFlags(flags *flag.FlagSet, opts *service.Options) {
	flags.BoolVar(&opts.AcceptLostLedger, "accept-lost-ledger", false, "")
	flags.BoolVar(&opts.SkipUnreadable, "skip-unreadable", false, "")
	flags.Func("max-format-level", "", func(text string) error {
		n, err := strconv.Atoi(text)
		opts.MaxFormatLevel = wire.Level(n)
		if err != nil || opts.MaxFormatLevel < wire.FirstLevel || opts.MaxFormatLevel > wire.NewestLevel {
			return fmt.Errorf("this build has the levels %d to %d", wire.FirstLevel, wire.NewestLevel)
		}
		return nil
	})
}
