package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/charset"
	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/stream"
)

// recordFlags say which record to try.
type recordFlags struct {
	key, keyFile, at  string
	headers           []string
	latest, tombstone bool

	partition int32
	offset    int64
}

func (r *recordFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&r.key, "key", "", "the record's `KEY`")
	flags.StringVar(&r.keyFile, "key-file", "", "a `FILE` with the bytes of the record's key")
	flags.StringArrayVar(&r.headers, "header", nil, "a header of the record, as `NAME=VALUE`; may be repeated")
	flags.BoolVar(&r.tombstone, "tombstone", false, "try a record that has no value")
	flags.BoolVar(&r.latest, "latest", false, "try the input topic's newest record")
	flags.StringVar(&r.at, "at", "", "try the input topic's record at `PARTITION:OFFSET`")
}

func (r *recordFlags) fromTopic() bool { return r.latest || r.at != "" }

func (r *recordFlags) check(args []string) error {
	ways := len(args)
	for _, given := range []bool{r.latest, r.at != "", r.tombstone} {
		if given {
			ways++
		}
	}
	switch {
	case ways != 1:
		return usage("give one of RECORD_FILE, --latest, --at and --tombstone")
	case r.fromTopic() && (r.key+r.keyFile != "" || len(r.headers) > 0):
		return usage("a record from the topic has its own key and headers")
	case r.key != "" && r.keyFile != "":
		return usage("give --key or --key-file, not both")
	case r.at == "":
		return nil
	}
	if _, err := fmt.Sscanf(r.at+"\n", "%d:%d\n", &r.partition, &r.offset); err != nil || r.partition < 0 || r.offset < 0 {
		return usage("--at %.64q: write it as PARTITION:OFFSET, such as 3:812", r.at)
	}
	return nil
}

// record also says where one from the topic stands.
func (f *tryRun) record(ctx context.Context, cfg *config.Config, args []string) (m contract.Message, source string, err error) {
	if f.from.fromTopic() {
		r, err := f.from.fetch(ctx, cfg)
		if err != nil {
			return m, "", err
		}
		return stream.MessageOf(r), fmt.Sprintf("%s partition %d offset %d, written %s", r.Topic, r.Partition, r.Offset, stamp(r.Timestamp)), nil
	}
	if m.Headers, err = headersOf("--header", f.from.headers); err != nil {
		return m, "", exitError{exitUsage, err}
	}
	if f.from.key != "" {
		m.Key = []byte(f.from.key)
	} else if f.from.keyFile != "" {
		m.Key, err = f.read(f.from.keyFile)
	}
	if err == nil && len(args) > 0 {
		m.Value, err = f.read(args[0])
		// An editor saves text in its own way. A registry's frame starts with 0 or 1, which no text does.
		if len(m.Value) > 0 && m.Value[0] > 1 {
			m.Value = []byte(charset.String(m.Value))
		}
	}
	return m, "", err
}

const (
	fetchPatience = 30 * time.Second
	// lastOffsets is how far back a partition's last record is looked for, behind markers and aborted ones.
	lastOffsets = 1000
)

func (r *recordFlags) fetch(ctx context.Context, cfg *config.Config) (found *kgo.Record, _ error) {
	ctx, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	client, err := cfg.Cluster.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	input, err := stream.FindLog(ctx, client, cfg.Topics.Input)
	if err != nil {
		return nil, err
	}
	ends, err := stream.StableEnds(ctx, client, input.Topic)
	if err != nil {
		return nil, err
	}
	for partition, bounds := range input.Partitions {
		span := stream.Range{Topic: input.Topic, Partition: partition, From: max(bounds.Start, ends[partition]-lastOffsets), To: ends[partition]}
		if !r.latest {
			span.From, span.To = max(bounds.Start, r.offset), min(ends[partition], r.offset+1)
		}
		if !r.latest && partition != r.partition {
			continue
		}
		err := stream.Scan(ctx, client, span, func(records []*kgo.Record, _ int64) error {
			if n := len(records); n > 0 && (found == nil || found.Partition == partition || records[n-1].Timestamp.After(found.Timestamp)) {
				found = records[n-1]
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	switch bounds, exists := input.Partitions[r.partition]; {
	case found != nil:
		return found, nil
	case r.latest:
		return nil, exitError{exitNotFound, fmt.Errorf("%s is empty, or has no committed record near its end", input.Topic)}
	case !exists:
		return nil, exitError{exitNotFound, fmt.Errorf("%s has only partitions 0 to %d", input.Topic, len(input.Partitions)-1)}
	default:
		return nil, exitError{exitNotFound, fmt.Errorf("%s partition %d has no committed record at offset %d; it runs from %d to before %d",
			input.Topic, r.partition, r.offset, bounds.Start, bounds.End)}
	}
}
