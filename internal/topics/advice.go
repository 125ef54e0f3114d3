package topics

import (
	"fmt"
	"strings"
	"time"
)

// Risk is a way in which a topic could lose what Duebell needs, or keep what it erases.
type Risk struct {
	Text, Fix string
}

func (r Risk) String() string { return r.Text + "; " + r.Fix }

// longOutage is how long a compacted input must leave records alone: processors that
// stop on a Friday evening may not be back before Monday.
const longOutage = 3 * 24 * time.Hour

// CompactionRisk says whether an input topic could drop events before they are read.
func (t Topic) CompactionRisk(name string) (Risk, bool) {
	return Risk{
		fmt.Sprintf("%s is compacted, so of the events that share a key and wait through an outage, only the last may be left", name),
		fmt.Sprintf("set min.compaction.lag.ms on it to at least %d (three days), or cleanup.policy to delete", longOutage.Milliseconds()),
	}, strings.Contains(t.CleanupPolicy, "compact") && t.MinCompactionLag < longOutage
}

// IdentityRisk says whether a topic could be replaced without Duebell being able to tell.
func (t Topic) IdentityRisk(name string) (Risk, bool) {
	return Risk{
		fmt.Sprintf("the broker gives no topic ids, so if %s is deleted and created again, its first events may be skipped without a word", name),
		"upgrade to Redpanda 25.3 or Apache Kafka 2.8, or later; until then, never create it again under the same name",
	}, t.ID == [16]byte{}
}

// ChangelogRisks lists what a changelog's settings put at risk.
func (t Topic) ChangelogRisks(name string) (risks []Risk) {
	add := func(holds bool, text, fix string) {
		if holds {
			risks = append(risks, Risk{name + " " + text, fix})
		}
	}
	add(t.DeleteRetention < 0, "keeps tombstones for ever, so it grows with every reminder, and so does a restore",
		"set delete.retention.ms on it to 86400000")
	add(t.Tiered, "is in tiered storage, which may keep erased payloads and tombstones for ever",
		"turn tiered storage off for it (on Redpanda, redpanda.remote.write and redpanda.remote.read)")
	add(t.UncleanElections, "allows unclean leader elections, which can lose its latest records",
		"set unclean.leader.election.enable=false on it")
	return risks
}
