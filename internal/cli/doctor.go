package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/fleet"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

// Levels of a finding. Only a problem changes the exit code.
const (
	levelOK      = "ok"
	levelAdvice  = "advice"
	levelProblem = "problem"
)

const (
	// A store needs minDiskFree to compact. Below lowDiskShare it is worth a word.
	minDiskFree  = 512 << 20
	lowDiskShare = 0.1
)

var oneLine = strings.NewReplacer("\n", "; ")

type finding struct {
	Check string `json:"check"`
	Level string `json:"level"`
	Text  string `json:"text"`
	Fix   string `json:"fix,omitempty"`
}

// checkup is what `doctor --json` prints.
type checkup struct {
	query.Coverage
	Problems int       `json:"problems"`
	Findings []finding `json:"findings"`
}

func (c *checkup) add(check, level, fix, format string, args ...any) {
	c.Findings = append(c.Findings, finding{check, level, fmt.Sprintf(format, args...), fix})
	if level == levelProblem {
		c.Problems++
	}
}

// passed records a check as ok, unless it has found something.
func (c *checkup) passed(check, format string, args ...any) {
	if !slices.ContainsFunc(c.Findings, func(f finding) bool { return f.Check == check }) {
		c.add(check, levelOK, "", format, args...)
	}
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check the settings, topics, permissions, disks and clocks",
		Long: `Check the settings, the topics and their retention, permissions, and each
processor's settings, disk and clock. Each finding comes with its fix. Nothing is created
or changed. Run it with the processors' own file and credentials.

The exit code is 5 if there is a problem. Advice alone leaves it at 0.`,
		Example: `  duebell doctor --config duebell.yaml
  duebell doctor --server https://duebell.internal:8080 --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.doctor(cmd.Context()) },
	}
}

func (a *app) doctor(ctx context.Context) error {
	c := &checkup{Coverage: query.Coverage{Missing: []int32{}}}
	cfg, err := a.apiConfig()
	switch {
	case errors.Is(err, errNoConfig):
		return err
	case err != nil:
		c.add("config", levelProblem, "correct the file as that says, and run doctor again", "%v", err)
	case cfg == nil:
		c.add("config", levelAdvice, "add --config FILE", "the settings, topics and permissions were not checked")
	default:
		if _, err := config.Load(cfg.Path); err != nil {
			c.add("config", levelAdvice, "run doctor where the processors' secrets are, to check the rest", "a processor could not start from this shell: %v", err)
		}
		c.passed("config", "%s is valid, with %s", cfg.Path, destinationsOf(cfg))
		c.broker(ctx, cfg)
		c.registry(ctx, cfg)
	}
	if cfg != nil || a.server != "" {
		if err := c.fleet(ctx, a, cfg); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return errInterrupted
	}
	a.print(c, func() { c.print(a.out) })
	if c.Problems > 0 && c.Complete() {
		return exitError{exitUnhealthy, errReported}
	}
	return errors.Join(covered(c.Coverage), a.out.failed())
}

func (c *checkup) registry(ctx context.Context, cfg *config.Config) {
	if cfg.Registry == nil {
		return
	}
	if err := cfg.Registry.Check(ctx); err != nil {
		c.add("registry", levelProblem, "start it, or correct schema_registry; input that needs a schema waits meanwhile", "%v", err)
	}
	c.passed("registry", "it answers")
}

func (c *checkup) fleet(ctx context.Context, a *app, cfg *config.Config) error {
	var status query.Status
	client, err := a.connect(ctx, cfg)
	if exitCode(err) == exitUsage {
		return err
	}
	defer client.http.CloseIdleConnections()
	if err == nil {
		err = client.get(ctx, "/v1/status", &status)
	}
	if err != nil {
		c.add("processors", levelProblem, "start a processor, or reach one with --server and --token", "disks and clocks were not checked: %v", err)
		return nil
	}
	// At is stamped as the answer leaves, so it is compared with the arrival.
	c.clocks(status.Processors, time.Until(status.At))
	c.processors(status)
	c.settings(status.Processors)
	c.disks(status.Processors)
	return nil
}

func (c *checkup) processors(s query.Status) {
	c.Coverage = s.Coverage
	if !s.Complete() {
		c.add("processors", levelProblem, "start or repair their processors; duebell status shows the progress", "shards %v did not answer: %s", s.Missing, s.Cause)
	}
	if late := s.TicketLate(); late > 0 {
		c.add("processors", levelProblem, "start the retry router, or check its /readyz", "retries have been due for %.0fs without their tickets", late)
	}
	for _, f := range s.Findings {
		if f.Kind == "sealed" {
			c.add("processors", levelProblem, "see docs/destinations.md", "%s", f.Text)
		}
	}
	for _, p := range s.Processors {
		for _, problem := range p.Problems {
			c.add("processors", levelProblem, "remove that cause; the processor keeps trying", "%s: %s", p.URL, problem)
		}
		if first := s.Processors[0]; p.Version != first.Version {
			c.add("processors", levelAdvice, "finish the upgrade", "%s runs %s, and %s runs %s", p.URL, p.Version, first.URL, first.Version)
		}
	}
	c.passed("processors", "%s, %s", count(len(s.Processors), "processor"), count(len(s.Shards), "shard"))
}

func (c *checkup) settings(processors []query.Processor) {
	if difference, _ := query.SettingsDifference(processors); difference != "" {
		c.add("settings", levelProblem, "give all the same file and variables, then run duebell reload, or restart the odd one", "%s", difference)
	}
	for _, p := range processors {
		switch s := p.Settings; {
		case s == nil:
			c.add("settings", levelAdvice, "finish the upgrade", "%s is too old to report its settings", p.URL)
		case s.ReloadError != "":
			c.add("settings", levelProblem, "mend the file, then run duebell reload", "%s could not reload, and runs on its old settings: %s", p.URL, s.ReloadError)
		case len(s.NeedRestart) > 0:
			c.add("settings", levelAdvice, "restart it", "the file of %s has changes that a reload cannot make: %s", p.URL, strings.Join(s.NeedRestart, ", "))
		}
	}
	c.passed("settings", "every processor runs on the same ones")
}

// clocks takes how far the processor that answered is ahead of this machine.
func (c *checkup) clocks(processors []query.Processor, ahead time.Duration) {
	const fix = "synchronise both with NTP; a wrong clock sends early or late"
	var slowest, fastest query.Processor
	for i, p := range processors {
		if i == 0 || p.ClockOffset < slowest.ClockOffset {
			slowest = p
		}
		if i == 0 || p.ClockOffset > fastest.ClockOffset {
			fastest = p
		}
		if skew := ahead + seconds(p.ClockOffset); skew > fleet.MaxSkew {
			c.add("clocks", levelProblem, fix, "the clock of %s is %s ahead of this machine's", p.URL, units.Brief(skew))
		} else if skew < -fleet.MaxSkew {
			c.add("clocks", levelProblem, fix, "the clock of %s is %s behind this machine's", p.URL, units.Brief(-skew))
		}
	}
	if spread := seconds(fastest.ClockOffset - slowest.ClockOffset); spread > fleet.MaxSkew {
		c.add("clocks", levelProblem, fix, "the clock of %s is %s ahead of that of %s", fastest.URL, units.Brief(spread), slowest.URL)
	}
	c.passed("clocks", "the processors and this machine agree to within %s", units.Brief(fleet.MaxSkew))
}

func (c *checkup) disks(processors []query.Processor) {
	const fix = "free or add space under its state_dir"
	for _, p := range processors {
		switch {
		case p.DiskTotal == 0:
			c.add("disk", levelAdvice, "check that its state_dir exists", "%s could not measure its disk", p.URL)
		case p.DiskFree < minDiskFree:
			c.add("disk", levelProblem, fix, "%s has only %d MiB free", p.URL, p.DiskFree>>20)
		case float64(p.DiskFree) < lowDiskShare*float64(p.DiskTotal):
			c.add("disk", levelAdvice, fix, "%s has %d MiB free of %d", p.URL, p.DiskFree>>20, p.DiskTotal>>20)
		}
	}
	c.passed("disk", "every processor has room")
}

func (c *checkup) print(out *screen) {
	styles := map[string]style{levelOK: green, levelAdvice: yellow, levelProblem: red}
	for _, f := range c.Findings {
		out.spans(styles[f.Level].of("%-9s", f.Level), bold.of("%-13s", f.Check), plain.of("%s", oneLine.Replace(f.Text)))
		if f.Fix != "" {
			out.line("%22sfix: %s", "", f.Fix)
		}
	}
	out.line("%s.", count(c.Problems, "problem"))
}
