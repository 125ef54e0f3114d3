package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/query"
)

func (a *app) eraseCommand() *cobra.Command {
	o := newOrder(query.KindErase)
	cmd := a.previewingCommand(o, &cobra.Command{
		Use:   "erase --key KEY",
		Short: "Erase a key's payloads and replies",
		Long: `Cancel a key's unfinished reminders, and erase the payloads, replies and details of
all of them from the ledger. The key and the ids stay, so repeats are still
dropped. Without --yes this only previews. Either way it lists the topics that
still hold copies, and until when.`,
		Example: `  duebell erase --key a_7f31
  duebell erase --key a_7f31 --note "erasure request" --yes`,
		Args: cobra.NoArgs,
	})
	cmd.Flags().StringVar(&o.filter.Key, "key", "", "the `KEY` whose reminders to erase")
	return cmd
}

func (s *screen) copies(copies []query.Copy) {
	if len(copies) == 0 {
		return
	}
	t := newTable("STILL IN", "UNTIL ABOUT", "WHAT")
	for _, c := range copies {
		until := "you remove it"
		if c.Until != nil {
			until = stamp(*c.Until)
		}
		t.add(cmp.Or(c.Topic, "(no topic)"), until, c.Holds)
	}
	t.print(s)
}
