package statestore

import (
	"cmp"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

const (
	epoch    = contract.Instant(1_803_891_600_000)
	bodySeqs = 16
)

var (
	// Some ids are prefixes of others, end in a row's kind, or are also keys.
	ids          = []string{"a", "ar", "ab", "acct", "acct2", "b", "c", "d", "e", "f", "g", "h", "i", "\xff", "\xff\xff", "r\x00"}
	keys         = []string{"acct", "acct2", "a", "\xff"}
	destinations = []string{"sms", "mail", Other}
	regions      = []string{"", "eu", Other}
	noteKinds    = []byte{KindPosition, KindKeyCancel, KindPause, KindAction, KindPin}
	quiet        = slog.New(slog.DiscardHandler)
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		ok(t, err)
		return value
	}
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func open(t testing.TB, files vfs.FS, path string) *Store {
	t.Helper()
	return must(Open(path, Options{Log: quiet, FS: files, Failed: func(err error) { t.Errorf("the store failed: %v", err) }}))(t)
}

// rows is a compacted changelog: what a shard must hold.
type rows map[string][]byte

func (rs rows) record(t testing.TB, id string) *delivery.Record {
	value := rs[string(Key(KindRecord, id))]
	if value == nil {
		return nil
	}
	return new(must(delivery.DecodeRecord(id, value))(t))
}

// history writes random changes to one shard, and remembers its rows at each
// checkpoint's offset.
type history struct {
	*rand.Rand
	at  []rows
	seq uint64
}

func newHistory(seed uint64) *history {
	return &history{Rand: rand.New(rand.NewPCG(seed, 0)), at: []rows{{}}}
}

func pick[T any](h *history, values ...T) T { return values[h.IntN(len(values))] }

func (h *history) latest() rows { return h.at[len(h.at)-1] }

func checkpointAt(offset int) Checkpoint {
	if offset == 0 {
		return Checkpoint{}
	}
	return Checkpoint{TopicID: [16]byte{1, 15: 2}, Offset: int64(offset), At: epoch + contract.Instant(offset)}
}

// write applies one batch, as a commit or as a restore.
func (h *history) write(t testing.TB, s *Shard) {
	t.Helper()
	next, restore := maps.Clone(h.latest()), h.IntN(2) == 0
	var changes []Change
	for range h.IntN(12) {
		id := pick(h, ids...)
		c := Change{Key: Key(pick(h, KindRecord, KindRecord, KindRecord, KindBody, pick(h, noteKinds...)), id)}
		if c.Key[0] == KindBody {
			c.Key = AppendBodyKey(nil, h.Uint64N(bodySeqs))
		}
		if !restore && slices.ContainsFunc(changes, func(o Change) bool { return string(o.Key) == string(c.Key) }) {
			continue
		}
		if c.Key[0] == KindRecord {
			c.Old = next.record(t, id)
		}
		switch {
		case h.IntN(6) == 0:
		case c.Key[0] == KindRecord:
			c.New = h.change(id, c.Old)
			c.Value = c.New.Append(nil)
		case c.Key[0] == KindBody:
			c.Value = (&delivery.Body{Payload: []byte(strconv.Itoa(h.Int()))}).Append(nil)
		default:
			c.Value = []byte(pick(h, "", strconv.Itoa(h.Int())))
		}
		if next[string(c.Key)] = c.Value; c.Value == nil {
			delete(next, string(c.Key))
		}
		if restore {
			c.Old, c.New = nil, nil
		}
		changes = append(changes, c)
	}
	h.at = append(h.at, next)
	if restore {
		ok(t, s.Restore(changes, checkpointAt(len(h.at)-1)))
	} else {
		ok(t, s.Apply(changes, checkpointAt(len(h.at)-1)))
	}
}

// change alters a few fields, so that some index entries move and others stay.
// Times come from a small set, so that entries tie and return to old places.
func (h *history) change(id string, old *delivery.Record) *delivery.Record {
	when := func() contract.Instant { return epoch + 25_000*contract.Instant(h.IntN(6)) }
	var r delivery.Record
	if old != nil && h.IntN(8) > 0 {
		r = *old
	} else {
		h.seq++
		r = delivery.Record{
			ID: id, Key: pick(h, id, pick(h, keys...), "acct"), Seq: h.seq, State: delivery.Eligible, Created: when(), Changed: when(),
			Destination: pick(h, destinations...), Region: pick(h, regions...), Type: pick(h, "", "overdue"),
		}
	}
	for range h.IntN(4) {
		switch h.IntN(8) {
		case 0, 1:
			r.State = pick(h, delivery.Eligible, delivery.Deferred, delivery.Ambiguous, delivery.State(1+h.IntN(12)), delivery.State(1+h.IntN(12)))
			r.Reason = pick(h, delivery.NoReason, delivery.WaitingForKey)
			r.AwaitsLookup = r.State == delivery.Ambiguous && h.IntN(2) == 0
			r.NextAttempt = when()
		case 2:
			r.Changed = when()
		case 3:
			r.NotBefore, r.TicketLimit = when(), pick(h, 0, when())
		case 4:
			r.Expires, r.Deadline = pick(h, 0, when(), when()), 0
		case 5:
			r.Deadline = r.Expires
		case 6:
			r.Front = !r.Front
		case 7:
			r.ProviderMessageID = pick(h, "", pick(h, keys...))
		}
	}
	return &r
}

// verify compares all that a shard can be asked with a full scan of its rows.
func (h *history) verify(t testing.TB, s *Shard) {
	t.Helper()
	same(t, "checkpoint", s.Checkpoint(), checkpointAt(len(h.at)-1))
	want := h.latest()
	stored := rows{}
	var records []*delivery.Record
	for _, id := range ids {
		if r := must(s.Record(id))(t); r != nil {
			stored[string(Key(KindRecord, id))], records = r.Append(nil), append(records, r)
		}
	}
	var bySeq []*delivery.Record
	reader := s.Reader()
	defer reader.Release()
	for seq := range max(h.seq+1, bodySeqs) {
		if r := must(reader.RecordAt(seq))(t); r != nil {
			bySeq = append(bySeq, r)
		}
		if body := must(reader.Body(seq))(t); body != nil {
			stored[string(AppendBodyKey(nil, seq))] = body.Append(nil)
		}
	}
	// The reader walks on from its last read, so every kind of step must agree.
	for seq, steps := uint64(0), rand.New(rand.NewPCG(h.seq, 0)); seq <= h.seq; seq += steps.Uint64N(2 * nearby) {
		for _, near := range []uint64{seq, seq, seq + 2, seq + 1} {
			var value []byte
			if body := must(reader.Body(near))(t); body != nil {
				value = body.Append(nil)
			}
			same(t, "body", value, want[string(AppendBodyKey(nil, near))])
			held := slices.ContainsFunc(bySeq, func(r *delivery.Record) bool { return r.Seq == near })
			same(t, "a record after its body", must(reader.RecordAt(near))(t) != nil, held)
		}
	}
	for _, kind := range noteKinds {
		ok(t, s.Notes(kind, func(name string, value []byte) error {
			stored[string(Key(kind, name))] = append([]byte{}, value...)
			return nil
		}))
		same(t, "note", must(s.Note(kind, "a"))(t), want[string(Key(kind, "a"))])
	}
	same(t, "rows", stored, want)

	slices.SortFunc(records, func(a, b *delivery.Record) int { return cmp.Compare(a.Seq, b.Seq) })
	same(t, "records by seq", bySeq, records)
	verifyGroups(t, s, records)
	verifyQueues(t, s, records)
	verifyKeys(t, s, records)
	verifyExpiries(t, s, records)
	verifyFinder(t, s, records)
}

// where returns the records that match, by rank and then in their given order.
func where(records []*delivery.Record, match func(*delivery.Record) bool, rank func(*delivery.Record) contract.Instant) (found []*delivery.Record) {
	for _, r := range records {
		if match(r) {
			found = append(found, r)
		}
	}
	slices.SortStableFunc(found, func(a, b *delivery.Record) int { return cmp.Compare(rank(a), rank(b)) })
	return found
}

func verifyGroups(t testing.TB, s *Shard, records []*delivery.Record) {
	since := func(r *delivery.Record) contract.Instant { return ListCursor(r).Time() }
	counted := 0
	for _, g := range s.Groups() {
		members := where(records, func(r *delivery.Record) bool {
			return r.State == g.State && r.Reason == g.Reason && r.Destination == g.Destination && r.Region == g.Region && r.Type == g.Type
		}, since)
		same(t, "group count", g.Count, int64(len(members)))
		counted += len(members)
		var want []Listed
		for _, r := range members {
			want = append(want, Listed{ListCursor(r), r.ID, r.Created, r.Changed, r.NotBefore, r.Expires})
		}
		list := func(from Cursor) []Listed {
			got := []Listed{}
			ok(t, s.List(g, from, func(l Listed) error {
				got = append(got, l)
				return nil
			}))
			return got
		}
		same(t, "list after its first", list(want[0].Next()), want[1:])
		same(t, "list", list(Cursor{}), want)
		same(t, "oldest", must(s.Oldest(g))(t), since(members[0]))
		if g.Floor > since(members[0]) {
			t.Fatalf("the floor of %+v is after %+v", g, want[0])
		}
	}
	same(t, "records in groups", counted, len(records))
}

func verifyQueues(t testing.TB, s *Shard, records []*delivery.Record) {
	check := func(q Queue, members []*delivery.Record, at func(*delivery.Record) contract.Instant) {
		var got []Entry
		for from, size := (Cursor{}), 0; ; from, size = got[len(got)-1].Next(), size+2 {
			if got = must(s.Entries(got, q, from, 2))(t); len(got) != size+2 {
				break
			}
		}
		same(t, "queue length", len(got), len(members))
		for i, r := range members {
			if e := got[i]; e.ID != r.ID || e.Time() != at(r) || q.Kind == Calls && (e.Front() != r.Front || e.Firm != (r.Deadline != 0)) {
				t.Fatalf("entry %d of %+v is %+v, want one for %+v", i, q, e, r)
			}
		}
	}
	wake := (*delivery.Record).WakeAt
	next := func(r *delivery.Record) contract.Instant { return r.NextAttempt }
	deadline := func(r *delivery.Record) contract.Instant { return cmp.Or(r.Expires, Never) }
	urgency := func(r *delivery.Record) contract.Instant {
		if r.Front {
			return deadline(r) - 2*Never
		}
		return deadline(r)
	}
	check(Queue{Kind: Timers}, where(records, func(r *delivery.Record) bool { return wake(r) != 0 }, wake), wake)
	for _, d := range destinations {
		for _, region := range regions {
			inLane := func(r *delivery.Record) bool { return r.Destination == d && r.Region == region }
			check(Queue{Calls, d, region}, where(records, func(r *delivery.Record) bool { return inLane(r) && r.State == delivery.Eligible }, urgency), deadline)
			check(Queue{Lookups, d, region}, where(records, func(r *delivery.Record) bool { return inLane(r) && r.AwaitsLookup }, next), next)
		}
	}
}

func verifyKeys(t testing.TB, s *Shard, records []*delivery.Record) {
	turn := func(r *delivery.Record) contract.Instant { return contract.Instant(r.Turn()) }
	idsOf := func(records []*delivery.Record) (ids []string) {
		for _, r := range records {
			ids = append(ids, r.ID)
		}
		return ids
	}
	for _, key := range keys {
		var under []string
		for from, more := []byte(nil), true; more; more = from != nil {
			page, next, err := s.UnderKey(key, from, 2)
			ok(t, err)
			under, from = append(under, page...), next
		}
		sendable := idsOf(where(records, func(r *delivery.Record) bool { return r.Key == key && r.ID != key && r.HasBody() }, turn))
		same(t, "under "+key, slices.Sorted(slices.Values(under)), slices.Sorted(slices.Values(sendable)))

		for _, d := range destinations {
			want := idsOf(where(records, func(r *delivery.Record) bool {
				return r.Key == key && r.Destination == d && r.Turn() != delivery.TurnNone
			}, turn))
			for _, limit := range []int{1, len(ids)} {
				var line []string
				ok(t, s.InLine(key, d, func(id string, _ delivery.Turn) error {
					if line = append(line, id); len(line) == limit {
						return io.EOF
					}
					return nil
				}))
				same(t, "line for "+key, line, want[:min(limit, len(want))])
			}
		}
	}
}

func verifyExpiries(t testing.TB, s *Shard, records []*delivery.Record) {
	type minute struct {
		destination, region string
		at                  contract.Instant
	}
	type tally struct{ count, waiting int64 }
	got, want, spread := map[minute]tally{}, map[minute]tally{}, map[minute]Expiry{}
	for _, e := range s.Expiries() {
		m := minute{e.Destination, e.Region, e.At}
		got[m], spread[m] = tally{e.Count, e.Waiting}, e
	}
	for _, r := range records {
		if r.Expires == 0 || !slices.Contains([]delivery.State{delivery.Eligible, delivery.Deferred, delivery.Retryable}, r.State) {
			continue
		}
		m := minute{r.Destination, r.Region, r.Expires - r.Expires%60_000}
		sum := want[m]
		if sum.count++; r.State != delivery.Eligible {
			sum.waiting++
		}
		want[m] = sum
		if e := spread[m]; e.Count == 1 && (r.Expires < e.From || r.Expires >= e.To || e.To-e.From > 1000) {
			t.Fatalf("a lone deadline at %d is given as %+v", r.Expires, e)
		}
	}
	same(t, "expiries", got, want)
}

func verifyFinder(t testing.TB, s *Shard, records []*delivery.Record) {
	for _, text := range slices.Concat(keys, ids) {
		for field, of := range map[Field]func(*delivery.Record) string{
			ByKey: func(r *delivery.Record) string { return r.Key }, ByProviderID: func(r *delivery.Record) string { return r.ProviderMessageID },
		} {
			var found []*delivery.Record
			ok(t, s.Find(field, text, func(r *delivery.Record) error { found = append(found, r); return nil }))
			bySeq := func(r *delivery.Record) contract.Instant { return contract.Instant(r.Seq) }
			same(t, "found by "+text, where(found, func(*delivery.Record) bool { return true }, bySeq), where(records, func(r *delivery.Record) bool { return of(r) == text }, bySeq))
		}
	}
}
