//go:build mutants

package sim

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/duebell/duebell/test/mutant"
)

func TestEachStallsWithoutItsRule(t *testing.T) {
	const root = "../.."
	for name, c := range map[string]struct {
		by    trouble
		edits []mutant.Edit
	}{
		"the probe is always the oldest": {poison, []mutant.Edit{
			{File: "internal/dispatch/detour.go", Old: "case c.lookup || d.atFront < failingAfter && !probing:", New: "case true:"},
			{File: "internal/admission/breaker.go", Old: "MaxScouts = 8", New: "MaxScouts = 0"},
		}},
		"slots are shared but not earned": {hanging, []mutant.Edit{
			{File: "internal/dispatch/capacity.go", Old: "if l.receiver.claim.Sole && len(l.receiver.lanes) == 1 {", New: "if true {"},
			{File: "internal/dispatch/capacity.go", Old: "l.standing.Window(l.receiver.claim.Sole, l.receiver.allSlots)", New: "l.receiver.allSlots"},
		}},
		"a new owner reads all the input first": {openTxn, []mutant.Edit{
			{File: "internal/ledger/ahead.go", Old: "a.warnings[Everything] == 0 &&", New: "len(a.warnings) == 0 &&"},
		}},
		"a lane waits for its calls that hang": {hangingPoison, []mutant.Edit{
			{File: "internal/dispatch/hanging.go", Old: "return l.calls.newest() != nil", New: "return false"},
		}},
		"nothing is lent": {skew, []mutant.Edit{
			{File: "internal/admission/loans.go", Old: "if m.share == 0 || m.share == 1 {", New: "if true {"},
		}},
		"transactions do not shrink": {slowLog, []mutant.Edit{
			{File: "internal/ledger/room.go", Old: "r.limit = min(max(limit, leastBytes), mostBytes)", New: "r.limit = mostBytes"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			run := exec.Command("go", "test", "-overlay", mutant.Overlay(t, root, c.edits), "-vet=off", "./test/sim", "-run", "KeepMoving")
			run.Dir = root
			output, _ := run.CombinedOutput()
			stalls := 0
			for _, failure := range strings.Split(string(output), ": with [")[1:] {
				if on, breach, _ := strings.Cut(failure, "\n"); strings.Contains(on, string(c.by)) && strings.Contains(breach, keepsMoving) {
					stalls++
				}
			}
			if t.Logf("%d of the seeds with %s stalled", stalls, c.by); stalls == 0 {
				t.Errorf("%s", output)
			}
		})
	}
}

func TestABuildThatTrustsTheJournalAfterARebootFails(t *testing.T) {
	const root = "../.."
	edit := mutant.Edit{File: "internal/journal/read.go", Old: `now.Boot != "" && then.Boot == now.Boot && `, New: ""}
	run := exec.Command("go", "test", "-overlay", mutant.Overlay(t, root, []mutant.Edit{edit}), "-vet=off", "./test/sim", "-run", "Promises")
	run.Dir = root
	output, _ := run.CombinedOutput()
	if t.Logf("%s", output); !strings.Contains(string(output), neverTwice+":") && !strings.Contains(string(output), trueLedger+":") {
		t.Error("no reminder was sent twice, or ended untruly")
	}
}
