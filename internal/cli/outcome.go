package cli

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/units"
)

var outcomeStyles = map[string]style{
	contract.OutcomeDelivered:    green,
	contract.OutcomeSuppressed:   plain,
	contract.OutcomeDeadLettered: red,
	contract.OutcomeExpired:      red,
	contract.OutcomeRejected:     red,
	contract.OutcomeReview:       yellow,
}

// outcome is the part of a published outcome that fits on a line.
type outcome struct {
	ID          string    `json:"id"`
	Outcome     string    `json:"outcome"`
	Reason      string    `json:"reason"`
	Detail      string    `json:"detail"`
	At          time.Time `json:"at"`
	Destination string    `json:"destination"`
	Region      string    `json:"region"`
	Attempts    int       `json:"attempts"`
	Duplicate   bool      `json:"duplicate"`
}

// showOutcomes returns a function that prints one record of an outcome topic,
// if its outcome is among kinds or kinds is empty.
func (a *app) showOutcomes(kinds []string) func(*kgo.Record) error {
	return func(rec *kgo.Record) error {
		var o outcome
		switch err := json.Unmarshal(rec.Value, &o); {
		case err != nil || o.Outcome == "":
			a.notes.line("duebell: skipped offset %d of %s partition %d, which is not an outcome", rec.Offset, rec.Topic, rec.Partition)
		case len(kinds) > 0 && !slices.Contains(kinds, o.Outcome):
		case a.json:
			a.out.json(json.RawMessage(rec.Value))
		default:
			a.out.spans(
				faint.of("%s  ", o.At.Local().Format(time.DateTime)),
				outcomeStyles[o.Outcome].of("%-13s  ", o.Outcome),
				bold.of("%s  ", cmp.Or(o.ID, "(no id)")),
				plain.of("%s", o.explain()),
			)
		}
		return a.out.failed()
	}
}

func (o outcome) explain() string {
	text := o.Reason
	if o.Detail != "" {
		text += ": " + o.Detail
	}
	facts := []string{o.Destination, o.Region}
	if o.Attempts > 0 {
		facts = append(facts, count(o.Attempts, "attempt"))
	}
	if o.Duplicate {
		facts = append(facts, "answer to a repeat")
	}
	return text + units.Bracketed(joined(", ", facts...))
}
