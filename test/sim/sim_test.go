package sim

import (
	"flag"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/duebell/duebell/internal/dispatch"
	"github.com/duebell/duebell/internal/ledger"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 200, "how many seeds to run")
)

func TestPromisesHold(t *testing.T) {
	if testing.Short() {
		*seeds = 10
	}
	var calls, faults, followed int
	endings := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		w := newWorld(t, seed, intact)
		if breaches := w.run(); len(breaches) > 0 {
			t.Fatalf("%s\nrun it again with: go test ./test/sim -run Promises -seed %d -seeds 1", strings.Join(breaches, "\n"), seed)
		}
		calls, faults, followed = calls+len(w.calls), faults+w.faults, followed+w.followed
		for _, r := range w.reminders {
			endings[r.record.Reason.String()]++
		}
	}
	t.Logf("%d seeds from %d: %d calls, %d in runs, %d faults, endings %v", *seeds, *firstSeed, calls, followed, faults, endings)
	if *seeds >= 100 && followed == 0 {
		t.Error("no call waited in a run, so the simulation no longer reaches those")
	}
	for _, reason := range []string{"accepted", "confirmed_by_lookup", "lease_expired", "cancelled", "resolved_by_operator", "retry_limit", "business_deadline_reached"} {
		if *seeds >= 100 && endings[reason] == 0 {
			t.Errorf("nothing ended as %s, so the simulation no longer reaches it", reason)
		}
	}
}

func TestASeedAlwaysPlaysOutTheSame(t *testing.T) {
	if testing.Short() {
		t.Skip("it plays many seeds")
	}
	history := func(seed uint64) (lines []string) {
		w := newWorld(t, seed, intact)
		w.run()
		for _, c := range w.calls {
			lines = append(lines, fmt.Sprint(c.id, c.at, c.record.Reason))
		}
		return lines
	}
	for seed := range uint64(5) {
		if first := history(seed); len(first) == 0 || !reflect.DeepEqual(first, history(seed)) {
			t.Errorf("seed %d made no calls, or other calls the second time", seed)
		}
	}
}

func TestEachSabotageIsCaughtByItsCheck(t *testing.T) {
	if testing.Short() {
		t.Skip("it plays many seeds")
	}
	for missing, check := range map[sabotage]string{
		noFence:             trueLedger,
		noLeaseCommit:       leaseFirst,
		noCatchUp:           cancelWins,
		noInboxWait:         cancelWins,
		noLoanWait:          partsAddUp,
		noProofOfMembership: partsAddUp,
		noGate:              neverTwice,
		noRate:              withinRate,
		noReschedule:        onTime,
		noDrain:             cleanRestart,
		noRelease:           oneRole,
		noCommitOrder:       ledger.PartsInOrder,
		noReport:            dispatch.SlotsAddUp,
		noReceipts:          appliedOnce,
		noJournal:           knownStaysKnown,
		noLateResults:       knownStaysKnown,
		noBootID:            neverTwice,
		noFileID:            neverTwice,
		noEndOfRun:          inOrder,
		noStoredPauses:      pauseHolds,
	} {
		t.Run(string(missing), func(t *testing.T) {
			t.Parallel()
			caught := map[string]int{}
			for seed := uint64(1); seed <= 200 && caught[check] == 0; seed++ {
				for _, breach := range newWorld(t, seed, missing).run() {
					name, _, _ := strings.Cut(breach, ":")
					caught[name]++
				}
			}
			if caught[check] == 0 {
				t.Errorf("without %s, %q never failed; others did: %v", missing, check, caught)
			}
		})
	}
}
