package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/test/drill/check"
	"github.com/duebell/duebell/test/drill/report"
	"github.com/duebell/duebell/test/drill/trace"
)

const (
	// logQuota is in bytes a second, for the whole fleet on each node. Kafka lets
	// about ten seconds of it through at once, so the bulk is well over that.
	logQuota  = 512 << 10
	noQuota   = 1 << 40
	bulkCount = 1250
	bulkSize  = 12 << 10

	// abortEvery is 10 s by default, which would double the time that a crash excuses.
	abortEvery = time.Second
	// longestTransaction outlasts any run.
	longestTransaction = 2 * longestLasting
)

// lastingBroker is what a lasting drill changes in Kafka's settings.
var lastingBroker = map[string]string{
	"transaction.abort.timed.out.transaction.cleanup.interval.ms": fmt.Sprint(abortEvery.Milliseconds()),
	"transaction.max.timeout.ms":                                  fmt.Sprint(longestTransaction.Milliseconds()),
}

// slowLog puts a quota on the fleet's writes, and then gives it much to write.
func (d *drill) slowLog(ctx context.Context, fault *report.Fault) error {
	if err := d.topics.awaitRead(ctx, d.patience); err != nil {
		return err
	}
	if err := d.topics.setQuota(ctx, logQuota); err != nil {
		return err
	}
	ends, err := d.topics.ends(ctx, d.topics.input)
	if err != nil {
		return err
	}
	// What is written behind the bulk waits for it, and it may have half of the quota.
	takes := bulkCount * bulkSize / (logQuota / 2) * time.Second
	d.evidence.Blockages = append(d.evidence.Blockages, check.Blockage{Offsets: ends, Until: time.Now().Add(takes)})
	fault.Detail = fmt.Sprintf("a quota of %d KiB a second, and %d reminders of %d KiB for next month", logQuota>>10, bulkCount, bulkSize>>10)
	d.bulk = trace.Bulk(bulkCount, bulkSize)
	return d.topics.replay(ctx, d.bulk, time.Now())
}

// setQuota limits the writes of every client id but the drill's.
func (t *topics) setQuota(ctx context.Context, bytesPerSecond float64) error {
	quota := func(client *string, rate float64) kadm.AlterClientQuotaEntry {
		return kadm.AlterClientQuotaEntry{
			Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: client}},
			Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: rate}},
		}
	}
	results, err := t.admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{quota(new(drillClient), noQuota), quota(nil, bytesPerSecond)})
	for _, result := range results {
		err = errors.Join(err, result.Err)
	}
	return err
}

// openTransaction writes a reminder to one partition and does not commit it. It
// is aborted in the end, so a call for it fails "nothing invented".
func (d *drill) openTransaction(ctx context.Context, fault *report.Fault) (err error) {
	d.transaction, err = kgo.NewClient(kgo.SeedBrokers(d.brokers...), kgo.ClientID(drillClient), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.TransactionalID(d.topics.input+"-producer"), kgo.TransactionTimeout(longestTransaction))
	if err != nil {
		return err
	}
	d.onClose(d.transaction.Close)
	if err := d.transaction.BeginTransaction(); err != nil {
		return err
	}
	r := &kgo.Record{Topic: d.topics.input, Partition: d.dice.Int32N(partitions)}
	_, r.Value = trace.Arrival{ID: "uncommitted", Destination: trace.Steady}.Record(d.start)
	if err := d.transaction.ProduceSync(ctx, r).FirstErr(); err != nil {
		return err
	}
	d.evidence.Blockages = append(d.evidence.Blockages, check.Blockage{Offsets: map[int32]int64{r.Partition: r.Offset}, Until: d.at(100)})
	fault.Detail = fmt.Sprintf("left open at offset %d of partition %d", r.Offset, r.Partition)
	return nil
}

// unblockLog undoes slowLog and openTransaction.
func (d *drill) unblockLog(ctx context.Context) error {
	if d.transaction != nil {
		if err := d.transaction.EndTransaction(ctx, kgo.TryAbort); err != nil {
			return fmt.Errorf("aborting the open transaction: %w", err)
		}
	}
	return d.topics.setQuota(ctx, noQuota)
}
