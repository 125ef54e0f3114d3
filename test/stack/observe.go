package stack

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
)

type topicLog struct {
	next    map[int32]int64
	records []*kgo.Record
	// outcomes has the first decoded records, by id.
	outcomes map[string][]Outcome
	decoded  int
}

// Records returns what a read_committed consumer can read from a topic now, in
// order within each partition.
func (s *Stack) Records(topic string) []*kgo.Record {
	s.T.Helper()
	return s.read(topic).records
}

func (s *Stack) read(topic string) *topicLog {
	s.T.Helper()
	log := s.logs[topic]
	if log == nil {
		log = &topicLog{next: map[int32]int64{}, outcomes: map[string][]Outcome{}}
		s.logs[topic] = log
	}
	s.Eventually(func() error {
		ctx := s.Context()
		ends, err := s.Admin.ListCommittedOffsets(ctx, topic)
		err = cmp.Or(err, ends.Error())
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil
		}
		for partition, end := range ends[topic] {
			if err != nil {
				break
			}
			span := stream.Range{Topic: topic, Partition: partition, From: log.next[partition], To: end.Offset}
			err = stream.Scan(ctx, s.Client, span, func(records []*kgo.Record, next int64) error {
				log.records, log.next[partition] = append(log.records, records...), next
				return nil
			})
		}
		return err
	})
	return log
}

// Outcome is a record of the success or the error topic.
type Outcome struct {
	ID, Outcome, Reason, Detail string
	Attempts                    int
	Duplicate                   bool
	ProviderMessageID           string `json:"provider_message_id"`
	Response                    *struct {
		Status int
		Body   string
	}
	Source   contract.Source
	Original *struct {
		Key, Value  string
		ValueBase64 []byte `json:"value_base64"`
		Length      int
		SHA256      string
	}
	Record *kgo.Record `json:"-"`
}

func (o Outcome) String() string { return o.Outcome + " " + o.Reason }

// Outcomes returns one id's outcomes so far, the error topic's first.
func (s *Stack) Outcomes(id string) []Outcome {
	s.T.Helper()
	return slices.Concat(s.outcomesIn(s.Names.Error())[id], s.outcomesIn(s.Names.Success())[id])
}

// outcomesIn returns a topic's outcomes so far, by id.
func (s *Stack) outcomesIn(topic string) map[string][]Outcome {
	s.T.Helper()
	log := s.read(topic)
	for ; log.decoded < len(log.records); log.decoded++ {
		o := Outcome{Record: log.records[log.decoded]}
		s.Must(json.Unmarshal(o.Record.Value, &o))
		log.outcomes[o.ID] = append(log.outcomes[o.ID], o)
	}
	return log.outcomes
}

// Expect waits until an id has had exactly this many calls and exactly these
// outcomes, each as "outcome reason" and the error topic's first. It is checked
// again when the test ends, unless a later Expect for the id replaces it.
func (s *Stack) Expect(id string, calls int, want ...string) []Outcome {
	s.T.Helper()
	var got []Outcome
	s.expected[id] = func() error {
		got = s.Outcomes(id)
		return s.compare(id, got, calls, want)
	}
	s.Eventually(s.expected[id])
	return got
}

// ExpectAll is Expect for many events.
func (s *Stack) ExpectAll(events []Event, calls int, want ...string) {
	s.T.Helper()
	check := func() error {
		failures, successes := s.outcomesIn(s.Names.Error()), s.outcomesIn(s.Names.Success())
		for _, e := range events {
			id := fmt.Sprint(e["id"])
			if err := s.compare(id, slices.Concat(failures[id], successes[id]), calls, want); err != nil {
				return err
			}
		}
		return nil
	}
	s.expected[fmt.Sprint("all from ", events[0]["id"])] = check
	s.Eventually(check)
}

func (s *Stack) compare(id string, outcomes []Outcome, calls int, want []string) error {
	got := make([]string, len(outcomes))
	for i, o := range outcomes {
		got[i] = o.String()
	}
	if n := s.Receiver.Count(id); n != calls || strings.Join(got, ",") != strings.Join(want, ",") {
		return fmt.Errorf("%s has %d calls and outcomes %q, want %d and %q", id, n, got, calls, want)
	}
	return nil
}

// Ledger returns the reminders in the committed changelog, without cancels that
// came ahead of theirs.
func (s *Stack) Ledger() map[string]delivery.Record {
	s.T.Helper()
	ledger := map[string]delivery.Record{}
	for _, r := range s.Records(s.Names.Changelog()) {
		id := string(r.Key[1:])
		switch {
		case r.Key[0] != statestore.KindRecord:
		case r.Value == nil:
			delete(ledger, id)
		default:
			record, err := delivery.DecodeRecord(id, r.Value)
			s.Must(err)
			if record.State != delivery.CancelledAhead {
				ledger[id] = record
			}
		}
	}
	return ledger
}

// WaitState waits until the changelog has a reminder in a state, and returns it.
func (s *Stack) WaitState(id string, state delivery.State) (r delivery.Record) {
	s.T.Helper()
	s.Eventually(func() error {
		r = s.Ledger()[id]
		if r.State != state {
			return fmt.Errorf("%s is %s, want %s", id, r.State, state)
		}
		return nil
	})
	return r
}

// WaitCalls waits until the receiver has seen at least n calls for an id.
func (s *Stack) WaitCalls(id string, n int) {
	s.T.Helper()
	s.Until(fmt.Sprintf("%s had %d calls", id, n), func() bool { return s.Receiver.Count(id) >= n })
}

// WaitConsumed waits until everything now in the input topic is in the ledger.
func (s *Stack) WaitConsumed() {
	s.T.Helper()
	bounds, err := stream.LogBounds(s.Context(), s.Client, s.Names.Input)
	s.Must(err)
	s.Eventually(func() error {
		progress, err := stream.Committed(s.Context(), s.Client, s.Group(), s.Names.Input)
		for partition, log := range bounds {
			if err == nil && max(progress.Offsets[partition], log.Start) < log.End {
				err = fmt.Errorf("partition %d is read to %d of %d", partition, progress.Offsets[partition], log.End)
			}
		}
		return err
	})
}
