package delivery

import (
	"slices"
	"testing"
)

// A new state fails this test until it has been given its place in every predicate.
func TestWhatEachStateMeans(t *testing.T) {
	type meaning struct {
		listed, pending, waitsForCall, ended, final, hasBody bool
		turn                                                 Turn
	}
	want := map[State]meaning{
		Absent:         {turn: TurnNone},
		Scheduled:      {listed: true, hasBody: true, turn: TurnNone},
		Eligible:       {listed: true, pending: true, waitsForCall: true, hasBody: true, turn: TurnQueued},
		Deferred:       {listed: true, pending: true, waitsForCall: true, hasBody: true, turn: TurnTaken},
		Leased:         {listed: true, pending: true, hasBody: true, turn: TurnTaken},
		Retryable:      {listed: true, pending: true, waitsForCall: true, hasBody: true, turn: TurnTaken},
		Ambiguous:      {listed: true, pending: true, hasBody: true, turn: TurnTaken},
		Review:         {listed: true, hasBody: true, turn: TurnTaken},
		Delivered:      {listed: true, ended: true, final: true, turn: TurnNone},
		Suppressed:     {listed: true, ended: true, final: true, turn: TurnNone},
		Expired:        {listed: true, ended: true, hasBody: true, turn: TurnNone},
		DeadLettered:   {listed: true, ended: true, hasBody: true, turn: TurnNone},
		CancelledAhead: {turn: TurnNone},
	}
	for s := range numStates {
		r := Record{State: s}
		got := meaning{slices.Contains(StateNames(), s.String()), s.Pending(), s.WaitsForCall(), s.Ended(), s.Final(), r.HasBody(), r.Turn()}
		if meant, known := want[s]; !known || got != meant {
			t.Errorf("%s means %+v, want %+v", s, got, meant)
		}
	}
}
