package fleet

import (
	"context"
	"slices"
	"strings"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/query"
)

// Reload has every processor read its file again.
func (f *Fleet) Reload(ctx context.Context) query.Reloads {
	all := f.ask(ctx, query.Question{Reload: true})
	result := query.Reloads{OK: len(all.silent) == 0, Processors: []query.Reload{}}
	for _, reply := range all.replies {
		p, s := reply.Processor, reply.Processor.Settings
		result.Processors = append(result.Processors, query.Reload{URL: p.URL, Instance: p.Instance, Digest: s.Digest, Error: s.ReloadError, NeedRestart: s.NeedRestart})
		result.OK = result.OK && s.ReloadError == "" && s.Digest == result.Processors[0].Digest
	}
	for _, s := range all.silent {
		result.Processors = append(result.Processors, query.Reload{URL: s.url, Error: s.String() + "; a build that is older than this command reloads on SIGHUP"})
	}
	return result
}

// settingsGrace lets a change reach every processor before a difference is a finding.
const settingsGrace = 60

func (j *findings) settings(s *query.Status) {
	for _, p := range s.Processors {
		switch {
		case p.Settings == nil:
		case p.Settings.ReloadError != "":
			j.add(query.Attention, "reload_failed", nil, "the processor at %s could not reload, and runs on its old settings: %s; mend the file, then run duebell reload", p.URL, p.Settings.ReloadError)
		case len(p.Settings.NeedRestart) > 0:
			j.add(query.Attention, "restart_needed", nil, "the file of the processor at %s has changes that a reload cannot make (%s); restart it", p.URL, strings.Join(p.Settings.NeedRestart, ", "))
		}
	}
	settled := slices.DeleteFunc(slices.Clone(s.Processors), func(p query.Processor) bool { return p.Settings == nil || p.Settings.Age < settingsGrace })
	switch difference, parts := query.SettingsDifference(settled); {
	case slices.Equal(parts, []string{config.HeadersPart}):
		j.add(query.Attention, "settings_differ", nil, "%s; give all the same credentials, or list what is meant to differ in per_processor_headers", difference)
	case difference != "":
		j.add(query.Degraded, "settings_differ", nil, "%s; give all the same file and variables, then run duebell reload, or restart the odd one", difference)
	}
}
