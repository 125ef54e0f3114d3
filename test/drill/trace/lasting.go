package trace

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// The types of reminder in a lasting trace. All but Healthy also name the fault
// that brings them.
const (
	Healthy      = "healthy"
	Poison       = "poison"       // always answered 500
	Unauthorized = "unauthorized" // always answered 401
	Hanging      = "hanging"      // never answered
	Throttled    = "throttled"    // always answered 429
	Skew         = "skew"         // more than its destination's rate allows
)

// The destinations of a lasting trace that answer.
const (
	Steady   = "steady"   // has only healthy reminders
	Mixed    = "mixed"    // has poison and unauthorized ones among them
	OneKey   = "one-key"  // is offered 0.8 of its rate, all on one shard
	Shifting = "shifting" // is offered 1.2 of its rate, on a shard that changes
)

// Limited lists the destinations that have a rate.
var Limited = []string{OneKey, Shifting}

const (
	// lead is the time for the first reminders to reach the ledger.
	lead = 2 * time.Second
	// horizon is how long before it is due a reminder is written.
	horizon             = 45 * time.Second
	hangingDestinations = 300
	// poisonRun reminders in a row are poison, after poisonRunFrom ordinary ones.
	poisonRun, poisonRunFrom = 300, 100
)

// Lasting returns even traffic over span, with the part of each of these faults
// that is made of reminders. Most of it is scheduled well ahead, so it is in the
// ledger whatever happens to the input meanwhile. Regions only group it for the plot.
func Lasting(seed uint64, span time.Duration, rate int, faults []string) Trace {
	g := lastingGenerator{generator: generator{rand.New(rand.NewPCG(seed, 1)), span}}
	has := func(fault string) bool { return slices.Contains(faults, fault) }

	g.evenly(50, func(i int, due time.Duration) {
		a := g.add(Steady, Healthy, due)
		if i%2 == 0 {
			a.At, a.NotBefore = due, nil
		}
	})
	if has(Poison) || has(Unauthorized) {
		g.evenly(100, func(i int, due time.Duration) {
			inRun := i >= poisonRunFrom && i < poisonRunFrom+poisonRun
			switch draw := g.Float64(); {
			case (draw < 0.02 || inRun) && has(Poison):
				g.add(Mixed, Poison, due)
			case draw > 0.99 && has(Unauthorized):
				g.add(Mixed, Unauthorized, due)
			default:
				g.add(Mixed, Healthy, due)
			}
		})
	}
	if has(Hanging) {
		g.evenly(hangingDestinations/2, func(i int, due time.Duration) {
			g.add(fmt.Sprint(Hanging, "-", i%hangingDestinations), Hanging, due).Region = Hanging
		})
	}
	if has(Throttled) {
		g.evenly(20, func(_ int, due time.Duration) { g.add(Throttled, Throttled, due) })
	}
	if has(Skew) {
		g.evenly(0.8*float64(rate), func(_ int, due time.Duration) { g.add(OneKey, Healthy, due).Key = fmt.Sprint("acct_", seed) })
		// One key alone cannot show two processors spending the same part of a rate.
		g.evenly(1.2*float64(rate), func(_ int, due time.Duration) {
			a := g.add(Shifting, Skew, due)
			a.Key, a.Deadline = fmt.Sprint("acct_", int(due/(3*time.Second))), new(due+3*time.Second)
		})
	}
	// Written in order of due time, so that none waits to be read behind later ones.
	slices.SortStableFunc(g.trace, func(a, b Arrival) int { return cmp.Compare(a.Due(), b.Due()) })
	g.trace.sort()
	return g.trace
}

type lastingGenerator struct {
	generator
	trace Trace
}

func (g *lastingGenerator) evenly(perSecond float64, each func(i int, due time.Duration)) {
	n := int(perSecond * (g.span - lead).Seconds())
	for i := range n {
		each(i, lead+(g.span-lead)/time.Duration(n)*time.Duration(i))
	}
}

// add returns the new arrival, to be changed before the next is added.
func (g *lastingGenerator) add(destination, kind string, due time.Duration) *Arrival {
	id := fmt.Sprintf("%s:%s:%d", destination, kind, len(g.trace))
	g.trace = append(g.trace, Arrival{
		At: max(due-horizon, 0), NotBefore: &due,
		ID: id, Key: id, Type: kind, Destination: destination, Region: destination, Partitioner: Murmur2,
	})
	return &g.trace[len(g.trace)-1]
}

// ParseID returns what the id of a lasting trace's reminder says about it.
func ParseID(id string) (destination, kind string) {
	destination, rest, _ := strings.Cut(id, ":")
	kind, _, _ = strings.Cut(rest, ":")
	return destination, kind
}

// Bulk returns n reminders for a month ahead. No codec can make one smaller than size.
func Bulk(n, size int) Trace {
	var g lastingGenerator
	noise, source := make([]byte, size), rand.NewChaCha8([32]byte{})
	for range n {
		_, _ = source.Read(noise) // never fails
		a := g.add(Steady, "bulk", 30*24*time.Hour)
		a.At, a.Payload = 0, fmt.Appendf(nil, `{"file":%q}`, base64.StdEncoding.EncodeToString(noise))
	}
	return g.trace
}
