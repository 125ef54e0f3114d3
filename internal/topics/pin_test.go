package topics_test

import (
	"errors"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/internal/wire"
)

const evidence = "the group has offsets"

func pinRecord(value string) *kgo.Record {
	return &kgo.Record{Topic: changelog, Key: []byte(topics.PinKey), Value: []byte(value)}
}

func (w *world) readPin() (topics.Pin, error) {
	return topics.ReadPin(w.Context(), w.connect(), w.plan.Names)
}

func TestPinIsWrittenOnceAndLaterSettingsDoNotMoveIt(t *testing.T) {
	w := newWorld(t)
	w.plan.Level, w.plan.AcceptLoss = wire.NewestLevel, true
	first := w.mustEnsure().Pin
	if first.Input != input || first.Shards != 3 || first.Level != wire.NewestLevel || first.Created.IsZero() || first.Succeeds || first.Start != nil {
		t.Errorf("the pin is %+v", first)
	}

	w.plan.Partitions, w.plan.Level, w.plan.StartLatest, w.plan.Earlier = 8, 1, true, evidence
	if again := w.mustEnsure().Pin; !reflect.DeepEqual(again, first) || w.end(changelog, 0) != 1 {
		t.Errorf("after a second start the pin is %+v, in a log of %d; it was %+v", again, w.end(changelog, 0), first)
	}
}

func TestProgramsThatStartTogetherTakeOnePin(t *testing.T) {
	w := newWorld(t)
	layouts, errs := make([]topics.Layout, 4), make([]error, 4)
	var starts sync.WaitGroup
	for i := range layouts {
		starts.Go(func() { layouts[i], errs[i] = w.ensure() })
	}
	starts.Wait()
	w.must(errors.Join(errs...))
	for _, layout := range layouts {
		if layout.Offset != 0 || !reflect.DeepEqual(layout.Pin, layouts[0].Pin) {
			t.Errorf("one took %+v and another %+v", layouts[0].Pin, layout.Pin)
		}
	}
}

func TestPinThatWonARaceOutlastsCompaction(t *testing.T) {
	w := newWorld(t)
	const rival = `{"version":1,"input":"reminders","shards":3,"created":"2027-03-01T08:00:00Z","a_later_field":true}`
	var overtaken atomic.Bool
	w.fake.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		if !overtaken.Swap(true) {
			w.fake.SleepControl(func() { w.produce(pinRecord(rival)) })
		}
		return nil, nil, false
	})
	taken := w.mustEnsure().Pin

	// Compaction leaves the last record of a key.
	var last string
	whole := stream.Range{Topic: changelog, To: w.end(changelog, 0), Uncommitted: true}
	w.must(stream.Scan(w.Context(), w.connect(), whole, func(records []*kgo.Record, _ int64) error {
		for _, r := range records {
			last = string(r.Value)
		}
		return nil
	}))
	if !taken.Created.Equal(time.Date(2027, 3, 1, 8, 0, 0, 0, time.UTC)) || last != rival {
		t.Errorf("it took %+v, and compaction would leave %s", taken, last)
	}
}

func TestFirstPinInTheLogCounts(t *testing.T) {
	w := newWorld(t)
	w.create(changelog, 3, "cleanup.policy=compact")
	w.produce(
		&kgo.Record{Topic: changelog, Key: []byte("rother"), Value: []byte("row")},
		pinRecord(`{"version":1,"input":"reminders","shards":2,"a_later_field":true}`),
		pinRecord(`{"version":1,"input":"reminders","shards":3}`),
	)
	if pin := w.mustEnsure().Pin; pin.Shards != 2 || pin.Offset != 1 {
		t.Errorf("the pin is %+v, want the one with 2 shards at offset 1", pin)
	}
}

func TestPinThatIsNotOursIsRefusedAndNotReplaced(t *testing.T) {
	for value, says := range map[string]string{
		`{"version":2,"shards":"many"}`:             "has format 2, newer than this build's 1",
		`{"version":1,"input":"orders","shards":3}`: "is the ledger of topic orders, not of reminders",
		`{"version":1,"input":"reminders"}`:         "is not a Duebell changelog",
		`hello`:                                     "is not a Duebell changelog",
	} {
		t.Run(value, func(t *testing.T) {
			w := newWorld(t)
			w.plan.AcceptLoss = true
			w.create(changelog, 3, "cleanup.policy=compact")
			w.produce(pinRecord(value))
			w.refused(w.ensureError(), changelog+" "+says)
			if end := w.end(changelog, 0); end != 1 {
				t.Errorf("the changelog has %d records", end)
			}
		})
	}
}

func TestStartFromIsPinnedAsOffsetsInTheInputAndAnOldInbox(t *testing.T) {
	noon := time.Now().Add(-time.Hour)
	for name, c := range map[string]struct {
		latest bool
		at     time.Time
		want   map[int32]int64
	}{
		"earliest": {},
		"latest":   {latest: true, want: map[int32]int64{0: 2, 1: 1}},
		"a time":   {at: noon, want: map[int32]int64{0: 1, 1: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.plan.StartLatest, w.plan.StartAt = c.latest, c.at
			for _, topic := range []string{input, inbox} {
				w.create(topic, 2)
				w.produce(&kgo.Record{Topic: topic, Timestamp: noon.Add(-time.Second)}, &kgo.Record{Topic: topic, Partition: 1, Timestamp: noon.Add(-time.Second)})
				w.produce(&kgo.Record{Topic: topic, Timestamp: noon})
			}
			if pin := w.mustEnsure().Pin; !maps.Equal(pin.Start, c.want) || !maps.Equal(pin.InboxStart, c.want) {
				t.Errorf("the input starts at %v and the inbox at %v, want %v", pin.Start, pin.InboxStart, c.want)
			}
		})
	}
}

func TestStartFromLatestNeedsNoInbox(t *testing.T) {
	w := newWorld(t)
	w.plan.StartLatest = true
	if pin := w.mustEnsure().Pin; len(pin.Start) != 3 || pin.InboxStart != nil {
		t.Errorf("the pin is %+v", pin)
	}
}

func TestLostChangelogIsReplacedOnlyIfTheLossIsAccepted(t *testing.T) {
	for name, c := range map[string]struct {
		lose     func(*world)
		evidence string
		// pinAt is where the next record goes.
		pinAt int64
	}{
		"deleted": {
			lose:     func(w *world) { w.must(w.fake.DeleteTopic(changelog)) },
			evidence: "topic reminders_changelog does not exist, but " + evidence,
		},
		"created again": {
			lose: func(w *world) {
				w.must(w.fake.DeleteTopic(changelog))
				w.create(changelog, 3, "cleanup.policy=compact")
			},
			evidence: "topic reminders_changelog is empty, but " + evidence,
		},
		"cut at the front": {
			lose:     func(w *world) { w.must(w.fake.DeleteRecords(changelog, 0, 1)) },
			evidence: "topic reminders_changelog has been written to but lacks a ledger's first record, so it has lost records or is not Duebell's",
			pinAt:    1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			old := w.mustEnsure().Pin
			c.lose(w)
			existed := w.exists(changelog)

			w.plan.Earlier = evidence
			err := w.ensureError()
			w.refused(err, "duebell restore", "--accept-lost-ledger")
			if !errors.Is(err, topics.ErrLost) || topics.Evidence(err) != c.evidence {
				t.Errorf("the error is %v, want ErrLost because %s", err, c.evidence)
			}
			if w.exists(changelog) != existed || existed && w.end(changelog, 0) != c.pinAt {
				t.Fatal("a start that was refused changed the changelog")
			}

			w.plan.AcceptLoss = true
			if pin := w.mustEnsure().Pin; !pin.Succeeds || pin.Offset != c.pinAt || pin.Created.Equal(old.Created) {
				t.Errorf("the new pin is %+v, and the old one %+v", pin, old)
			}
		})
	}
}

func TestChangelogWithRowsAndNoPinIsLostWithoutOtherEvidence(t *testing.T) {
	w := newWorld(t)
	w.create(changelog, 3, "cleanup.policy=compact")
	w.produce(&kgo.Record{Topic: changelog, Key: []byte("rpay_81"), Value: []byte("row")})
	if err := w.ensureError(); !errors.Is(err, topics.ErrLost) {
		t.Errorf("the error is %v, want ErrLost", err)
	}
}

func TestRestoreGetsTopicsForItsOwnShardCountAndNoPin(t *testing.T) {
	w := newWorld(t)
	w.create(input, 5)
	w.plan.Restoring = true
	if shards := w.mustEnsure().Shards; shards != 3 || w.partitions(inbox) != 3 || w.partitions(changelog) != 5 {
		t.Errorf("there are %d shards, with %d partitions of inbox and %d of changelog", shards, w.partitions(inbox), w.partitions(changelog))
	}
	if _, err := w.readPin(); !errors.Is(err, topics.ErrNoPin) {
		t.Errorf("reading the pin gives %v, want ErrNoPin", err)
	}
}

func TestRestoreIsWholeOnlyWhenEveryPartitionHasItsRecords(t *testing.T) {
	pin := topics.Pin{Restored: map[int32]int64{0: 4, 1: 7}}
	for end, whole := range map[int64]bool{0: false, 6: false, 7: true, 8: true} {
		log := stream.Log{Topic: changelog, Partitions: map[int32]stream.Bounds{0: {End: 4}, 1: {End: end}}}
		if err := pin.CheckRestored(log); (err == nil) != whole {
			t.Errorf("with %d of 7 records: %v", end, err)
		}
	}
}
