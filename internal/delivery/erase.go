package delivery

import (
	"slices"

	"github.com/duebell/duebell/internal/contract"
)

// Erase cancels a reminder unless it is finished, and takes out all that a producer or a
// receiver has said about it. What drops a repeat stays: its id, its state and its times.
type Erase struct{ Operator }

const erasedDetail = "erased"

func (in Erase) apply(s *step) {
	switch {
	case !s.State.isReminder():
		s.skipForState()
		return
	case s.Erased:
		s.fx.Skipped = "it has been erased"
		return
	}
	s.Erased, s.fx.Changed = true, true
	s.scrub() // or an outcome would publish it again
	if !s.HasBody() {
		return
	}
	s.fx.Body = &Body{}
	s.cancel(PendingCancel{Detail: erasedDetail}, Entry{Actor: in.Actor})
	if s.AwaitsLookup {
		s.end(Review, s.Unknown, erasedDetail)
	}
	s.fx.Caveat = CaveatCancelled
	if s.HasBody() {
		s.fx.Caveat = Unsettled
	}
}

// scrub follows every step of an erased reminder, since the reply to a call that was under way can come later.
func (s *step) scrub() {
	s.Detail, s.Response = erasedDetail, ""
	// A short payload could be guessed from its hash.
	s.Hash, s.FirstHash = contract.Hash{}, contract.Hash{}
	if s.Cancel != nil {
		s.Cancel = &PendingCancel{Detail: erasedDetail, Asker: s.Cancel.Asker}
	}
	s.Timeline = slices.Clone(s.Timeline)
	for i := range s.Timeline {
		s.Timeline[i].Text, s.Timeline[i].Recorded = "", ""
	}
	s.fx.NewPayload = nil
	for i := range s.fx.Outcomes {
		s.fx.Outcomes[i].Body = ""
	}
}
