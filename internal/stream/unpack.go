package stream

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ErrPacked is a fetch's error for a partition whose first batch an Unpacker had
// no room for. Scan reads any batch.
var ErrPacked = errors.New("the batch decompresses to more than there is room for")

// Unpacker is a decompressor with a budget. A fetch's limits count compressed
// bytes, which can stand for a thousand times as many. When the budget is spent,
// the client keeps the batches that it has and asks for the rest again.
type Unpacker struct {
	budget int64
	spent  atomic.Int64
}

// NewUnpacker returns one that decompresses about so many bytes until Refill.
func NewUnpacker(budget int64) *Unpacker { return &Unpacker{budget: budget} }

// Refill gives the whole budget back.
func (u *Unpacker) Refill() { u.spent.Store(0) }

// Decompress implements kgo.Decompressor.
func (u *Unpacker) Decompress(src []byte, codec kgo.CompressionCodecType) (out []byte, err error) {
	room := u.budget - u.spent.Load()
	if room <= 0 {
		return nil, ErrPacked
	}
	if codec == kgo.CodecSnappy {
		out, err = wholeBatches.Decompress(src, codec) // as unpack would, without a copy
	} else {
		err = unpack(src, codec, func(r io.Reader) (err error) {
			out, err = io.ReadAll(io.LimitReader(r, room+1))
			return err
		})
	}
	u.spent.Add(int64(len(out)))
	if err == nil && int64(len(out)) > room {
		return nil, ErrPacked
	}
	return out, err
}

var (
	wholeBatches = kgo.DefaultDecompressor()

	zstdReaders = sync.Pool{New: func() any {
		r, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true)) // the options are valid
		return r
	}}
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	lz4Readers  = sync.Pool{New: func() any { return lz4.NewReader(nil) }}
)

// unpack passes read a batch's records as a stream.
func unpack(src []byte, codec kgo.CompressionCodecType, read func(io.Reader) error) error {
	packed := bytes.NewReader(src)
	switch codec {
	case kgo.CodecZstd:
		r := zstdReaders.Get().(*zstd.Decoder)
		defer zstdReaders.Put(r)
		if err := r.Reset(packed); err != nil {
			return err
		}
		return read(r)
	case kgo.CodecGzip:
		r := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(r)
		if err := r.Reset(packed); err != nil {
			return err
		}
		return read(r)
	case kgo.CodecLz4:
		r := lz4Readers.Get().(*lz4.Reader)
		defer lz4Readers.Put(r)
		r.Reset(packed)
		return read(r)
	}
	// Snappy has no stream, and packs little more than twenty to one.
	whole, err := wholeBatches.Decompress(src, codec)
	if err != nil {
		return err
	}
	return read(bytes.NewReader(whole))
}

const (
	// A batch starts with its offset and its length, which does not count those two.
	batchPrefixBytes = 8 + 4
	codecMask        = 0b111
)

// sliceBatch finds the batch that holds offset from, and passes yield its records from
// there on, as uncompressed batches of about scanBytes, until it returns false.
func sliceBatch(batches []byte, from int64, yield func(slice []byte) bool) error {
	var batch kmsg.RecordBatch
	for {
		if err := batch.ReadFrom(batches); err != nil {
			return fmt.Errorf("reading the batch at offset %d: %w", from, err)
		}
		if batch.FirstOffset+int64(batch.LastOffsetDelta) >= from {
			break
		}
		batches = batches[batchPrefixBytes+batch.Length:]
	}
	var (
		records bytes.Buffer
		count   int32
	)
	cut := func(lastDelta int32) []byte {
		slice := batch
		slice.Attributes, slice.LastOffsetDelta, slice.NumRecords, slice.Records = batch.Attributes&^codecMask, lastDelta, count, records.Bytes()
		out := slice.AppendTo(nil)
		binary.BigEndian.PutUint32(out[8:], uint32(len(out)-batchPrefixBytes))
		records.Reset()
		count = 0
		return out
	}
	return unpack(batch.Records, kgo.CompressionCodecType(batch.Attributes&codecMask), func(unpacked io.Reader) error {
		in := bufio.NewReader(unpacked)
		for range batch.NumRecords {
			size, delta, err := peekRecord(in)
			switch {
			case err != nil:
				return err
			case batch.FirstOffset+delta < from:
				_, err = in.Discard(size)
			case count > 0 && records.Len()+size > scanBytes && !yield(cut(int32(delta-1))):
				return nil
			default:
				_, err = io.CopyN(&records, in, int64(size))
				count++
			}
			if err != nil {
				return err
			}
		}
		yield(cut(batch.LastOffsetDelta))
		return nil
	})
}

// peekRecord returns the next record's size and its offset within the batch. A record
// starts with its length, a byte of attributes, its time and that offset.
func peekRecord(in *bufio.Reader) (size int, delta int64, err error) {
	start, _ := in.Peek(1 + 3*binary.MaxVarintLen64) // the last record can be shorter
	head := bytes.NewReader(start)
	length, noLength := binary.ReadVarint(head)
	size = len(start) - head.Len() + int(length)
	_, noAttributes := head.ReadByte()
	_, noTime := binary.ReadVarint(head)
	delta, noOffset := binary.ReadVarint(head)
	if errors.Join(noLength, noAttributes, noTime, noOffset) != nil || length < 0 {
		return 0, 0, errors.New("a record in the batch is malformed")
	}
	return size, delta, nil
}
