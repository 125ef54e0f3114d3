package delivery

import (
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/wire"
)

// Format versions. Changing a layout means a new version, a decoder that still
// reads the old one, and golden bytes for both.
const (
	recordVersion = 1
	bodyVersion   = 1
	// An arrival is written in the second only if it needs that, which is of the second format level.
	plainArrival, arrivalVersion = 1, 2
)

// Flags of a stored record: its booleans, and which optional parts follow.
const (
	flagAwaitsLookup = 1 << iota
	flagFront
	flagKeyIsID
	flagFirstHash
	flagLease
	flagCancel
	flagCancelAsker
	flagRecordKeyIsKey
	// These are of the second format level.
	flagErased
	flagWindow
	flagTracestate
	flagCancelTracestate
	flagCopy
	// This is of the third.
	flagCarried
)

// Append adds the record's stored form to b. The id is not in it: it is the row's key.
func (r *Record) Append(b []byte) []byte {
	flags := flagIf(r.AwaitsLookup, flagAwaitsLookup) | flagIf(r.Front, flagFront) | flagIf(r.Erased, flagErased) |
		flagIf(r.Key == r.ID, flagKeyIsID) | flagIf(r.FirstHash != contract.Hash{}, flagFirstHash) |
		flagIf(r.Lease != Lease{Token: r.Lease.Token}, flagLease) |
		flagIf(r.Cancel != nil, flagCancel) | flagIf(r.Cancel != nil && r.Cancel.Asker != nil, flagCancelAsker) |
		flagIf(len(r.Asker.Key) > 0 && string(r.Asker.Key) == r.Key, flagRecordKeyIsKey) |
		flagIf(r.Opens != 0 || r.Closes != 0, flagWindow) | flagIf(r.Asker.Tracestate != "", flagTracestate) |
		flagIf(r.Cancel != nil && r.Cancel.Asker != nil && r.Cancel.Asker.Tracestate != "", flagCancelTracestate) |
		flagIf(r.Copy != 0, flagCopy) | flagIf(r.Carried != nil, flagCarried)

	w := wire.Writer(append(b, recordVersion, byte(r.State), byte(r.Reason), byte(r.Unknown)))
	w.Uint(flags)
	w.Uint(r.Seq)
	if flags&flagKeyIsID == 0 {
		w.String(r.Key)
	}
	for _, s := range [...]string{r.Type, r.Destination, r.Region, r.Detail, r.Response, r.ProviderMessageID} {
		w.String(s)
	}
	w = append(w, r.Hash[:]...)
	if flags&flagFirstHash != 0 {
		w = append(w, r.FirstHash[:]...)
	}
	for _, t := range [...]contract.Instant{r.Created, r.Changed, r.NotBefore, r.Deadline, r.NextAttempt, r.Expires, r.TicketLimit} {
		w.Int(int64(t))
	}
	for _, n := range [...]int{r.SchemaVersion, r.Attempts, r.Failures, r.Throttles, r.Asks, r.Repeats, r.Status} {
		w.Int(int64(n))
	}
	w.Uint(r.Lease.Token)
	if flags&flagLease != 0 {
		w.String(r.Lease.Owner)
		w.Int(int64(r.Lease.Start))
		w.Int(int64(r.Lease.Expires))
		w.Int(r.Lease.Held.Milliseconds())
		w = append(w, byte(r.Lease.HeldBy))
	}
	if flags&flagCancel != 0 {
		w.String(r.Cancel.Detail)
	}
	if flags&flagCancelAsker != 0 {
		writeAsker(&w, *r.Cancel.Asker)
	}
	asker := r.Asker
	if flags&flagRecordKeyIsKey != 0 {
		asker.Key = nil
	}
	writeAsker(&w, asker)
	w.Uint(uint64(len(r.Joined)))
	for _, id := range r.Joined {
		w.String(id)
	}
	w.Uint(uint64(len(r.Timeline)))
	for i := range r.Timeline {
		writeEntry(&w, &r.Timeline[i])
	}
	if flags&flagWindow != 0 {
		w.Int(int64(r.Opens))
		w.Int(int64(r.Closes))
	}
	if flags&flagTracestate != 0 {
		w.String(r.Asker.Tracestate)
	}
	if flags&flagCancelTracestate != 0 {
		w.String(r.Cancel.Asker.Tracestate)
	}
	if flags&flagCopy != 0 {
		w = append(w, byte(r.Copy))
		writeOthers(&w, r.Others)
	}
	if flags&flagCarried != 0 {
		r.Carried.write(&w)
	}
	return w
}

// DecodeRecord reads what Append wrote. The result does not share b.
func DecodeRecord(id string, b []byte) (Record, error) {
	in := wire.NewReader("reminder", recordVersion, b)
	r := Record{ID: id, Key: id, State: State(in.Below(byte(numStates))), Reason: readReason(&in), Unknown: readReason(&in)}
	flags := in.Uint()
	r.AwaitsLookup, r.Front, r.Erased = flags&flagAwaitsLookup != 0, flags&flagFront != 0, flags&flagErased != 0
	r.Seq = in.Uint()
	if flags&flagKeyIsID == 0 {
		r.Key = in.String()
	}
	r.Type, r.Destination, r.Region = in.String(), in.String(), in.String()
	r.Detail, r.Response, r.ProviderMessageID = in.String(), in.String(), in.String()
	in.Fill(r.Hash[:])
	if flags&flagFirstHash != 0 {
		in.Fill(r.FirstHash[:])
	}
	r.Created, r.Changed, r.NotBefore, r.Deadline = readInstant(&in), readInstant(&in), readInstant(&in), readInstant(&in)
	r.NextAttempt, r.Expires, r.TicketLimit = readInstant(&in), readInstant(&in), readInstant(&in)
	r.SchemaVersion, r.Attempts, r.Failures, r.Throttles = int(in.Int()), int(in.Int()), int(in.Int()), int(in.Int())
	r.Asks, r.Repeats, r.Status = int(in.Int()), int(in.Int()), int(in.Int())
	r.Lease.Token = in.Uint()
	if flags&flagLease != 0 {
		r.Lease.Owner, r.Lease.Start, r.Lease.Expires = in.String(), readInstant(&in), readInstant(&in)
		r.Lease.Held, r.Lease.HeldBy = readMillis(&in), readReason(&in)
	}
	if flags&flagCancel != 0 {
		r.Cancel = &PendingCancel{Detail: in.String()}
		if flags&flagCancelAsker != 0 {
			r.Cancel.Asker = new(readAsker(&in))
		}
	}
	r.Asker = readAsker(&in)
	if flags&flagRecordKeyIsKey != 0 {
		r.Asker.Key = []byte(r.Key)
	}
	for range in.Count(maxJoined) {
		r.Joined = append(r.Joined, in.String())
	}
	for range in.Count(MaxTimeline) {
		r.Timeline = append(r.Timeline, readEntry(&in))
	}
	if flags&flagWindow != 0 {
		r.Opens, r.Closes = readInstant(&in), readInstant(&in)
	}
	if flags&flagTracestate != 0 {
		r.Asker.Tracestate = in.String()
	}
	if flags&flagCancelTracestate != 0 && r.Cancel != nil && r.Cancel.Asker != nil {
		r.Cancel.Asker.Tracestate = in.String()
	}
	if flags&flagCopy != 0 {
		r.Copy, r.Others = int(in.Below(contract.MaxDestinations+1)), readOthers(&in)
		if _, number := SplitCopyName(id); r.Copy == 0 || r.Copy > 1 && number != r.Copy {
			in.Fail()
			r.Copy = 0
		}
	}
	if flags&flagCarried != 0 {
		r.Carried = new(readBody(&in))
	}
	return r, in.Done()
}

func writeOthers(w *wire.Writer, destinations []string) {
	w.Uint(uint64(len(destinations)))
	for _, name := range destinations {
		w.String(name)
	}
}

func readOthers(in *wire.Reader) (destinations []string) {
	for range in.Count(contract.MaxDestinations - 1) {
		destinations = append(destinations, in.String())
	}
	return destinations
}

func writeEntry(w *wire.Writer, e *Entry) {
	*w = append(*w, byte(e.Kind), byte(e.Next), byte(e.Reason), byte(e.Class), byte(e.HeldBy))
	for _, n := range [...]int64{int64(e.At), int64(e.Status), int64(e.Attempt), e.Held.Milliseconds(), e.Duration.Milliseconds()} {
		w.Int(n)
	}
	w.String(e.Text)
	w.String(e.Actor)
	w.String(e.Recorded)
}

func readEntry(in *wire.Reader) Entry {
	return Entry{
		Kind: EntryKind(in.Below(byte(numEntryKinds))), Next: State(in.Below(byte(numStates))), Reason: readReason(in),
		Class: readClass(in), HeldBy: readReason(in),
		At: readInstant(in), Status: int(in.Int()), Attempt: int(in.Int()), Held: readMillis(in), Duration: readMillis(in),
		Text: in.String(), Actor: in.String(), Recorded: in.String(),
	}
}

func writeAsker(w *wire.Writer, a Asker) {
	writeSource(w, a.Source)
	w.Bytes(a.Key)
	w.String(a.Traceparent)
	w.String(a.CorrelationID)
}

func readAsker(in *wire.Reader) Asker {
	return Asker{Source: readSource(in), Key: in.Bytes(), Traceparent: in.String(), CorrelationID: in.String()}
}

func writeSource(w *wire.Writer, s contract.Source) {
	w.String(s.Topic)
	w.Int(int64(s.Partition))
	w.Int(s.Offset)
}

func readSource(in *wire.Reader) contract.Source {
	return contract.Source{Topic: in.String(), Partition: int32(in.Int()), Offset: in.Int()}
}

func readClass(in *wire.Reader) Class              { return Class(in.Below(byte(ClassInvalid) + 1)) }
func readReason(in *wire.Reader) Reason            { return Reason(in.Below(byte(numReasons))) }
func readInstant(in *wire.Reader) contract.Instant { return contract.Instant(in.Int()) }
func readMillis(in *wire.Reader) time.Duration     { return time.Duration(in.Int()) * time.Millisecond }

func flagIf(set bool, flag uint64) uint64 {
	if set {
		return flag
	}
	return 0
}
