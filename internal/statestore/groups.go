package statestore

import (
	"cmp"
	"io"
	"slices"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/wire"
)

// Group is the reminders of a shard that are alike in all five labels. Every
// record is in exactly one, which counts it and lists it, oldest first.
type Group struct {
	State                     delivery.State
	Reason                    delivery.Reason
	Destination, Region, Type string
	Count                     int64
	// Floor is a time that no member is older than.
	Floor contract.Instant

	key groupKey
}

// Due reports whether the members are due and not settled. Those that wait for their window are not due yet.
func (g Group) Due() bool { return g.State.Pending() && g.Reason != delivery.OutsideWindow }

// Parked reports whether they wait for an earlier reminder of their key.
func (g Group) Parked() bool { return g.Reason == delivery.WaitingForKey }

type groupKey struct {
	state  delivery.State
	reason delivery.Reason
	lane   laneKey
	kind   uint32
}

func (g groupKey) append(b []byte) []byte {
	return order.AppendUint32(g.lane.append(append(b, byte(g.state), byte(g.reason))), g.kind)
}

func (g groupKey) compare(o groupKey) int {
	return cmp.Or(cmp.Compare(g.state, o.state), cmp.Compare(g.reason, o.reason),
		cmp.Compare(g.lane.destination, o.lane.destination), cmp.Compare(g.lane.region, o.lane.region), cmp.Compare(g.kind, o.kind))
}

type groupTally struct {
	count int64
	// floor is at or before the first entry. Scans start there, and so skip what
	// has been removed from the front.
	floor Cursor
	// added counts insertions, so that a reader can tell whether it may raise floor.
	added uint64
}

// Listed is a reminder in its group's list, with the times that filters need.
// Its Time is what its age counts from.
type Listed struct {
	Cursor
	ID                                   string
	Created, Changed, NotBefore, Expires contract.Instant
}

// ListedOf returns a record as its group lists it.
func ListedOf(r *delivery.Record) Listed {
	since := r.Changed
	switch {
	case r.State == delivery.Scheduled:
		since = r.Created
	case r.WaitsForWindow():
		since = max(r.NotBefore, r.Created)
	case r.State.Pending():
		since = max(r.NotBefore, r.Created, r.Opens)
	}
	return Listed{Cursor{rankOf(since), r.Seq}, r.ID, r.Created, r.Changed, r.NotBefore, r.Expires}
}

// ListCursor returns a record's place in its group's list.
func ListCursor(r *delivery.Record) Cursor { return ListedOf(r).Cursor }

func (l Listed) appendValue(b []byte) []byte {
	w := wire.Writer(append(b, rowVersion))
	for _, t := range [...]contract.Instant{l.Created - l.Time(), l.Changed - l.Time(), l.NotBefore, l.Expires} {
		w.Int(int64(t))
	}
	w.String(l.ID)
	return w
}

func readListed(key, value []byte) (Listed, error) {
	in := wire.NewReader("list entry", rowVersion, value)
	l := Listed{Cursor: readCursor(key)}
	l.Created, l.Changed = l.Time()+contract.Instant(in.Int()), l.Time()+contract.Instant(in.Int())
	l.NotBefore, l.Expires, l.ID = contract.Instant(in.Int()), contract.Instant(in.Int()), in.String()
	return l, in.Done()
}

func (s *Shard) listKey(b []byte, g groupKey, c Cursor) []byte {
	return c.append(g.append(s.table(b, tableList)))
}

// Groups returns the groups that have members. Their order depends only on what was
// stored, so that a simulated run can be repeated.
func (s *Shard) Groups() []Group { return s.GroupsWhere(func(Group) bool { return true }) }

// GroupsWhere returns some of them. keep is not given their names, and must not use the shard.
// Each destination has groups of its own, so this saves most of the work where there are many.
func (s *Shard) GroupsWhere(keep func(Group) bool) []Group {
	s.mu.Lock()
	defer s.mu.Unlock()
	names, groups := s.store.names, []Group{}
	for key, tally := range s.groups {
		if g := (Group{State: key.state, Reason: key.reason, Count: tally.count, Floor: tally.floor.Time(), key: key}); g.Count > 0 && keep(g) {
			g.Destination, g.Region, g.Type = names.text(destinationName, key.lane.destination), names.text(regionName, key.lane.region), names.text(typeName, key.kind)
			groups = append(groups, g)
		}
	}
	slices.SortFunc(groups, func(a, b Group) int { return a.key.compare(b.key) })
	return groups
}

// List visits a group's members, oldest first, starting at from, until visit
// returns io.EOF.
func (s *Shard) List(g Group, from Cursor, visit func(Listed) error) error {
	s.mu.Lock()
	tally := s.groups[g.key]
	if tally == nil {
		s.mu.Unlock()
		return nil
	}
	seen := *tally
	s.mu.Unlock()

	atFront := from.Compare(seen.floor) <= 0
	if atFront {
		from = seen.floor
	}
	return s.store.scan(g.key.append(s.table(nil, tableList)), from.append(nil), func(key, value []byte) error {
		listed, err := readListed(key, value)
		if err != nil {
			return err
		}
		if atFront {
			atFront = false
			s.mu.Lock()
			if tally.added == seen.added {
				tally.floor = listed.Cursor
			}
			s.mu.Unlock()
		}
		return visit(listed)
	})
}

// Oldest returns the time of a group's oldest member, or zero.
func (s *Shard) Oldest(g Group) (oldest contract.Instant, err error) {
	err = s.List(g, Cursor{}, func(l Listed) error {
		oldest = l.Time()
		return io.EOF
	})
	return oldest, err
}
