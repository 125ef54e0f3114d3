//go:build scale

package e2e

import "testing"

func TestCountsEqualAScanOfAMillionReminders(t *testing.T) {
	const n = 1_000_000
	expectCountsEqualAScan(t, loadedLedger(t, n), n)
}
