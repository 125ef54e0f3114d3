package topics

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

// PinKey is the key of the pin in the changelog's first partition.
const PinKey = "m"

const pinVersion = 1

// Pin is what the first start fixed for ever. No later start writes it, so it
// stays at the front of the changelog.
type Pin struct {
	Version int    `json:"version"`
	Input   string `json:"input"`
	Shards  int32  `json:"shards"`
	// Start is start_from as offsets. A partition not listed starts at its start.
	Start map[int32]int64 `json:"start,omitempty"`

	// The rest is absent from pins of the first format level's builds, which ignore it.

	// InboxStart is start_from in an inbox that has outlived an earlier ledger.
	InboxStart map[int32]int64 `json:"inbox_start,omitempty"`
	// Created tells this ledger from others under its name, even without topic ids.
	Created time.Time `json:"created,omitzero"`
	// Level is the format level that it began at.
	Level wire.Level `json:"level,omitempty"`
	// Succeeds says that an operator put it in the place of a ledger that was lost.
	Succeeds bool `json:"succeeds,omitempty"`
	// Restored, for a ledger that was loaded from a copy, is how many records that
	// put in each partition.
	Restored map[int32]int64 `json:"restored,omitempty"`

	// Offset is where it stands in the changelog.
	Offset int64 `json:"-"`
}

// Encode returns the pin's stored form.
func (p Pin) Encode() []byte {
	p.Version = pinVersion
	value, _ := json.Marshal(p) // numbers, text and a time of today always encode
	return value
}

// ensurePin reads the pin, writing it first if there is none. When several programs
// start at once, all of them take the first one in the log. Compaction keeps the last,
// so each that has lost the race writes the winner's again, after its own.
func (e *ensurer) ensurePin(ctx context.Context) (Pin, error) {
	plan := e.plan
	if plan.Restoring {
		return Pin{Shards: plan.Partitions}, nil
	}
	var own []byte
	for written := false; ; {
		found, stored, err := readPin(ctx, e.client, plan.Names)
		switch {
		case err == nil && own != nil && !bytes.Equal(own, stored):
			return found, e.writePin(ctx, stored)
		case err == nil:
			return found, nil
		case errors.Is(err, ErrNoPin) && plan.needsOldLedger():
			return Pin{}, Lost("topic %s is empty, but %s", plan.Changelog(), plan.Earlier)
		case (errors.Is(err, ErrNoPin) || errors.Is(err, ErrLost) && plan.AcceptLoss) && !written:
			own, err = e.proposePin(ctx)
			if err == nil {
				written = true
				continue
			}
			if denied(err) {
				return Pin{}, fmt.Errorf("cannot write the first record of topic %s; start a processor first, with Write on it: %w", plan.Changelog(), err)
			}
		case errors.Is(err, kerr.TopicAuthorizationFailed):
			return Pin{}, fmt.Errorf("cannot read topic %s; grant Read on it: %w", plan.Changelog(), err)
		}
		passing := kerr.IsRetriable(err) || errors.Is(err, ErrNoPin) || written && errors.Is(err, ErrLost)
		if !passing || !stream.Sleep(ctx, 50*time.Millisecond) {
			return Pin{}, err
		}
	}
}

var (
	// ErrNoPin means that no processor has started on this changelog yet.
	ErrNoPin = errors.New("no processor has started on this changelog yet")
	errFound = errors.New("found")
)

// ReadPin returns the first pin in the changelog.
func ReadPin(ctx context.Context, client *kgo.Client, names Names) (Pin, error) {
	p, _, err := readPin(ctx, client, names)
	return p, err
}

func readPin(ctx context.Context, client *kgo.Client, names Names) (p Pin, stored []byte, err error) {
	bounds, err := stream.LogBounds(ctx, client, names.Changelog())
	if err != nil {
		return Pin{}, nil, err
	}
	var first *kgo.Record
	whole := stream.Range{Topic: names.Changelog(), From: bounds[0].Start, To: bounds[0].End, Uncommitted: true}
	err = stream.Scan(ctx, client, whole, func(records []*kgo.Record, _ int64) error {
		for _, r := range records {
			if string(r.Key) == PinKey {
				first = r
				return errFound
			}
		}
		return nil
	})
	switch {
	case errors.Is(err, errFound):
		p, err = decodePin(first.Value, names)
		p.Offset = first.Offset
		return p, first.Value, err
	case err != nil:
		return Pin{}, nil, err
	case bounds[0].End > 0:
		return Pin{}, nil, Lost("topic %s has been written to but lacks a ledger's first record, so it has lost records or is not Duebell's", names.Changelog())
	}
	return Pin{}, nil, ErrNoPin
}

// Unused reports whether a changelog is seen to have nothing but pins, so that no processor has served it.
func Unused(ctx context.Context, client *kgo.Client, log stream.Log) bool {
	for number, bounds := range log.Partitions {
		if number != 0 && bounds.End > 0 {
			return false
		}
	}
	whole := stream.Range{Topic: log.Topic, From: log.Partitions[0].Start, To: log.Partitions[0].End, Uncommitted: true}
	return stream.Scan(ctx, client, whole, func(records []*kgo.Record, _ int64) error {
		if slices.ContainsFunc(records, func(r *kgo.Record) bool { return string(r.Key) != PinKey }) {
			return errFound
		}
		return nil
	}) == nil
}

// decodePin reads a pin, and checks that it is this deployment's.
func decodePin(value []byte, names Names) (Pin, error) {
	var p Pin
	err := json.Unmarshal(value, &p)
	switch {
	case p.Version > pinVersion:
		return Pin{}, fmt.Errorf("%s has format %d, newer than this build's %d; upgrade it", names.Changelog(), p.Version, pinVersion)
	case err != nil || p.Shards < 1:
		return Pin{}, fmt.Errorf("%s is not a Duebell changelog; choose another name", names.Changelog())
	case p.Input != names.Input:
		return Pin{}, fmt.Errorf("%s is the ledger of topic %s, not of %s; choose another name", names.Changelog(), p.Input, names.Input)
	}
	return p, nil
}

// proposePin writes a pin from this program's settings, and returns it as stored.
func (e *ensurer) proposePin(ctx context.Context) ([]byte, error) {
	plan := e.plan
	start, err := e.startOffsets(ctx, plan.Input)
	if err != nil {
		return nil, err
	}
	// The inbox is usually yet to be made. If it cannot be seen, Ensure says so next.
	inboxStart, err := e.startOffsets(ctx, plan.Inbox())
	if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) && !denied(err) {
		return nil, err
	}
	value := Pin{
		Input: plan.Input, Shards: e.Topics[plan.Input].Partitions, Start: start, InboxStart: inboxStart,
		Created: time.Now().UTC(), Level: plan.Level, Succeeds: plan.AcceptLoss && plan.Earlier != "",
	}.Encode()
	return value, e.writePin(ctx, value)
}

func (e *ensurer) writePin(ctx context.Context, value []byte) error {
	writer, err := kgo.NewClient(append(e.client.Opts(), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	if err != nil {
		return err
	}
	defer writer.Close()
	record := &kgo.Record{Topic: e.plan.Changelog(), Key: []byte(PinKey), Value: value}
	if err := writer.ProduceSync(ctx, record).FirstErr(); err != nil {
		return fmt.Errorf("writing to %s: %w", e.plan.Changelog(), err)
	}
	return nil
}

func (e *ensurer) startOffsets(ctx context.Context, topic string) (_ map[int32]int64, err error) {
	var listed kadm.ListedOffsets
	switch {
	case e.plan.StartLatest:
		listed, err = e.admin.ListEndOffsets(ctx, topic)
	case !e.plan.StartAt.IsZero():
		listed, err = e.admin.ListOffsetsAfterMilli(ctx, e.plan.StartAt.UnixMilli(), topic)
	}
	if err := cmp.Or(err, listed.Error()); err != nil {
		return nil, fmt.Errorf("finding start_from in %s: %w", topic, err)
	}
	start := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) { start[o.Partition] = o.Offset })
	return start, nil
}
