package inspect

import (
	"errors"
	"io"
	"slices"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
)

// run is some of a shard's matches, all in one state.
type run struct {
	state delivery.State
	// count is negative if they must be visited to be counted.
	count int64
	// floor is a time that none is older than.
	floor contract.Instant
	// each visits them oldest first, until visit returns io.EOF.
	each func(from statestore.Cursor, visit func(statestore.Listed) error) error
	// furtherCopies counts those that an id of the filter has matched beyond its first.
	furtherCopies int64
}

func (r run) size() (n int64, err error) {
	if r.count >= 0 {
		return r.count, nil
	}
	err = r.each(statestore.Cursor{}, func(statestore.Listed) error { n++; return nil })
	return n, err
}

// matcher applies one filter to one shard. Everything that selects reminders goes through it.
type matcher struct {
	reading
	query.Filter
	// causes remembers which match.
	causes map[query.CauseKey]bool
}

// matches returns all that a filter selects.
func (r reading) matches(f query.Filter) ([]run, error) {
	m := matcher{r, f, map[query.CauseKey]bool{}}
	if f.Named() {
		return m.named()
	}
	// A scheduled reminder is late only if its timer has not fired.
	var overdue string
	if f.Late {
		var err error
		if overdue, err = r.shard.Store.OverdueTimer(m.lateBefore()); err != nil {
			return nil, err
		}
	}
	var runs []run
	for _, g := range r.shard.Store.GroupsWhere(func(g statestore.Group) bool {
		// An eligible one may read as deferred.
		named := len(f.State) == 0 || g.State == delivery.Eligible || slices.Contains(f.State, g.State.String())
		return named && m.takesState(g.State) && (!f.Late || g.State != delivery.Scheduled || overdue != "")
	}) {
		if labels, hidden := m.hiddenNames(r.groupLabels(g)); f.MatchesLabels(labels) {
			runs = append(runs, m.runOf(g, hidden))
		}
	}
	return runs, nil
}

// hiddenNames returns the labels that a group may have among its members. Names beyond those
// that are indexed share a group, and then each record must be read.
func (m matcher) hiddenNames(l query.Labels) (_ query.Labels, hidden bool) {
	if l.Region == statestore.Other && len(m.Region) > 0 && !slices.Contains(m.Region, statestore.Other) {
		l.Region, hidden = m.Region[0], true
	}
	if l.Type == statestore.Other && len(m.Type) > 0 && !slices.Contains(m.Type, statestore.Other) {
		l.Type, hidden = m.Type[0], true
	}
	return l, hidden
}

func (m matcher) takesState(state delivery.State) bool {
	return state != delivery.CancelledAhead && (!m.Late || state.Pending() || state == delivery.Scheduled) && (!m.AtRisk || state.WaitsForCall()) &&
		(len(m.Cause) == 0 || slices.Contains(query.FailedStates, state.String()))
}

func (m matcher) lateBefore() contract.Instant { return contract.At(m.Now.Add(-query.LateAfter)) }

func (m matcher) runOf(g statestore.Group, hidden bool) run {
	reads, count := hidden || len(m.Status)+len(m.Cause) > 0, g.Count
	if reads || m.Scans() {
		count = -1
	}
	return run{state: g.State, count: count, floor: g.Floor, each: func(from statestore.Cursor, visit func(statestore.Listed) error) error {
		records := m.shard.Store.Reader()
		defer records.Release()
		return m.shard.Store.List(g, from, func(l statestore.Listed) error {
			switch {
			case m.ctx.Err() != nil:
				return m.ctx.Err()
			case m.Late && l.Time() > m.lateBefore():
				return io.EOF
			case !m.takesTimes(g.State, query.Scope{Destination: g.Destination, Region: g.Region}, l):
				return nil
			case reads:
				if record, err := records.RecordAt(l.Seq); record == nil || err != nil || !m.takesRecord(record) {
					return err
				}
			}
			return visit(l)
		})
	}}
}

// takesTimes applies what the index has.
func (m matcher) takesTimes(state delivery.State, lane query.Scope, l statestore.Listed) bool {
	at := l.Changed
	switch m.TimeField {
	case "created":
		at = l.Created
	case "not_before":
		at = l.NotBefore
	case "deadline":
		at = l.Expires
	}
	return m.InPeriod(at) && (m.DeadlineBefore.IsZero() || l.Expires != 0 && l.Expires < contract.At(m.DeadlineBefore)) &&
		(!m.Late || max(l.Time(), l.NotBefore) <= m.lateBefore()) && (!m.AtRisk || m.risks.has(lane, standingOf(state, m.shard.Number, l)))
}

// takesRecord applies what only the record has.
func (m matcher) takesRecord(r *delivery.Record) bool {
	labels := m.labels(r.State, r.Reason, r.Destination, r.Region, r.Type)
	if slices.Contains(m.Region, statestore.Other) {
		labels.Region = m.shard.Store.IndexedRegion(r.Region)
	}
	if !m.MatchesLabels(labels) || len(m.Status) > 0 && !slices.Contains(m.Status, r.Status) {
		return false
	}
	if len(m.Cause) == 0 {
		return true
	}
	key := query.CauseOf(r)
	takes, known := m.causes[key]
	if !known {
		if takes = m.MatchesCause(key); len(m.causes) < maxRemembered {
			m.causes[key] = takes
		}
	}
	return takes
}

const maxRemembered = 1000

// named finds the reminders that a filter names, and keeps those that pass the rest of it.
func (m matcher) named() (runs []run, _ error) {
	byState, chosen := map[delivery.State][]statestore.Listed{}, map[string]bool{}
	for _, id := range m.IDs {
		chosen[id] = true
	}
	matched, further := map[string]bool{}, map[delivery.State]int64{}
	err := m.find(func(r *delivery.Record) error {
		name := r.EventID()
		if !chosen[name] {
			name = delivery.CopyName(name, r.Copy)
		}
		l, lane := statestore.ListedOf(r), query.Scope{Destination: r.Destination, Region: m.shard.Store.IndexedRegion(r.Region)}
		is := func(want, have string) bool { return want == "" || want == have }
		if is(m.Key, r.Key) && is(m.ProviderMessageID, r.ProviderMessageID) && (len(chosen) == 0 || chosen[name]) &&
			m.takesState(r.State) && m.takesTimes(r.State, lane, l) && m.takesRecord(r) {
			byState[r.State] = append(byState[r.State], l)
			if matched[name] {
				further[r.State]++
			}
			matched[name] = true
		}
		return m.ctx.Err()
	})
	for state, list := range byState {
		slices.SortFunc(list, func(a, b statestore.Listed) int { return a.Compare(b.Cursor) })
		runs = append(runs, run{state: state, count: int64(len(list)), furtherCopies: further[state], each: func(from statestore.Cursor, visit func(statestore.Listed) error) (err error) {
			first, _ := slices.BinarySearchFunc(list, from, statestore.Listed.Compare)
			for i := first; i < len(list) && err == nil; i++ {
				err = visit(list[i])
			}
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}})
	}
	return runs, err
}

func (m matcher) find(visit func(*delivery.Record) error) error {
	switch {
	case m.Key != "" && m.Homes > 0 && stream.Home([]byte(m.Key), m.Homes) != m.shard.Number:
		return nil
	case m.ProviderMessageID != "":
		return m.shard.Store.Find(statestore.ByProviderID, m.ProviderMessageID, visit)
	case m.Key != "":
		return m.shard.Store.Find(statestore.ByKey, m.Key, visit)
	}
	records := m.shard.Store.Reader()
	defer records.Release()
	seen := map[string]bool{}
	for _, name := range m.IDs {
		copies, err := copiesNamed(name, records)
		for i := 0; i < len(copies) && err == nil; i++ {
			if !seen[copies[i].ID] {
				seen[copies[i].ID], err = true, visit(copies[i])
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copiesNamed returns at least the reminders that an id or a CopyName stands for.
func copiesNamed(name string, records *statestore.Reader) ([]*delivery.Record, error) {
	first, err := records.Record(name)
	if id, number := delivery.SplitCopyName(name); first == nil && err == nil && number == 1 {
		first, err = records.Record(id)
	}
	if first == nil || err != nil {
		return nil, err
	}
	others, err := first.OtherCopies(records.Record)
	return append(others, first), err
}
