package admission

import (
	"testing"
	"time"
)

func TestHoldOnlyLengthens(t *testing.T) {
	var h Hold
	minute := start.Add(time.Minute)
	if !h.Until().IsZero() {
		t.Error("a new hold has an end")
	}
	h.Extend(minute)
	if h.Extend(start.Add(time.Second)); !h.Until().Equal(minute) {
		t.Errorf("it is held until %v", h.Until())
	}
}
