package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/stream"
)

const (
	// sendTimeout outlasts a leader election.
	sendTimeout = 30 * time.Second
	// sendBuffer bounds the events that wait for the broker.
	sendBuffer = 32 << 20
	// sendBatchBytes fits a broker's default message limit.
	sendBatchBytes = 1_000_000
	// maxProblems bounds the report. Every bad row is also printed as it is met.
	maxProblems = 1000
	// maxUnsentLines keeps an outage from printing a whole buffer of lines.
	maxUnsentLines = 10
)

// sendReport is what `send --json` prints.
type sendReport struct {
	Topic  string `json:"topic"`
	Sent   int    `json:"sent"`
	Bad    int    `json:"bad"`
	Unsent int    `json:"unsent"`
	// Complete says that the input was read to its end.
	Complete bool      `json:"complete"`
	Problems []problem `json:"problems"`
}

type problem struct {
	// Line is zero for an event from flags.
	Line  int    `json:"line,omitempty"`
	Error string `json:"error"`
}

// account records what became of each row, in a send and in a dry run.
type account struct {
	notes  *screen
	mu     sync.Mutex
	report sendReport
}

// publisher writes the good rows to the input topic.
type publisher struct {
	*account
	client  *kgo.Client
	pending sync.WaitGroup
}

// newPublisher connects. The caller must call publishAll.
func newPublisher(ctx context.Context, cfg *config.Config, to *account) (*publisher, error) {
	batchBytes := max(sendBatchBytes, cfg.MaxEventBytes+4*contract.MaxHeaderBytes)
	client, err := cfg.Cluster.Connect(ctx,
		// With no hasher given, keys are placed as the Java client places them.
		kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)),
		kgo.ProducerBatchMaxBytes(int32(batchBytes)),
		kgo.MaxBufferedBytes(max(sendBuffer, 2*batchBytes)),
		kgo.RecordDeliveryTimeout(sendTimeout),
		kgo.AllowIdempotentProduceCancellation(),
	)
	if err != nil {
		return nil, err
	}
	topic := cfg.Topics.Input
	if err := findTopic(ctx, client, topic); err != nil {
		client.Close()
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, fmt.Errorf("topic %s does not exist; start a processor, which creates it, or correct topic in %s", topic, cfg.Path)
		}
		return nil, fmt.Errorf("cannot write to %s: %w", topic, err)
	}
	return &publisher{account: to, client: client}, nil
}

// publishAll returns why it stopped before the last row, or nil. It stops once
// the broker has failed a row, since each further one could wait out sendTimeout.
// Either way it waits for the broker's answer to every row, and disconnects.
func (p *publisher) publishAll(ctx context.Context, rows iter.Seq2[checkedRow, error]) error {
	defer p.client.Close()
	defer p.pending.Wait()
	for row, err := range rows {
		if err != nil {
			return err
		}
		p.mu.Lock()
		failing := p.report.Unsent > 0
		p.mu.Unlock()
		if failing {
			return fmt.Errorf("stopped before line %d; once the broker takes writes, send the file again: repeats are ignored", row.Line)
		}
		p.publish(ctx, row)
	}
	return nil
}

func (p *publisher) publish(ctx context.Context, row checkedRow) {
	if row.Err != nil {
		p.noteBad(row.Line, row.Err)
		return
	}
	p.pending.Add(1)
	p.client.Produce(ctx, stream.RecordOf(p.report.Topic, 0, row.message), func(_ *kgo.Record, err error) {
		defer p.pending.Done()
		p.noteAnswer(row.Line, err)
	})
}

func (a *account) noteBad(line int, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report.Bad++
	a.noteProblem(problem{line, err.Error()}, true)
}

func (a *account) noteAnswer(line int, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		a.report.Sent++
		return
	}
	a.report.Unsent++
	a.noteProblem(problem{line, "not confirmed by the broker: " + err.Error()}, a.report.Unsent <= maxUnsentLines)
}

func (a *account) noteProblem(pr problem, show bool) {
	if len(a.report.Problems) < maxProblems {
		a.report.Problems = append(a.report.Problems, pr)
	}
	switch {
	case !show:
	case pr.Line == 0:
		a.notes.line("duebell: %s", pr.Error)
	default:
		a.notes.line("line %d: %s", pr.Line, pr.Error)
	}
}
