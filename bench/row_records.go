package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// eventSchema has a field at its default, as most schemas do, which costs a second hash.
const eventSchema = `{"type": "record", "name": "Event", "fields": [{"name": "id", "type": "string"}, {"name": "type", "type": "string"},
	{"name": "payload", "type": {"type": "record", "name": "Invoice", "fields": [
		{"name": "account", "type": "string"}, {"name": "template", "type": "string"}, {"name": "amount", "type": "long"},
		{"name": "currency", "type": "string"}, {"name": "locale", "type": "string"}, {"name": "invoice", "type": "string"},
		{"name": "note", "type": ["null", "string"], "default": null}]}}]}`

// records drains the same events as JSON and as Avro, and then has a mapping skip them all.
func records(ctx context.Context, l *lab) error {
	registry := srfake.New()
	defer registry.Close()
	id, _, err := registry.RegisterSchema("events", sr.Schema{Schema: eventSchema})
	if err != nil {
		return err
	}
	size, schema := l.count(500_000), avro.MustParse(eventSchema)
	framed := l.batch(size)
	framed.encode = func(text []byte) ([]byte, error) {
		var event any
		frame, err := new(sr.ConfluentHeader).AppendEncode(nil, id, nil)
		if err = errors.Join(err, json.Unmarshal(text, &event)); err != nil {
			return nil, err
		}
		return schema.AppendEncode(frame, event)
	}
	forms := []struct {
		name, settings string
		input
	}{{"JSON", "", input{batch: l.batch(size)}}, {"Avro", fmt.Sprintf("schema_registry: {url: %q}\n", registry.URL()), input{batch: framed}}}
	for i := range forms {
		if forms[i].input, err = l.input(ctx, forms[i].batch); err != nil {
			return err
		}
	}
	r := l.row("Backlog of %s, as JSON and as Avro", number(float64(size)))
	for range l.runs {
		for _, form := range forms {
			d, err := l.drainOnce(ctx, duebellWith(form.settings), form.input, behaviour{})
			if err != nil {
				return err
			}
			skipped, err := l.skipOnce(ctx, form.settings, form.input)
			if err != nil {
				return err
			}
			r.add(form.name, d.rate())
			r.add(form.name+" skipped", skipped)
		}
	}
	compare := func(what, these, those string, least float64) {
		r.atLeast(what, r.median(these)/r.median(those), least, versus(r.median(these), r.median(those), "a second"))
	}
	compare("Rate of Avro against JSON", "Avro", "JSON", 0.8)
	compare("JSON records skipped, against delivered", "JSON skipped", "JSON", 5)
	compare("Avro records skipped, against delivered", "Avro skipped", "Avro", 5)
	return l.book.put("records", r)
}

// skipOnce returns how many records a second are skipped, by a rule that reads each one's value.
func (l *lab) skipOnce(ctx context.Context, settings string, in input) (rate float64, err error) {
	d := &deployment{lab: l, name: l.fresh(), topic: in.topic, settings: settings + `mapping: {when: value.type == "shipped", id: value.id}` + "\n"}
	err = d.with(func(s *system) error {
		began, err := s.awaitStart(ctx)
		if err != nil {
			return err
		}
		err = s.require(ctx, "every record to be skipped", began.Add(stall), func() bool {
			skipped, err := d.metric("duebell_records_skipped_total", "")
			return err == nil && int(skipped) == in.size
		})
		rate = float64(in.size) / time.Since(began).Seconds()
		return err
	})
	return rate, errors.Join(err, l.dropTopics(ctx, d.name, in.topic+"_"), os.RemoveAll(filepath.Join(l.dir, d.name)))
}
