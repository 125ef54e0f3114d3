// Package forecast plays backlogs out under the limits that they share, to tell when each
// will have drained and how many of its deadlines will be missed. Work is a fluid, and
// times are seconds from now.
package forecast

import (
	"container/heap"
	"math"
	"slices"
)

// Flow is one processor's due work for a destination in a region.
type Flow struct {
	// Limits are the rates that its calls count toward.
	Limits []Limit `json:"limits,omitempty"`
	// Pace is the most calls a second that it can make whatever the limits; nil is any number.
	// It makes none before HeldFor.
	Pace    *float64 `json:"pace,omitempty"`
	HeldFor float64  `json:"held_for,omitempty"`
	// Firm says that its deadlines are producers', so that the nearest gets a shared token.
	// Other flows take turns.
	Firm bool `json:"firm,omitempty"`

	// Batches are in order of deadline. Undated more are ready, and have none.
	Batches []Batch `json:"batches,omitempty"`
	Undated int64   `json:"undated,omitempty"`
	// Arrivals more come due each second, with Slack left; zero is for ever.
	Arrivals float64 `json:"arrivals,omitempty"`
	Slack    float64 `json:"slack,omitempty"`
	// Longest is how long its longest line takes, of reminders that go one after another.
	Longest float64 `json:"longest,omitempty"`
}

// Limit is a rate that all flows share which give its name.
type Limit struct {
	Name string  `json:"name"`
	Rate float64 `json:"rate"`
}

// Batch is reminders whose deadlines are spread evenly over a period.
type Batch struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
	// Ready could be called now. Waiting more must first wait for something else, such as a retry.
	Ready   int64 `json:"ready"`
	Waiting int64 `json:"waiting,omitempty"`
	// Lost more are known to wait for too long.
	Lost int64 `json:"lost,omitempty"`
}

// With returns a batch that has both, with the same mean and variance.
func (b Batch) With(o Batch) Batch {
	var count, sum, squares float64
	for _, part := range []Batch{b, o} {
		n, mean, width := float64(part.Ready+part.Waiting), (part.From+part.To)/2-b.From, part.To-part.From
		count, sum, squares = count+n, sum+n*mean, squares+n*(mean*mean+width*width/12)
	}
	mean := sum / count
	reach := math.Sqrt(3 * max(squares/count-mean*mean, 0))
	return Batch{max(b.From+mean-reach, min(b.From, o.From)), min(b.From+mean+reach, max(b.To, o.To)), b.Ready + o.Ready, b.Waiting + o.Waiting, b.Lost + o.Lost}
}

// Outlook is what becomes of a flow.
type Outlook struct {
	// Drain is when nothing is ready any more, or nil if that is never.
	Drain *float64
	// Missed counts, for each batch, the deadlines that pass first.
	Missed []int64
}

// AtRisk adds Missed up.
func (o Outlook) AtRisk() (n int64) {
	for _, missed := range o.Missed {
		n += missed
	}
	return n
}

// Where nothing can be projected, a deadline counts as missed if it is this near.
const (
	StoppedHorizon = 3600
	waitingHorizon = 300
)

const (
	shortestStep = 0.25
	horizon      = 90 * 86400
	// patience is how many times longer than today's backlog the arrivals behind it may take to drain.
	patience = 50
	// crowd is how many flows make the steps coarse.
	crowd = 200
	drop  = 1e-6
)

// Run returns an outlook for each flow.
func Run(flows []Flow) []Outlook {
	outlooks, budgets := make([]Outlook, len(flows)), map[string]*budget{}
	var moving []*queue
	for i := range flows {
		if q := newQueue(&flows[i], &outlooks[i]); q != nil {
			q.join(budgets)
			moving = append(moving, q)
		}
	}
	growth := 0.005
	if len(moving) > crowd {
		growth = 0.05
	}
	backlogEnd := 0.0
	for t, active := 0.0, moving; t < horizon; {
		step := max(shortestStep, t*growth)
		for _, b := range budgets {
			b.tokens = b.rate * step
		}
		serve(active, len(moving), t, step)
		t += step
		var unfinished, backlog bool
		active, unfinished, backlog = review(active, t)
		if backlog {
			backlogEnd = t
		}
		if !unfinished || t > patience*max(backlogEnd, 1) {
			break
		}
	}
	for _, q := range moving {
		for i, missed := range q.missed {
			q.outlook.Missed[i] += int64(math.Round(missed))
		}
	}
	for i, f := range flows {
		if drain := outlooks[i].Drain; drain != nil {
			*drain = max(*drain, f.Longest)
		}
	}
	return outlooks
}

type budget struct {
	rate, tokens float64
	flows        int
}

// serve gives one step's tokens to the most urgent work, a little at a time.
func serve(active []*queue, flows int, t, step float64) {
	line := make(byUrgency, 0, len(active))
	for _, q := range active {
		q.begin(t, step)
		line = append(line, q)
	}
	heap.Init(&line)
	// A budget that all flows share, once it is spent, ends the step for all.
	spent := func(b *budget) bool { return b.tokens <= drop && b.flows == flows }
	for line.Len() > 0 && !slices.ContainsFunc(line[0].budgets, spent) {
		if line[0].take(t+step, step) {
			heap.Fix(&line, 0)
		} else {
			heap.Pop(&line)
		}
	}
}

// review notes which queues have drained. It returns those that still use tokens, whether any
// is yet to drain, and whether any has some of today's work left.
func review(active []*queue, t float64) (still []*queue, unfinished, backlog bool) {
	for _, q := range active {
		old := q.left() > drop
		if q.outlook.Drain == nil && !old && q.arrived(t) < 1 {
			q.outlook.Drain = new(t)
		}
		unfinished, backlog = unfinished || q.outlook.Drain == nil, backlog || old
		if old || q.Arrivals > 0 {
			still = append(still, q)
		}
	}
	return still, unfinished, backlog
}

type byUrgency []*queue

func (h byUrgency) Len() int      { return len(h) }
func (h byUrgency) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *byUrgency) Push(q any)   { *h = append(*h, q.(*queue)) }

func (h byUrgency) Less(i, j int) bool {
	if a, b := h[i].urgency, h[j].urgency; a != b {
		return a < b
	}
	return h[i].served < h[j].served
}

func (h *byUrgency) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
