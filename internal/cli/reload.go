package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/query"
)

func (a *app) reloadCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reload",
		Short: "Have every processor read its file again",
		Long: `Have every processor read its own file again, as SIGHUP does, and print the digest
of the settings that each then runs on. One whose file is wrong keeps its old ones.

The exit code is 5 if a processor failed, or if the digests differ.`,
		Example: "  duebell reload",
		Args:    cobra.NoArgs,
		RunE: a.withRemote(func(ctx context.Context, r remote, _ []string) error {
			var result query.Reloads
			if err := r.api.post(ctx, "/v1/reload", nil, &result); err != nil {
				return err
			}
			failed := false
			t := newTable("PROCESSOR", "SETTINGS", "RESULT")
			for _, p := range result.Processors {
				said := "reloaded"
				if p.Error != "" {
					said, failed = "failed: "+p.Error, true
				} else if len(p.NeedRestart) > 0 {
					said += ", but these need a restart: " + strings.Join(p.NeedRestart, ", ")
				}
				t.add(p.URL, p.Digest, said)
			}
			r.print(result, func() { t.print(r.out) })
			switch {
			case failed:
				return exitError{exitUnhealthy, errors.New("not every processor has reloaded; those that failed keep their old settings")}
			case !result.OK:
				return exitError{exitUnhealthy, errors.New("the processors' settings differ; duebell doctor says in what")}
			}
			return nil
		}),
	}
}
