package fleet

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

// writeTimeout bounds a write to the broker that a person or a producer waits for.
const writeTimeout = 15 * time.Second

// Submit checks an event and writes it to the input topic. id, if not empty, is
// the id of an event that has none. A *contract.Refusal means that nothing was written.
func (f *Fleet) Submit(ctx context.Context, value []byte, id string, headers []contract.Header) (query.Accepted, error) {
	cfg, now := f.Config(), contract.At(time.Now())
	m := contract.Message{Value: value, Headers: append(headers, contract.Header{Key: contract.HeaderFormat, Value: []byte(contract.FormatEvent)})}
	var (
		warning string
		unsure  error
	)
	keyOf := func(id string) (string, error) {
		found, _ := f.Show(ctx, id, false) // the id has been checked
		key, err := found.Key()
		if !found.Complete() {
			unsure = fmt.Errorf("key: missing, and %w; send it again, or give the key", err)
		} else if key == "" {
			warning = query.UnknownToReschedule
		}
		return key, err
	}
	current := f.local.SyncManaged(ctx)
	event, refusal := cfg.Parser.ParseToSend(m, now, keyOf)
	if id != "" && event.ID == "" && (refusal == nil || refusal.ID == "") {
		m.Value = withID(value, id)
		event, refusal = cfg.Parser.ParseToSend(m, now, keyOf)
	}
	if event.Key != "" {
		m.Key = []byte(event.Key)
	}
	if refusal != nil && refusal.UnknownDestination && !current {
		unsure = fmt.Errorf("it is not known whether that destination exists, since %s does not answer in time; send it again", cfg.Topics.Destinations())
	}
	refusal = cmp.Or(refusal, (&delivery.Arrival{Event: event}).FitTo(f.local.Level()))
	switch {
	case unsure != nil:
		return query.Accepted{}, unsure
	case refusal != nil:
		return query.Accepted{}, refusal
	case id != "" && event.ID != id:
		return query.Accepted{}, &contract.Refusal{Reason: contract.ReasonContractViolation, Detail: "id: the body and the Idempotency-Key header differ; give one, or the same in both"}
	case cfg.Parser.Skips(m):
		return query.Accepted{}, &contract.Refusal{Reason: contract.ReasonContractViolation, Detail: "key: it must be a path under this deployment's uns.contract, or the event would be skipped"}
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	record := stream.RecordOf(cfg.Topics.Input, stream.ByKey(0), m)
	if err := stream.Write(ctx, f.writer, record); err != nil {
		return query.Accepted{}, fmt.Errorf("the broker did not confirm the write to %s; sending it again is safe: %w", record.Topic, err)
	}
	return query.Accepted{ID: event.ID, Warning: warning, Source: contract.Source{Topic: record.Topic, Partition: record.Partition, Offset: record.Offset}}, nil
}

// withID adds an id to a JSON object and leaves its other bytes as they are.
// Anything else comes back unchanged, for the parser to refuse.
func withID(value []byte, id string) []byte {
	const space = " \t\r\n"
	rest, isObject := bytes.CutPrefix(bytes.TrimLeft(bytes.TrimPrefix(value, []byte("\uFEFF")), space), []byte("{"))
	out, err := jsontext.AppendQuote([]byte(`{"id":`), id)
	if !isObject || err != nil {
		return value
	}
	if !bytes.HasPrefix(bytes.TrimLeft(rest, space), []byte("}")) {
		out = append(out, ',')
	}
	return append(out, rest...)
}
