package cli

import (
	"strings"
	"testing"
)

func TestABackupIsRestoredOnAnEmptyBroker(t *testing.T) {
	t.Chdir(t.TempDir())
	dev := startDev(t)
	run(t, "", "send", "--id", "hello").expect(exitOK)
	dev.await("delivered      hello")
	run(t, "", "backup", "ledger.gz").expect(exitOK, "Wrote ledger.gz: 1 reminder in")
	run(t, "", "backup", "ledger.gz").expect(exitFailed, "--force")

	restore := []string{"restore", "ledger.gz", "--on-unknown", "resend", "--config", newCluster(t).config}
	preview := run(t, "", restore...).expect(exitOK, "Would restore 1 reminder", "perhaps for a second time", "--yes ledger.gz")
	if strings.Contains(preview.printed(), "--stopped-at") {
		t.Errorf("the command to run has a time that was not given:\n%s", preview.printed())
	}
	run(t, "", append(restore, "--yes", "--json")...).expect(exitOK, `"restored":true`, `"reminders":1`)
}
