// Package trace makes and reads the arrivals that a drill replays.
package trace

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// The ways in which producers place a record.
const (
	Murmur2 = "murmur2" // the Java client
	CRC32   = "crc32"   // librdkafka
	// Unkeyed puts the key in the event, and the record in any partition.
	Unkeyed = "none"
)

// Cancel is the only action beside scheduling.
const Cancel = "cancel"

// Arrival is one event. Its times count from the start of the replay.
type Arrival struct {
	At                  time.Duration
	NotBefore, Deadline *time.Duration

	ID, Key, Action, Type string
	Destination, Region   string
	// Also, if set, is a second destination, which gets a copy.
	Also        string
	Payload     json.RawMessage
	Partitioner string
}

// Due is when the reminder may first be sent.
func (a Arrival) Due() time.Duration {
	if a.NotBefore == nil {
		return a.At
	}
	return max(a.At, *a.NotBefore)
}

// Destinations lists those that get a call.
func (a Arrival) Destinations() []string {
	if a.Also == "" {
		return []string{a.Destination}
	}
	return []string{a.Destination, a.Also}
}

// Record returns the key and value to produce in a replay that began at start.
func (a Arrival) Record(start time.Time) (key, value []byte) {
	event := map[string]any{}
	fields := map[string]string{"id": a.ID, "action": a.Action, "type": a.Type, "destination": a.Destination, "region": a.Region}
	if a.Partitioner == Unkeyed {
		fields["key"] = a.Key
	} else if a.Key != "" {
		key = []byte(a.Key)
	}
	for name, text := range fields {
		if text != "" {
			event[name] = text
		}
	}
	if a.Also != "" {
		delete(event, "destination")
		event["destinations"] = a.Destinations()
	}
	for name, offset := range map[string]*time.Duration{"not_before": a.NotBefore, "business_deadline": a.Deadline} {
		if offset != nil {
			event[name] = start.Add(*offset).UTC().Truncate(time.Millisecond)
		}
	}
	if a.Payload != nil {
		event["payload"] = a.Payload
	}
	value, _ = json.Marshal(event) // the payload was valid JSON when it was read
	return key, value
}

// Trace is arrivals in order of time.
type Trace []Arrival

func (t Trace) sort() {
	slices.SortStableFunc(t, func(a, b Arrival) int { return cmp.Compare(a.At, b.At) })
}

// Span is the time until the last event has arrived and come due.
func (t Trace) Span() (span time.Duration) {
	for _, a := range t {
		span = max(span, a.Due())
	}
	return span
}

// Regions lists the regions that reminders name.
func (t Trace) Regions() []string { return t.names(func(a Arrival) string { return a.Region }) }

// Destinations lists the destinations that reminders name.
func (t Trace) Destinations() []string {
	return t.names(func(a Arrival) string { return a.Destination })
}

func (t Trace) names(of func(Arrival) string) []string {
	seen := map[string]bool{}
	for _, a := range t {
		if a.Action != Cancel {
			seen[of(a)] = true
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

// Peak is the most reminders a second that come due in one region, over any
// twentieth of the span.
func (t Trace) Peak() float64 {
	type slot struct {
		region string
		number time.Duration
	}
	width, counts, most := max(t.Span()/20, time.Second), map[slot]int{}, 0
	for _, a := range t {
		if a.Action != Cancel {
			s := slot{a.Region, a.Due() / width}
			counts[s] += len(a.Destinations())
			most = max(most, counts[s])
		}
	}
	return float64(most) / width.Seconds()
}
