package intake

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/registry"
	"github.com/duebell/duebell/internal/transcode"
)

// Read returns what a record of the input is. It waits for a schema until ctx ends, and says
// if the record must be read again later. written is the record's time, or zero.
func Read(ctx context.Context, cfg *config.Config, m contract.Message, written time.Time, now contract.Instant) (contract.Reading, *registry.Later) {
	decoder, later := decoderFor(ctx, cfg, m, written)
	reading := cfg.Parser.Read(m, decoder, now)
	if reading.Refusal != nil && later() != nil {
		return contract.Reading{}, later()
	}
	return reading, nil
}

// JSON returns one part of a record as a mapping sees it, or nil if that names no schema or cannot be read.
func JSON(ctx context.Context, cfg *config.Config, m contract.Message, part contract.Part, maxBytes int) []byte {
	decoder, _ := decoderFor(ctx, cfg, m, time.Time{})
	if decoder == nil || part == contract.ValuePart && m.Value == nil {
		return nil
	}
	decoded, _ := decoder.Decode(m, part, maxBytes, false)
	return decoded.JSON
}

// decoderFor also returns a way to ask which schema the decoder has lacked.
func decoderFor(ctx context.Context, cfg *config.Config, m contract.Message, written time.Time) (contract.Decoder, func() *registry.Later) {
	if cfg.Registry == nil || m.Header(contract.HeaderFormat) == contract.FormatEvent {
		return nil, func() *registry.Later { return nil }
	}
	d := &decoder{ctx: ctx, registry: cfg.Registry, written: written}
	return d, func() *registry.Later { return d.later }
}

// decoder reads one record in a Schema Registry's framing.
type decoder struct {
	ctx      context.Context
	registry *registry.Registry
	written  time.Time
	later    *registry.Later
}

// schemaHeaders hold the frame where it does not stand before the data.
var schemaHeaders = map[contract.Part]string{contract.KeyPart: "__key_schema_id", contract.ValuePart: "__value_schema_id"}

var frames sr.ConfluentHeader

func (d *decoder) Decode(m contract.Message, part contract.Part, maxBytes int, omitDefaults bool) (contract.Decoded, *contract.Refusal) {
	data := m.Value
	if part == contract.KeyPart {
		data = m.Key
	}
	frame, inHeader := data, false
	if header := m.Header(schemaHeaders[part]); header != "" {
		frame, inHeader = []byte(header), true
	}
	id, guid, rest, err := frames.DecodeIDOrGUID(frame)
	// An id is a positive int32. A small number, as a key of 8 bytes, starts like the id 0.
	named := err == nil && (0 < id && id <= math.MaxInt32 || guid != "")
	switch {
	case inHeader && !named:
		return contract.Decoded{}, refuse(part, fmt.Errorf("the header %s names no schema", schemaHeaders[part]))
	case !named && err == nil && part == contract.ValuePart:
		return contract.Decoded{}, refuse(part, fmt.Errorf("it starts like a registry's frame, but %d is no schema's id", id))
	case !inHeader && (!named || part == contract.KeyPart && !d.registry.Keys):
		return contract.Decoded{}, nil
	}
	ref := registry.Ref{ID: id, GUID: guid}
	schema, err := d.registry.Schema(d.ctx, ref, d.written)
	if later, is := errors.AsType[*registry.Later](err); is {
		d.later = later
	}
	o := transcode.Options{MaxBytes: maxBytes, MaxDepth: contract.MaxNesting, OmitDefaults: omitDefaults}
	if err == nil && schema.Format == registry.Protobuf {
		if o.Indexes, rest, err = frames.DecodeIndex(rest, contract.MaxNesting); err != nil {
			err = fmt.Errorf("it has no message indexes after the id of %v, which is Protobuf", ref)
		}
	}
	if err != nil {
		return contract.Decoded{}, refuse(part, err)
	}
	if !inHeader {
		data = rest
	}
	if schema.Transcoder == nil {
		return contract.Decoded{JSON: data}, nil
	}
	result, err := schema.Transcoder.Transcode(data, o)
	if err != nil {
		return contract.Decoded{}, refuse(part, fmt.Errorf("not readable as %s with %v: %w", schema.Format, ref, err))
	}
	return contract.Decoded{JSON: result.JSON, Schema: result.Name, HasDefaults: result.HasDefaults}, nil
}

func refuse(part contract.Part, cause error) *contract.Refusal {
	reason := contract.ReasonContractViolation
	if errors.Is(cause, transcode.ErrTooLarge) {
		reason = contract.ReasonTooLarge
	}
	if part == contract.KeyPart {
		return contract.Refuse(reason, "record key: %v; if keys are bytes without a schema, set schema_registry.keys: false", cause)
	}
	return contract.Refuse(reason, "value: %v", cause)
}
