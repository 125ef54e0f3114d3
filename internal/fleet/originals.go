package fleet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/stream"
)

// original is a rejected record as its outcome has it: whole, or as a digest.
type original struct {
	pair
	Headers []pair
	SHA256  string
}

func (o original) message() (m contract.Message) {
	m.Key, m.Value = o.bytes()
	for _, h := range o.Headers {
		key, value := h.bytes()
		m.Headers = append(m.Headers, contract.Header{Key: string(key), Value: value})
	}
	return m
}

// pair is a key and a value, each as text or as base64.
type pair struct {
	Key, Value  *string
	KeyBase64   []byte `json:"key_base64"`
	ValueBase64 []byte `json:"value_base64"`
}

func (p pair) bytes() (key, value []byte) {
	key, value = p.KeyBase64, p.ValueBase64
	if p.Key != nil {
		key = []byte(*p.Key)
	}
	if p.Value != nil {
		value = []byte(*p.Value)
	}
	return key, value
}

// nearby is how many offsets are quicker to read through than to fetch apart.
const nearby = 1000

// eachOriginal visits every rejection with its record. One that was kept as a digest is read
// from the input, and is nil if that no longer has it.
func (t errorTopic) eachOriginal(ctx context.Context, visit func(*rejection, *contract.Message) error) error {
	ranges, err := t.whole(ctx)
	if err != nil {
		return err
	}
	var digests []*rejection
	err = t.scan(ctx, ranges, func(r *rejection) error {
		switch {
		case r.Reason != contract.ReasonContractViolation && r.Reason != contract.ReasonTooLarge:
			return nil
		case r.Original.SHA256 != "":
			digests = append(digests, r)
			return nil
		}
		return visit(r, new(r.Original.message()))
	})
	if err != nil || len(digests) == 0 {
		return err
	}
	input, err := stream.FindLog(ctx, t.local.Client(), t.Config().Topics.Input)
	slices.SortFunc(digests, func(a, b *rejection) int {
		return cmp.Or(cmp.Compare(a.Source.Partition, b.Source.Partition), cmp.Compare(a.Source.Offset, b.Source.Offset))
	})
	for len(digests) > 0 && err == nil {
		n := 1
		for n < len(digests) && digests[n].Source.Partition == digests[0].Source.Partition && digests[n].Source.Offset-digests[n-1].Source.Offset < nearby {
			n++
		}
		err, digests = t.fromInput(ctx, input, digests[:n], visit), digests[n:]
	}
	return err
}

// fromInput takes digests of one partition, in order.
func (t errorTopic) fromInput(ctx context.Context, input stream.Log, digests []*rejection, visit func(*rejection, *contract.Message) error) error {
	first, bounds := digests[0].Source, input.Partitions[digests[0].Source.Partition]
	stretch := stream.Range{Topic: input.Topic, Partition: first.Partition, From: max(first.Offset, bounds.Start), To: min(digests[len(digests)-1].Source.Offset+1, bounds.End)}
	err := stream.Scan(ctx, t.local.Client(), stretch, func(records []*kgo.Record, _ int64) (err error) {
		for _, record := range records {
			for ; err == nil && len(digests) > 0 && digests[0].Source.Offset <= record.Offset; digests = digests[1:] {
				var m *contract.Message
				if r := digests[0]; r.Source.Offset == record.Offset && r.Original.SHA256 == fmt.Sprintf("%x", sha256.Sum256(record.Value)) {
					m = new(stream.MessageOf(record))
				}
				err = visit(digests[0], m)
			}
		}
		return err
	})
	for ; err == nil && len(digests) > 0; digests = digests[1:] {
		err = visit(digests[0], nil)
	}
	return err
}
