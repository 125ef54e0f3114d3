package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

// maxRejectedBytes bounds the records that one replay holds in memory.
const maxRejectedBytes = 128 << 20

// rejection is the part of an outcome that a replay needs.
type rejection struct {
	Reason   string
	At       time.Time
	Source   contract.Source
	Original struct {
		pair
		Headers []pair
		SHA256  string
	}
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

// rejected puts the error topic's rejected records through today's contract. With
// keep it also returns those that pass, in input order.
func (f *Fleet) rejected(ctx context.Context, request query.Request, keep bool) (query.Preview, []member, error) {
	preview := query.Preview{Coverage: query.Coverage{Missing: []int32{}}, Skipped: map[string]int64{}}
	var passed []*delivery.Arrival
	size, overruled := 0, map[string]bool{}
	topic := f.Config().Topics.Error()
	bounds, err := stream.LogBounds(ctx, f.local.Client(), topic)
	if err != nil {
		return preview, nil, err
	}
	for _, partition := range slices.Sorted(maps.Keys(bounds)) {
		whole := stream.Range{Topic: topic, Partition: partition, From: bounds[partition].Start, To: bounds[partition].End}
		err := stream.Scan(ctx, f.local.Client(), whole, func(records []*kgo.Record, _ int64) error {
			for _, record := range records {
				a, skipped := f.reconsider(record, request.Filter, overruled)
				if skipped != "" {
					preview.Skipped[skipped]++
				}
				if a != nil {
					size, passed = size+len(a.Message.Value), append(passed, a)
				}
			}
			if size > maxRejectedBytes {
				return query.Invalid("that is over 128 MiB of rejected records; narrow it with since and until")
			}
			return nil
		})
		if err != nil {
			return preview, nil, err
		}
	}
	slices.SortStableFunc(passed, func(a, b *delivery.Arrival) int { return cmp.Compare(a.Timestamp, b.Timestamp) })
	members := make([]member, len(passed))
	for i, a := range passed {
		members[i] = member{ID: a.ID, Shard: stream.Home([]byte(a.Key), f.local.Layout().Shards)}
	}
	absent, coverage := f.absent(ctx, members)
	preview.Coverage = coverage
	var taken []member
	counted := map[string]bool{}
	for i, a := range passed {
		m := members[i]
		switch {
		case slices.Contains(coverage.Missing, m.Shard):
			continue
		case !absent[m.Shard][m.ID]:
			preview.Skipped["it is already in the ledger"]++
			continue
		case overruled[m.ID]:
			preview.Skipped["a cancel, a reschedule or an import of its id was rejected too"]++
			continue
		case counted[m.ID]:
			preview.Skipped["it repeats an earlier record"]++
			continue
		}
		counted[m.ID] = true
		preview.Matched, preview.OldestDeadline = preview.Matched+1, delay.Earliest(preview.OldestDeadline, a.Deadline.Time())
		preview.Count = limited(preview.Matched, request.Limit)
		if keep && preview.Count == preview.Matched {
			a.Timestamp = contract.At(time.Now()) // max_age starts again, as in any replay
			m.Event = a.Append(nil)
			taken = append(taken, m)
		}
	}
	if keep && !coverage.Complete() {
		return preview, nil, IncompleteError{coverage}
	}
	return preview, taken, nil
}

// absent returns the ids that each shard's ledger lacks. The error topic keeps a
// record that has been replayed, so without this a limit would take the same ones
// every time.
func (f *Fleet) absent(ctx context.Context, members []member) (map[int32]map[string]bool, query.Coverage) {
	absent, coverage := map[int32]map[string]bool{}, query.Coverage{Missing: []int32{}}
	for len(members) > 0 {
		batch, ids := cut(members, cohortPage), map[int32][]string{}
		members = members[len(batch):]
		for _, m := range batch {
			ids[m.Shard] = append(ids[m.Shard], m.ID)
		}
		all := f.ask(ctx, query.Question{Watch: ids})
		coverage = coverage.With(all.Coverage)
		for _, s := range all.shards {
			if s.Watched == nil {
				continue
			}
			if absent[s.Number] == nil {
				absent[s.Number] = map[string]bool{}
			}
			for _, id := range s.Watched.Absent {
				absent[s.Number][id] = true
			}
		}
	}
	return absent, coverage
}

// reconsider returns a record's event if it is selected and now passes, or why a
// selected one is skipped. Selected or not, the id of a cancel, a reschedule or an
// import goes in overruled, since its reminder is no longer wanted as it was sent.
func (f *Fleet) reconsider(record *kgo.Record, filter query.Filter, overruled map[string]bool) (_ *delivery.Arrival, skipped string) {
	var r rejection
	if stream.MessageOf(record).Header(contract.HeaderOutcome) != contract.OutcomeRejected || json.Unmarshal(record.Value, &r) != nil ||
		r.Reason != contract.ReasonContractViolation && r.Reason != contract.ReasonTooLarge {
		return nil, ""
	}
	a := &delivery.Arrival{Source: r.Source, Timestamp: contract.At(r.At)}
	a.Message.Key, a.Message.Value = r.Original.bytes()
	for _, h := range r.Original.Headers {
		key, value := h.bytes()
		a.Message.Headers = append(a.Message.Headers, contract.Header{Key: string(key), Value: value})
	}
	cfg, now := f.Config(), contract.At(time.Now())
	if r.Original.SHA256 == "" && cfg.Parser.Skips(a.Message) {
		return nil, ""
	}
	event, refusal := cfg.Parser.Parse(a.Message, now)
	a.Event = event
	if refusal == nil && a.Action != contract.Schedule {
		overruled[a.ID] = true
	}
	switch {
	case !filter.InPeriod(a.Timestamp) || len(filter.Reason) > 0 && !slices.Contains(filter.Reason, r.Reason):
		return nil, ""
	case r.Original.SHA256 != "":
		return nil, "its original was too large to keep"
	case refusal != nil:
		return nil, "it still breaks the contract"
	case !filter.MatchesLabels(query.Labels{Reason: r.Reason, Destination: a.Destination, Region: a.Region, Type: a.Type}):
		return nil, ""
	case a.Action != contract.Schedule:
		return nil, "it is a cancel, a reschedule or an import, which could undo something newer"
	case a.Deadline != 0 && a.Deadline <= now:
		return nil, "its deadline has passed"
	// The error topic outlasts the ledger's memory of a delivery or a cancel.
	case a.Timestamp.Add(cfg.Retention) <= now:
		return nil, "it is older than retention, so it may have been delivered and forgotten"
	}
	return a, ""
}
