//go:build scale

package engine

import "testing"

func TestAMillionHeldRemindersCostNothingWhileTheyWait(t *testing.T) { holdCostsNothing(t, 1_000_000) }
