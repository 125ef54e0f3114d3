package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/duebell/duebell/internal/wire"
)

// ProducerOptions describe one process's transactional producer.
type ProducerOptions struct {
	TransactionalID string
	// Group and Topic are where the fence commits its offsets.
	Group, Topic string
	// Timeout bounds a transaction, here and on the broker.
	Timeout time.Duration
	// MaxBatchBytes gives a topic's limit.
	MaxBatchBytes func(topic string) int32
	Log           *slog.Logger
	Hooks         []kgo.Hook
}

// Transaction is a set of records that commits only if its writer still owns
// the shards that it touches.
type Transaction struct {
	// Records have their Offset set by a successful commit.
	Records []*kgo.Record
	// Offsets has the input position of every shard touched.
	Offsets map[int32]int64
	// Rereading lists those that are behind where a ledger that was lost had read to.
	Rereading []int32
	// Level is the format level that it is written at.
	Level wire.Level
	// Member is the id under which those shards were assigned.
	Member string
	// Generation returns the member's generation, or false once the member or
	// any of the shards is gone. It must read the generation first.
	Generation func() (int32, bool)
}

// WriteError is a topic's refusal of a record, or its silence.
type WriteError struct {
	Topic string
	Err   error
}

func (e *WriteError) Error() string {
	if errors.Is(e.Err, kerr.TopicAuthorizationFailed) {
		return fmt.Sprintf("cannot write to topic %s; grant Write and Describe on it", e.Topic)
	}
	return fmt.Sprintf("cannot write to topic %s: %v", e.Topic, e.Err)
}

func (e *WriteError) Unwrap() error { return e.Err }

// Producer commits transactions, one at a time.
type Producer struct {
	cluster Cluster
	opts    ProducerOptions
	client  *kgo.Client
	// implicit is KIP-890 part 2, where the broker adds partitions and offsets
	// to the transaction by itself.
	implicit    bool
	fenceProven bool
	// identity is that of the transaction under way.
	identity identity
	rest     rest
}

// identity is a producer id and its epoch. The broker aborts the open transaction
// of one that is replaced, so what followed would commit alone.
type identity struct {
	id    int64
	epoch int16
}

var errIdentityChanged = errors.New("the producer's id or epoch changed inside a transaction, which aborts what it had written")

func (p *Producer) currentIdentity(ctx context.Context) (identity, error) {
	id, epoch, err := p.client.ProducerID(ctx)
	return identity{id, epoch}, err
}

func (p *Producer) checkIdentity(ctx context.Context) error {
	now, err := p.currentIdentity(ctx)
	if err == nil && now != p.identity {
		return errIdentityChanged
	}
	return err
}

// NewProducer returns a producer that is not open yet.
func NewProducer(c Cluster, o ProducerOptions) *Producer {
	return &Producer{cluster: c, opts: o}
}

// Open takes over the transactional id, which settles any transaction that its
// last holder left open. It does nothing if the producer is open.
func (p *Producer) Open(ctx context.Context) error {
	if p.client != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, max(p.opts.Timeout, 30*time.Second))
	defer cancel()
	implicit, err := p.hasImplicitTransactions(ctx)
	if err != nil {
		return err
	}
	// The cap keeps the client and the fence's own requests on one protocol.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 5)
	if !implicit {
		versions.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 4)
	}
	client, err := p.cluster.Client(
		Logger(p.opts.Log),
		kgo.WithHooks(p.opts.Hooks...),
		kgo.MaxVersions(versions),
		kgo.TransactionalID(p.opts.TransactionalID),
		kgo.TransactionTimeout(p.opts.Timeout),
		kgo.ConcurrentTransactionsBackoff(concurrentBackoff),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(placeRecord)),
		kgo.ProducerBatchMaxBytesFn(p.opts.MaxBatchBytes),
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(math.MaxInt32), // the caller bounds a transaction in bytes
	)
	if err != nil {
		return err
	}
	if _, _, err := client.ProducerID(ctx); err != nil {
		client.Close()
		if errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
			return fmt.Errorf("cannot use transactional id %s; grant Write and Describe on the prefix %s-: %w", p.opts.TransactionalID, p.opts.Group, err)
		}
		return fmt.Errorf("claiming transactional id %s: %w", p.opts.TransactionalID, err)
	}
	p.client, p.implicit = client, implicit
	return nil
}

func (p *Producer) hasImplicitTransactions(ctx context.Context) (bool, error) {
	client, err := p.cluster.Client()
	if err != nil {
		return false, err
	}
	defer client.Close()
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "duebell", "1"
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return false, fmt.Errorf("cannot reach the broker: %w", err)
	}
	if v, _ := kversion.FromApiVersionsResponse(resp).LookupMaxKeyVersion(int16(kmsg.TxnOffsetCommit)); v < 5 {
		return false, nil
	}
	for _, f := range resp.FinalizedFeatures {
		if f.Name == "transaction.version" {
			return f.MaxVersionLevel >= 2, nil
		}
	}
	return false, nil
}

// Close drops the client. An open transaction is left to the next Open, or to
// the broker's timeout.
func (p *Producer) Close() {
	if p.client != nil {
		p.client.Close()
		p.client = nil
	}
}

// Commit writes the records, passes the fence and commits. After an error the
// transaction may or may not have committed, and only the log can say which.
// The client can stay broken after one, so it is closed; Open makes another.
func (p *Producer) Commit(ctx context.Context, t Transaction) error {
	if err := p.Open(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, p.opts.Timeout)
	defer cancel()
	err := p.client.BeginTransaction()
	if err == nil {
		p.identity, err = p.currentIdentity(ctx)
	}
	if err == nil {
		err = p.write(ctx, t.Records)
	}
	written := time.Now()
	if err == nil {
		err = p.fence(ctx, t)
	}
	if err == nil {
		err = p.checkIdentity(ctx)
	}
	if err == nil {
		err = p.client.EndTransaction(ctx, kgo.TryCommit)
	}
	if err != nil {
		p.Close()
	} else if p.implicit {
		p.rest.after(len(t.Records), time.Since(written), time.Now())
	}
	return err
}

// write returns once every record has an answer. The client runs promises one
// at a time, so they need no lock.
func (p *Producer) write(ctx context.Context, records []*kgo.Record) error {
	var (
		answered sync.WaitGroup
		refusal  *WriteError
	)
	promise := func(r *kgo.Record, err error) {
		if err != nil && refusal == nil {
			refusal = &WriteError{Topic: r.Topic, Err: err}
		}
		answered.Done()
	}
	answered.Add(len(records))
	now := time.Now()
	for _, r := range records {
		r.Timestamp = now
		p.client.Produce(context.Background(), r, promise)
	}
	late := p.client.Flush(ctx)
	if late != nil {
		p.Close() // fails the records that are stuck, which names their topic
	}
	answered.Wait()
	if refusal == nil {
		return late
	}
	if errors.Is(refusal.Err, kgo.ErrClientClosed) {
		refusal.Err = fmt.Errorf("not acknowledged within %s", p.opts.Timeout)
	}
	return refusal
}
