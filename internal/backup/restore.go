package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/internal/wire"
)

// Run makes the topics that are missing and loads the copy. It returns the warnings
// of their creation. The pin goes first and says how many records will follow, so no
// processor starts on a restore that was interrupted. The positions go last.
func (p *Plan) Run(ctx context.Context) (warnings []string, _ error) {
	plan := p.cfg.TopicPlan()
	plan.Restoring, plan.Partitions = true, p.copy.Pin.Shards
	layout, err := topics.Ensure(ctx, p.client, plan)
	if err != nil {
		return nil, err
	}
	p.layout = layout
	if err := p.survey(ctx); err != nil {
		return layout.Warnings, err
	}
	if have := layout.Topics[plan.Changelog()].Partitions; int(have) < len(p.input.Partitions) {
		return layout.Warnings, fmt.Errorf("%s has %d partitions; give it %d, as many as %s", plan.Changelog(), have, len(p.input.Partitions), plan.Input)
	}
	writer, err := stream.NewWriter(p.cfg.Cluster, layout.MaxBytes)
	if err != nil {
		return layout.Warnings, err
	}
	defer writer.Close()
	r := &restore{Plan: p, out: batcher{ctx: ctx, writer: writer}}
	if err := r.write(ctx); err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		return layout.Warnings, fmt.Errorf("%w\nthe restore is not whole, and no processor starts on it; delete %s and run this again", err, plan.Changelog())
	}
	return layout.Warnings, nil
}

type restore struct {
	*Plan
	out batcher
}

func (r *restore) write(ctx context.Context) error {
	if err := r.writePin(); err != nil {
		return err
	}
	for number := range r.input.Partitions {
		if err := r.writeRows(number); err != nil {
			return err
		}
	}
	inboxFrom, err := r.find(ctx, r.cfg.Topics.Inbox())
	if err != nil {
		return err
	}
	for number := range r.copy.Pin.Shards {
		if err := r.carryInbox(ctx, inboxFrom, number); err != nil {
			return err
		}
	}
	if err := r.out.flush(); err != nil {
		return err
	}
	inboxTo, err := r.find(ctx, r.cfg.Topics.Inbox())
	if err != nil {
		return err
	}
	if err := r.resetGroup(ctx); err != nil {
		return err
	}
	for number := range r.input.Partitions {
		for _, note := range r.closingNotes(number, inboxFrom, inboxTo) {
			if err := r.put(number, note.Key, note.Value); err != nil {
				return err
			}
		}
	}
	return r.out.flush()
}

func (r *restore) put(number int32, key, value []byte) error {
	return r.out.add(&kgo.Record{Topic: r.cfg.Topics.Changelog(), Partition: number, Key: key, Value: value})
}

// writePin writes the format level too, and first, since that is what keeps an older
// build from starting on a restore that is not whole.
func (r *restore) writePin() error {
	pin := topics.Pin{
		Input: r.copy.Pin.Input, Shards: r.copy.Pin.Shards, Created: r.now, Level: wire.NewestLevel, Succeeds: true, Restored: map[int32]int64{0: 1},
	}
	levelKey, level := statestore.Key(statestore.KindLevel, statestore.LevelName), statestore.EncodeLevel(pin.Level)
	var err error
	for number := range r.input.Partitions {
		pin.Restored[number] += 1 + r.rowCounts[number] + int64(len(r.closingNotes(number, stream.Log{}, stream.Log{})))
		if number != 0 {
			err = errors.Join(err, r.put(number, levelKey, level))
		}
	}
	if err := errors.Join(err, r.out.flush()); err != nil {
		return err
	}
	record := &kgo.Record{Topic: r.cfg.Topics.Changelog(), Key: []byte(topics.PinKey), Value: pin.Encode()}
	if err := errors.Join(r.out.add(record), r.put(0, levelKey, level), r.out.flush()); err != nil {
		return err
	}
	if record.Offset != 0 {
		return errors.New("a processor or a router began another ledger meanwhile; stop them all")
	}
	return nil
}

func (r *restore) writeRows(number int32) error {
	s := r.copy.Shards[number]
	if s == nil {
		return nil
	}
	put := func(key, value []byte) error { return r.put(number, key, value) }
	return r.eachRow(s, put, func(reminder *delivery.Record, review delivery.Effects, body []byte) error {
		if r.choice.Resend || !review.Changed || r.cfg.DryRun {
			return nil
		}
		var (
			stored delivery.Body
			err    error
		)
		if reminder.Carried != nil {
			stored = *reminder.Carried
		} else {
			stored, err = delivery.DecodeBody(body)
		}
		topic := r.cfg.Topics.Error()
		for _, o := range review.Outcomes {
			o.Original, o.Withheld, o.Deployment = &stored.Original, !r.cfg.KeepOriginal, r.cfg.Topics.Name
			err = errors.Join(err, r.out.add(stream.RecordOf(topic, stream.ByKey(number), o.Message(int(r.layout.MaxBytes(topic))))))
		}
		return err
	})
}

// eachRow passes put the rows that a shard is restored with, but for its closingNotes.
// It shows each reminder as it was to seen, with the effects of putting it in review
// if it is in doubt.
func (p *Plan) eachRow(s *Shard, put func(key, value []byte) error, seen func(r *delivery.Record, review delivery.Effects, body []byte) error) error {
	err := s.rows.AllNotes(func(key, value []byte) error {
		switch key[0] {
		case statestore.KindPin, statestore.KindPosition, statestore.KindLevel, statestore.KindUnsure, statestore.KindReserves:
			return nil
		}
		return put(key, value)
	})
	if err != nil {
		return err
	}
	doubt := p.doubt()
	return s.reminders(func(r *delivery.Record, _, body []byte) error {
		reviewed, review := delivery.Step(*r, doubt, p.cfg.Destinations.PolicyFor(r.Destination), contract.At(p.now), delivery.AtLevel(wire.NewestLevel))
		if err := seen(r, review, body); err != nil {
			return err
		}
		if !p.choice.Resend {
			r = &reviewed
		}
		r.TicketLimit = 0 // its ticket may be gone, and the timer needs none
		return putReminder(r, r.Append(nil), body, put)
	})
}

// carryInbox writes what a shard had not read at the end of its inbox, where it will
// begin. An event that its input partition will pass on again is left out, since a
// cancel for a key would cover later reminders the second time.
func (r *restore) carryInbox(ctx context.Context, inbox stream.Log, number int32) error {
	s := r.copy.shard(number)
	carried := map[contract.Source]bool{}
	carry := func(record inboxRecord) error {
		if record.kind == contract.InboxEvent {
			// One that is damaged is the processor's to report.
			if a, err := delivery.DecodeArrival(record.value); err == nil {
				if carried[a.Source] || r.readsAgain(a.Source) {
					return nil
				}
				carried[a.Source] = true
			}
		}
		headers := []contract.Header{{Key: contract.HeaderInboxKind, Value: []byte(record.kind)}}
		return r.out.add(stream.RecordOf(inbox.Topic, number, contract.Message{Value: record.value, Headers: headers}))
	}
	for _, record := range s.unread {
		if err := carry(record); err != nil {
			return err
		}
	}
	return scanUnread(ctx, r.client, inbox, number, s, nil, carry)
}

func (p *Plan) readsAgain(source contract.Source) bool {
	bounds := p.input.Partitions[source.Partition]
	return p.InputSurvives && source.Offset >= max(p.inputMark(source.Partition).Offset, bounds.Start) && source.Offset < bounds.End
}

// resetGroup replaces the lost ledger's offsets, which would show the restored one to be behind.
func (r *restore) resetGroup(ctx context.Context) error {
	var offsets kadm.Offsets
	for number := range r.input.Partitions {
		offsets.AddOffset(r.input.Topic, number, r.inputMark(number).Offset, -1)
	}
	if err := kadm.NewClient(r.client).CommitAllOffsets(ctx, r.cfg.Group, offsets); err != nil {
		return fmt.Errorf("setting the offsets of group %s, which must have no members: %w", r.cfg.Group, err)
	}
	return nil
}

// closingNotes are a partition's last rows. Its inbox was carried to between from and to.
func (r *restore) closingNotes(number int32, from, to stream.Log) []statestore.Change {
	position := ledger.Position{Input: r.inputMark(number), Seq: r.copy.shard(number).position.Seq}
	if number < r.copy.Pin.Shards {
		position.Inbox = ledger.Mark{TopicID: from.ID, Offset: from.Partitions[number].End}
	}
	var notes []statestore.Change
	if !r.choice.Resend {
		unsure := query.Unsure{
			Until: r.choice.StoppedAt.UTC(), Detail: r.doubt().Detail,
			Input: map[int32]int64{}, InputID: r.input.ID, Inbox: to.Partitions[number].End, InboxID: to.ID,
		}
		for partition := range r.input.Partitions {
			unsure.Input[partition] = r.readUpTo(partition)
		}
		notes = append(notes, statestore.Change{Key: statestore.Key(statestore.KindUnsure, ""), Value: query.Encode(unsure)})
	}
	return append(notes, statestore.Change{Key: statestore.Key(statestore.KindPosition, ""), Value: position.Encode()})
}
