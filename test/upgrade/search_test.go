//go:build upgrade

package upgrade

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

// The release keeps no index for searches, so each of its turns on the disk leaves this build's incomplete.
func TestSearchesFindWhatTheReleaseHasWritten(t *testing.T) {
	eachRelease(t, func(t *testing.T, r released) {
		f := newFleet(stack.New(t, ""), r, "")
		f.start(r.build, "a")
		for turn := 1; turn <= 2; turn++ {
			id := fmt.Sprint("paid-", turn)
			f.Receiver.Script(id, receiver.JSON(200, fmt.Sprintf(`{"sid":"SM%d"}`, turn)))
			f.Send(reminder(id, event{"key": "acct"}), reminder(fmt.Sprint("next-", turn), event{"key": "acct", "not_before": stack.In(time.Hour)}))
			f.Expect(id, 1, delivered)
			f.WaitConsumed()

			f.replace("a", thisBuild(), "--max-format-level", strconv.Itoa(r.level))
			o := operator{f, thisBuild(), nil}
			for _, indexed := range []bool{false, true} {
				if indexed {
					f.members["a"].WaitLog("indexed a shard for searches")
				}
				o.does("list --key acct", fmt.Sprintf("%d of %[1]d reminders", 2*turn))
				o.does(fmt.Sprint("list --provider-id SM", turn), id, "1 of 1")
			}
			f.replace("a", r.build)
		}
	})
}
