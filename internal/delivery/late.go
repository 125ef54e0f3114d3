package delivery

import (
	"slices"
	"time"

	"github.com/duebell/duebell/internal/wire"
)

// Evidence is what a processor knows of one lease. The token makes it safe to apply
// from anywhere, at any time, and more than once.
type Evidence struct {
	ID    string
	Token uint64
	// AfterUnknown says that the call was a resend, so that its failure leaves an earlier one in doubt.
	AfterUnknown bool
	Result
}

// Late is evidence that may have come after its lease ran out.
type Late struct {
	Evidence
	Chance float64
}

func (in Late) apply(s *step) {
	revived := s.ranOut(in.Token) && in.endsDoubt()
	if revived {
		s.Attempts, s.Failures, s.Asks = s.Attempts-1, max(s.Failures-1, 0), 0
		s.NextAttempt, s.Detail = min(s.NextAttempt, s.now), ""
		if !in.AfterUnknown {
			s.Unknown = NoReason
		}
		s.enter(Leased, NoReason)
	}
	Finish{Token: in.Token, Result: in.Result, Chance: in.Chance}.apply(s)
	if revived && in.Class == ClassUnstarted {
		s.note(Entry{Kind: EntryCall, Attempt: s.Attempts + 1, Text: "the processor that had stopped shows that it never made this call"})
	}
}

func (e *Evidence) endsDoubt() bool {
	return e.Class == ClassDelivered || e.Class != ClassUnknown && !e.AfterUnknown
}

// ranOut reports whether a lease ended without a result, and nothing has spoken for its call
// since. An operator's answer or a lookup's clears Unknown, and a later lease has another token.
func (r *Record) ranOut(token uint64) bool {
	if r.Unknown != LeaseExpired || r.State == Leased || r.Lease.Token != token {
		return false
	}
	for _, e := range slices.Backward(r.Timeline) {
		if e.Kind == EntryCall || e.Kind == EntryImport {
			return e.Class == ClassUnknown && e.Attempt == r.Attempts
		}
	}
	return false
}

const evidenceVersion = 1

// Append adds the form that the inbox and the journal have.
func (e *Evidence) Append(b []byte) []byte {
	w := wire.Writer(append(b, evidenceVersion, byte(e.Class), byte(e.Reason), byte(flagIf(e.AfterUnknown, 1))))
	w.Uint(e.Token)
	for _, s := range [...]string{e.ID, e.Detail, e.Body, e.ProviderMessageID, e.Recorded} {
		w.String(s)
	}
	var start int64
	if !e.Start.IsZero() {
		start = e.Start.UnixMilli()
	}
	for _, n := range [...]int64{int64(e.Status), e.RetryAfter.Milliseconds(), start, e.Duration.Milliseconds()} {
		w.Int(n)
	}
	return w
}

// DecodeEvidence reads what Append wrote. The result does not share b.
func DecodeEvidence(b []byte) (*Evidence, error) {
	in := wire.NewReader("call's result", evidenceVersion, b)
	e := &Evidence{Result: Result{Class: readClass(&in), Reason: readReason(&in)}}
	e.AfterUnknown, e.Token = in.Below(2) == 1, in.Uint()
	e.ID, e.Detail, e.Body, e.ProviderMessageID, e.Recorded = in.String(), in.String(), in.String(), in.String(), in.String()
	e.Status, e.RetryAfter = int(in.Int()), readMillis(&in)
	if start := in.Int(); start != 0 {
		e.Start = time.UnixMilli(start).UTC()
	}
	e.Duration = readMillis(&in)
	return e, in.Done()
}
