// Package placement decides which processor owns each shard, and which keep standby copies.
// It is pure: the group's leader calls Plan at every rebalance.
//
// Each shard has a home, and homes are spread evenly. A shard that is being served moves only
// to a copy that is warm, so its home first follows the changelog and then asks for another plan.
package placement

import (
	"cmp"
	"slices"
)

// Stage is how far a member is with a clean stop.
type Stage string

// The stages.
const (
	Staying Stage = ""
	// Leaving keeps each shard until another copy is warm, and Gone no longer waits for that.
	Leaving Stage = "leaving"
	Gone    Stage = "gone"
)

// Report is what a member says of itself. Members of different builds exchange it as JSON.
type Report struct {
	Stage Stage `json:"stage,omitempty"`
	// Standbys is its setting.
	Standbys int `json:"standbys"`
	// Full says that its disk takes no further copy.
	Full bool `json:"full,omitempty"`
	// Behind is how many offsets of each shard it would have to restore. It omits those that are warm.
	Behind map[int32]int64 `json:"behind,omitempty"`
	// Rows lists the shards that its disk has anything of.
	Rows []int32 `json:"rows,omitempty"`
	// Follows and Awaits are from its last Part.
	Follows []int32 `json:"follows,omitempty"`
	Awaits  []int32 `json:"awaits,omitempty"`
}

// Member is one processor in a rebalance.
type Member struct {
	Report
	// Owns is what it says that it has, and Generation when it was last told so.
	Owns       []int32
	Generation int32
}

// Part is one member's part of a plan.
type Part struct {
	// Owns travels as the group's own assignment.
	Owns []int32 `json:"-"`
	// Follows lists the shards to keep a copy of. Awaits lists those of them that it will be
	// given, and Urgent those that a leaving owner waits to give it.
	Follows []int32 `json:"follows,omitempty"`
	Awaits  []int32 `json:"awaits,omitempty"`
	Urgent  []int32 `json:"urgent,omitempty"`
	// Others counts the other members that stay.
	Others int `json:"others,omitempty"`
}

// member is one with its part so far.
type member struct {
	Member
	part *Part
	// quota is how many homes it should have. The rest count what it has been given.
	quota, homes, standbys int
}

func (m *member) warm(shard int32) bool    { return m.Behind[shard] == 0 }
func (m *member) has(shard int32) bool     { return slices.Contains(m.Rows, shard) }
func (m *member) follows(shard int32) bool { return slices.Contains(m.Follows, shard) }
func (m *member) mayCopy(shard int32) bool { return !m.Full || m.follows(shard) }

func (m *member) follow(shard int32) {
	if !slices.Contains(m.part.Follows, shard) {
		m.part.Follows = append(m.part.Follows, shard)
	}
}

type plan struct {
	staying []*member
	// owners and homes are by shard. Either may be nil.
	owners, homes []*member
	// standbys is how many each shard should have, and mostStandbys how many one member may.
	standbys, mostStandbys int
}

// Plan returns each member's part. A shard that one member has is never given to another
// in the same plan: it is given to nobody, and its owner asks for the next once it has let go.
func Plan(shards int32, members []Member) []Part {
	p, parts := plan{owners: make([]*member, shards), homes: make([]*member, shards)}, make([]Part, len(members))
	for i := range members {
		m := &member{Member: members[i], part: &parts[i]}
		if m.Stage == Staying {
			p.staying, p.standbys = append(p.staying, m), max(p.standbys, m.Standbys)
		}
		for _, shard := range m.Owns {
			if shard >= 0 && shard < shards && (p.owners[shard] == nil || p.owners[shard].Generation < m.Generation) {
				p.owners[shard] = m
			}
		}
	}
	for i := range parts {
		parts[i].Others = len(p.staying)
	}
	for _, m := range p.staying {
		m.part.Others--
	}
	if len(p.staying) > 0 {
		p.chooseHomes()
		// The slack lets copies stay where they are through a rolling restart.
		p.mostStandbys = (3*int(shards)*p.standbys + 2*len(p.staying) - 1) / (2 * len(p.staying))
	}
	for shard := range shards {
		p.place(shard)
	}
	return parts
}

// chooseHomes fills each quota with the shards that are quickest to get there.
func (p *plan) chooseHomes() {
	p.setQuotas()
	type move struct {
		shard int32
		to    *member
	}
	var moves []move
	for i := range p.homes {
		for _, m := range p.staying {
			if shard := int32(i); m.homes < m.quota && m.mayCopy(shard) {
				moves = append(moves, move{shard, m})
			}
		}
	}
	fit := func(mv move) int { return rank(slices.Contains(mv.to.Awaits, mv.shard), mv.to.has(mv.shard)) }
	slices.SortStableFunc(moves, func(a, b move) int {
		return cmp.Or(cmp.Compare(a.to.Behind[a.shard], b.to.Behind[b.shard]), fit(a)-fit(b))
	})
	for _, mv := range moves {
		from := p.homes[mv.shard]
		if mv.to.homes >= mv.to.quota || from != nil && from.homes <= from.quota {
			continue
		}
		if from != nil {
			from.homes--
		}
		p.homes[mv.shard] = mv.to
		mv.to.homes++
	}
}

// setQuotas begins with each shard at home where it is. What is left of an even division
// goes to those that have most.
func (p *plan) setQuotas() {
	for shard, owner := range p.owners {
		if owner != nil && owner.Stage == Staying {
			p.homes[shard] = owner
			owner.homes++
		}
	}
	byLoad := slices.Clone(p.staying)
	slices.SortStableFunc(byLoad, func(a, b *member) int { return b.homes + len(b.Awaits) - a.homes - len(a.Awaits) })
	for i, m := range byLoad {
		m.quota = (len(p.homes) + len(byLoad) - 1 - i) / len(byLoad)
	}
}

func (p *plan) place(shard int32) {
	owner, home, next := p.owners[shard], p.homes[shard], p.nextOwner(shard)
	if owner == nil || owner == next {
		if owner = next; owner != nil {
			owner.part.Owns = append(owner.part.Owns, shard)
		}
	} else {
		next.follow(shard)
	}
	if home != nil && home != owner {
		home.follow(shard)
		home.part.Awaits = append(home.part.Awaits, shard)
		if owner.Stage != Staying {
			home.part.Urgent = append(home.part.Urgent, shard)
		}
	}
	p.chooseStandbys(shard, next, cmp.Or(home, next))
}

// nextOwner returns who should have a shard now, which is nil only if nobody stays.
func (p *plan) nextOwner(shard int32) *member {
	owner, home := p.owners[shard], p.homes[shard]
	if len(p.staying) == 0 {
		return owner
	}
	nearest := slices.MinFunc(p.staying, func(a, b *member) int {
		return cmp.Or(cmp.Compare(a.Behind[shard], b.Behind[shard]), rank(a == home, !a.Full)-rank(b == home, !b.Full), len(a.part.Owns)-len(b.part.Owns))
	})
	switch {
	case owner == nil, owner.Stage == Gone:
	case nearest.warm(shard) && (nearest == home || owner.Stage == Leaving):
	case nearest.Behind[shard] < owner.Behind[shard]/2: // the owner is still restoring
	default:
		return owner
	}
	return nearest
}

func (p *plan) chooseStandbys(shard int32, owner, home *member) {
	able := slices.DeleteFunc(slices.Clone(p.staying), func(m *member) bool { return m == home || m.Standbys == 0 || !m.mayCopy(shard) })
	fit := func(m *member) int {
		return rank(m.standbys < p.mostStandbys, m.has(shard), m.warm(shard), m.follows(shard))
	}
	slices.SortStableFunc(able, func(a, b *member) int { return cmp.Or(fit(a)-fit(b), a.standbys-b.standbys) })
	warm := 0
	if home != owner && home.warm(shard) {
		warm++
	}
	for i, m := range able {
		chosen := i < p.standbys
		if chosen {
			m.standbys++
		}
		// A copy that is to go stays until those that replace it are warm.
		if m != owner && (chosen || warm < p.standbys && m.follows(shard) && m.warm(shard)) {
			m.follow(shard)
			if m.warm(shard) {
				warm++
			}
		}
	}
}

// rank is lower for what has the merits, of which each outweighs all that follow.
func rank(merits ...bool) (n int) {
	for _, has := range merits {
		n *= 2
		if !has {
			n++
		}
	}
	return n
}
