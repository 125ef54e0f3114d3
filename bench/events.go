package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A batch is a numbered set of reminders. An id is "hash-batch-index": the hash
// scatters it through a store's key space, and the rest lets the receiver count
// without a map.
type batch struct {
	number, size int
	// fields, if set, returns more JSON members for an event, each ending in a comma.
	fields func(index int) string
	// key, if set, replaces the key that each event has to itself.
	key func(index int) string
	// noise is how many random bytes each payload carries, which no codec can shrink.
	noise int
	// encode, if set, turns an event's JSON into the value to produce.
	encode func(json []byte) ([]byte, error)
}

func (l *lab) batch(size int) batch {
	l.serial++
	return batch{number: l.serial, size: size}
}

// mix is the SplitMix64 finaliser.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// event returns a key, and a value of about 200 bytes plus the noise.
func (b batch) event(index int) (key, value []byte) {
	hash := mix(uint64(b.number)<<32 | uint64(index))
	key = fmt.Appendf(nil, "a_%010x", mix(hash)>>24)
	if b.key != nil {
		key = []byte(b.key(index))
	}
	fields, noise := "", ""
	if b.noise > 0 {
		random := make([]byte, b.noise)
		rand.Read(random)
		noise = `,"noise":"` + base64.StdEncoding.EncodeToString(random) + `"`
	}
	if b.fields != nil {
		fields = b.fields(index)
	}
	return key, fmt.Appendf(make([]byte, 0, 256),
		`{"id":"%016x-%d-%d","type":"payment_overdue",%s"payload":{"account":"%s",`+
			`"template":"overdue_v3","amount":%d,"currency":"EUR","locale":"en-GB","invoice":"in_%016x"%s}}`,
		hash, b.number, index, fields, key, hash%100_000, mix(hash+1), noise)
}

func nearDeadline() string {
	return `"business_deadline":"` + time.Now().Add(10*time.Minute).UTC().Format(time.RFC3339) + `",`
}

func notBefore(t time.Time) string {
	return `"not_before":"` + t.UTC().Format(time.RFC3339Nano) + `",`
}

// numbered addresses an event to one of the destinations that lab.numbered configures.
func numbered(n int) string { return fmt.Sprintf(`"destination":"d%d",`, n) }

// produce writes a batch as fast as the broker takes it.
func (l *lab) produce(ctx context.Context, topic string, b batch) error {
	return l.producePaced(ctx, topic, b, func(int) {})
}

// producePaced calls before ahead of each record.
func (l *lab) producePaced(ctx context.Context, topic string, b batch, before func(index int)) error {
	var failure atomic.Pointer[error]
	failed := func(err error) { failure.Store(&err) }
	check := func(_ *kgo.Record, err error) {
		if err != nil {
			failed(err)
		}
	}
	for i := 0; i < b.size && ctx.Err() == nil; i++ {
		key, value := b.event(i)
		if b.encode != nil {
			var err error
			if value, err = b.encode(value); err != nil {
				return err
			}
		}
		before(i)
		l.client.Produce(ctx, &kgo.Record{Topic: topic, Key: key, Value: value}, check)
	}
	if err := l.client.Flush(ctx); err != nil {
		return err
	}
	if err := failure.Load(); err != nil {
		return fmt.Errorf("produce to %s: %w", topic, *err)
	}
	return ctx.Err()
}

// An input is a topic that holds one batch. Runs share it.
type input struct {
	topic string
	batch
}

func (l *lab) input(ctx context.Context, b batch) (input, error) {
	in := input{l.fresh(), b}
	if err := l.createTopic(ctx, in.topic); err != nil {
		return in, err
	}
	return in, l.produce(ctx, in.topic, b)
}
