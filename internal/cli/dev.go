package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/dev"
	"github.com/duebell/duebell/internal/telemetry"
)

// devRun is one run of dev, with its flags.
type devRun struct {
	*app
	opts     dev.Options
	isDemo   bool
	logLevel string
}

func (a *app) devCommand() *cobra.Command {
	d := &devRun{app: a}
	cmd := &cobra.Command{
		Use:     "dev",
		Short:   "Run everything in one process, on an embedded broker",
		Long:    devHelp(),
		Example: "  duebell dev --demo\n  duebell dev --http-port 8090",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The text format quotes what it is given, so it may bypass the screen.
			log, err := telemetry.NewLogger(cmd.ErrOrStderr(), "text", d.logLevel)
			if err != nil {
				return err
			}
			if d.isDemo {
				return d.demo(cmd, log)
			}
			d.opts.Log, d.opts.Config = log, a.configPath
			return d.serve(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&d.isDemo, "demo", false, "show six sample reminders on a throwaway stack, then end")
	flags.StringVar(&d.opts.Dir, "dir", dev.DefaultDir, "keep the data in `FOLDER`")
	flags.IntVar(&d.opts.BrokerPort, "broker-port", 9092, "the broker's `PORT`; 0 takes a free one")
	flags.IntVar(&d.opts.HTTPPort, "http-port", 8080, "the processor's `PORT`; 0 takes a free one")
	flags.IntVar(&d.opts.RouterPort, "router-port", 0, "the router's `PORT` (default: a free one)")
	flags.IntVar(&d.opts.ReceiverPort, "receiver-port", 0, "the sample receiver's `PORT` (default: a free one)")
	flags.StringVar(&d.logLevel, "log-level", "warn", "log to standard error from `LEVEL`: debug, info, warn or error")
	return cmd
}

func devHelp() string {
	var b strings.Builder
	b.WriteString(`Run a broker, a processor, a retry router and a sample receiver on 127.0.0.1, and
print outcomes as they come. Any Kafka client can produce to it. Its data is kept
across restarts; delete the folder to start afresh. It is for development only.

With --config, your settings are used in place of the samples, except kafka,
create_topics, state_dir and those of the listeners. Your destinations are really
called. To use the sample receiver, write url: ` + dev.ReceiverVariable + `

The sample receiver acts on the payload's "simulate" field, or else on the first
word of the id, as in flaky-1:
`)
	for _, behaviour := range dev.Behaviours() {
		fmt.Fprintf(&b, "\n  %-8s %s", behaviour.Name, behaviour.Does)
	}
	return b.String()
}

func (d *devRun) serve(ctx context.Context) error {
	stack, err := dev.Open(ctx, d.opts)
	if err != nil {
		return err
	}
	defer stack.Close()

	// The feed begins first, so that it shows reminders that fell due while the
	// stack was down.
	feed, err := openFeed(ctx, stack.Config.Cluster, stack.Config.Topics, d.notes)
	if err != nil {
		return err
	}
	defer feed.close()
	if err := feed.begin(ctx, false); err != nil {
		return err
	}
	return stack.Run(ctx, func(ctx context.Context) error {
		d.banner(stack)
		return feed.follow(ctx, d.showOutcomes(nil))
	})
}

func (d *devRun) banner(stack *dev.Stack) {
	cfg, path := stack.Config, dev.ConfigPath(d.opts.Dir)
	broker := cfg.Cluster.Brokers[0]
	if d.json {
		d.out.json(map[string]string{
			"broker": broker, "topic": cfg.Topics.Input, "config": path,
			"processor": "http://" + cfg.Listen, "router": "http://" + cfg.RouterListen, "receiver": stack.ReceiverURL,
		})
		return
	}
	row := func(label, value, note string) {
		d.out.spans(faint.of("  %-10s ", label), plain.of("%-30s ", value), faint.of("%s", note))
	}
	d.out.spans(bold.of("Duebell is running."), plain.of(" Ctrl-C stops it."))
	d.out.line("")
	row("Broker", broker, "topic "+cfg.Topics.Input)
	row("Console", "http://"+cfg.Listen, "also /v1, /metrics, /readyz")
	row("Receiver", stack.ReceiverURL, "`duebell dev --help` lists its tricks")
	row("Data", d.opts.Dir, "kept across restarts")

	// A duebell.yaml in this folder would be found first, and may name a real cluster.
	send := "duebell send"
	if findConfig() != filepath.Clean(path) {
		send += " --config " + quoted(path)
	}
	d.out.line("")
	d.out.line("In another terminal, in this folder:")
	d.out.line("")
	if d.opts.Config == "" {
		d.out.spans(plain.of("  %s --id hello-1                    ", send), faint.of("# delivered"))
		d.out.spans(plain.of("  %s --id flaky-1                    ", send), faint.of("# 503, then retried"))
		d.out.spans(plain.of("  %s --id later-1 --not-before +10s  ", send), faint.of("# waits"))
		d.out.line(`  echo '{"id":"hello-2"}' | kcat -P -b %s -t %s`, broker, cfg.Topics.Input)
	} else {
		d.out.line("  %s FILE", send)
	}
	d.out.line("")
	if cfg.SuccessTopic {
		d.out.line("Outcomes:")
	} else {
		d.out.line("Outcomes (deliveries are shown only with success_topic: true):")
	}
}
