package processor

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/inspect"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/telemetry"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/internal/wire"
)

// Layout returns the topics as they were found at the start.
func (p *Processor) Layout() topics.Layout { return p.layout }

// Client returns a client for requests that are no part of a transaction.
func (p *Processor) Client() *kgo.Client { return p.admin }

// look passes a view to read, and keeps the store open meanwhile.
func (p *Processor) look(read func(*inspect.View) error) error {
	p.storeInUse.RLock()
	defer p.storeInUse.RUnlock()
	now, err := p.snapshot()
	switch {
	case err == nil:
		now.Homes = p.layout.Shards
		return read(&now.View)
	case p.Healthy() != nil:
		// It serves nothing, and its problems say why.
		return read(&inspect.View{Now: time.Now(), Config: p.Config()})
	}
	return err
}

// Answer answers for this processor's own shards.
func (p *Processor) Answer(ctx context.Context, q query.Question) (reply query.Reply, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.loop.work, cancel)()
	if q.Reload {
		p.Reload()
	}
	if q.Preview != nil || q.Select != nil && q.Select.Order != nil {
		p.SyncManaged(ctx) // a destination may just have been enabled
	}
	var (
		faults  []query.RuleFault
		skipped int64
	)
	err = p.look(func(v *inspect.View) (err error) {
		if q.Status {
			faults, skipped = v.RuleFaults, v.Skipped
			// Whoever asks plays the loads out, unless it may be of a build that cannot.
			if reply.Lanes, reply.Loads, err = v.LaneReport(p.Level() < wire.Level2); err != nil {
				return err
			}
		}
		reply.Shards, err = v.Answer(ctx, q)
		return err
	})
	if q.History {
		reply.Samples = p.history.list()
	}
	reply.Processor = query.Processor{Instance: p.store.Instance(), URL: p.member.URL, Version: telemetry.Version(), MaxFormatLevel: p.member.Level}
	reply.Level, reply.Processor.DryRun, reply.Processor.RuleFaults = p.Level(), p.Config().DryRun, faults
	reply.Processor.Skipped, reply.Processor.Keys = skipped, p.Config().EncryptionKeys.IDs()
	reply.Processor.Problems, reply.Processor.Notices = p.problems.list()
	if q.Status || q.Reload {
		reply.Processor.Settings, reply.Processor.Blind = p.describeSettings(), p.unread.report().blind
	}
	if q.Status && p.Healthy() == nil {
		reply.Processor.DiskFree, reply.Processor.DiskTotal = p.diskSpace(p.Config().StateDir)
		reply.Processor.Standbys, reply.Processor.DiskShort = p.loop.seat.describe()
	}
	reply.Clock = time.Now()
	return reply, err
}

// gauges reads the ledger at each scrape. It describes nothing ahead, since
// which series exist depends on the ledger.
type gauges struct{ p *Processor }

var (
	shardsGauge   = prometheus.NewDesc(telemetry.Namespace+"_shards", "Shards of the whole deployment.", nil, nil)
	levelGauge    = prometheus.NewDesc(telemetry.Namespace+"_format_level", "The format level that the ledger is written at.", nil, nil)
	standbyGauge  = prometheus.NewDesc(telemetry.Namespace+"_standby_lag", "Offsets of the changelog that a standby copy has not read.", []string{"partition", "state"}, nil)
	shortGauge    = prometheus.NewDesc(telemetry.Namespace+"_standby_disk_short", "1 while standby copies give way, since state_dir is short of space.", nil, nil)
	digestGauge   = prometheus.NewDesc(telemetry.Namespace+"_settings_digest", "The digest of the settings that all processors must share, as a number.", nil, nil)
	reloadGauge   = prometheus.NewDesc(telemetry.Namespace+"_reload_failed", "1 if the last reload failed, so that the old settings are in force.", nil, nil)
	dryRunGauge   = prometheus.NewDesc(telemetry.Namespace+"_dry_run", "1 while dry_run is on, so that nothing is sent.", nil, nil)
	problemsGauge = prometheus.NewDesc(telemetry.Namespace+"_problems", "Things that this processor keeps failing at; /readyz names them.", nil, nil)
)

func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	problems, _ := g.p.problems.list()
	out <- prometheus.MustNewConstMetric(shardsGauge, prometheus.GaugeValue, float64(g.p.layout.Shards))
	out <- prometheus.MustNewConstMetric(problemsGauge, prometheus.GaugeValue, float64(len(problems)))
	out <- prometheus.MustNewConstMetric(levelGauge, prometheus.GaugeValue, float64(g.p.Level()))
	out <- prometheus.MustNewConstMetric(dryRunGauge, prometheus.GaugeValue, map[bool]float64{true: 1}[g.p.Config().DryRun])
	settings := g.p.describeSettings()
	digest, _ := strconv.ParseUint(settings.Digest, 16, 64) // it is twelve hex digits
	out <- prometheus.MustNewConstMetric(digestGauge, prometheus.GaugeValue, float64(digest))
	out <- prometheus.MustNewConstMetric(reloadGauge, prometheus.GaugeValue, float64(min(len(settings.ReloadError), 1)))
	standbys, short := g.p.loop.seat.describe()
	for _, s := range standbys {
		out <- prometheus.MustNewConstMetric(standbyGauge, prometheus.GaugeValue, float64(s.Behind), strconv.Itoa(int(s.Shard)), s.State)
	}
	out <- prometheus.MustNewConstMetric(shortGauge, prometheus.GaugeValue, map[bool]float64{true: 1}[short])
	if err := g.p.look(func(v *inspect.View) error { return v.Collect(g.p.metrics, out) }); err != nil {
		out <- prometheus.NewInvalidMetric(shardsGauge, err)
	}
}
