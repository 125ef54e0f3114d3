package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/backup"
	"github.com/duebell/duebell/internal/config"
)

func (a *app) backupCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write a copy of the ledger to a file",
		Long: `Write a consistent copy of the ledger to a file, while the processors run. It
reads the changelog and the inbox, so give it the processors' own settings. It
needs room for a working copy beside the file.

The file holds the payloads of unfinished reminders, and is not encrypted.
"duebell restore" loads it.`,
		Example: `  duebell backup "ledger-$(date +%F-%H%M).gz" --config duebell.yaml`,
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.backup(cmd.Context(), args[0], force) },
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return cmd
}

// backupReport is what `backup --json` prints.
type backupReport struct {
	File         string    `json:"file"`
	Topic        string    `json:"topic"`
	At           time.Time `json:"at"`
	Shards       int32     `json:"shards"`
	Reminders    int64     `json:"reminders"`
	Destinations int       `json:"destinations,omitempty"`
}

func (a *app) backup(ctx context.Context, path string, force bool) error {
	if path == "" || path == "-" {
		return usage("name the file to write")
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name a new one", path)
	} else if err == nil && !force {
		return fmt.Errorf("%s exists, and may be the only good copy; choose another name, or add --force", path)
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return a.withBroker(ctx, func(cfg *config.Config, client *kgo.Client) error {
		meter := &liveLine{screen: a.notes, at: time.Now()}
		ledger, err := backup.Read(ctx, client, cfg, filepath.Dir(path), meter.show)
		meter.clear()
		if err != nil {
			return fmt.Errorf("no backup was written: %w", err)
		}
		defer ledger.Close()
		if err := ledger.WriteFile(path); err != nil {
			return err
		}
		report := backupReport{path, cfg.Topics.Input, ledger.At(), ledger.Pin.Shards, ledger.Reminders(), len(ledger.Destinations)}
		a.print(report, func() {
			a.out.line("Wrote %s: %s in %s, as of %s.", path, count(report.Reminders, "reminder"), count(report.Shards, "shard"), stamp(report.At))
			if report.Destinations > 0 {
				a.out.line("It has %s too, which only their encryption keys can open.", count(report.Destinations, "managed destination"))
			}
		})
		return nil
	})
}
