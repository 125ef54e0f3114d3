package cli

import (
	"slices"
	"strings"
	"testing"
)

func TestListPagesAcrossShards(t *testing.T) {
	t.Chdir(t.TempDir())
	dev := startDev(t)
	ids := strings.Fields("a1 a2 a3 a4 a5 a6 a7")
	for _, id := range ids {
		run(t, "", "send", "--id", id).expect(exitOK)
		dev.await("delivered      " + id)
	}
	var listed []string
	for args := []string{"list", "--limit", "1"}; ; {
		page := run(t, "", args...).expect(exitOK, "of 7 reminders").stdout.String()
		for line := range strings.Lines(page) {
			if strings.Contains(line, "delivered") {
				listed = append(listed, strings.Fields(line)[0])
			}
		}
		_, next, more := strings.Cut(page, "Next: duebell ")
		if !more {
			break
		}
		args = strings.Fields(next)
	}
	slices.Sort(listed)
	if !slices.Equal(listed, ids) {
		t.Errorf("the pages hold %v", listed)
	}
}
