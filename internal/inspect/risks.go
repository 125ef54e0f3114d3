package inspect

import (
	"cmp"
	"context"
	"slices"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/statestore"
)

// standing is a waiting reminder's place among those with a deadline in the same period.
// The last are those that miss it.
type standing struct {
	// turn is zero for one that is ready.
	turn    int
	expires contract.Instant
	shard   int32
	seq     uint64
}

func standingOf(state delivery.State, shard int32, l statestore.Listed) standing {
	s := standing{expires: l.Expires, shard: shard, seq: l.Seq}
	if state != delivery.Eligible {
		s.turn = 1
	}
	return s
}

func (s standing) compare(o standing) int {
	return cmp.Or(s.turn-o.turn, cmp.Compare(s.expires, o.expires), cmp.Compare(s.seq, o.seq), cmp.Compare(s.shard, o.shard))
}

// risks turns a forecast's counts into reminders.
type risks map[query.Scope][]*risk

type risk struct {
	query.Risk
	members []standing
}

func (rs risks) find(lane query.Scope, expires contract.Instant) *risk {
	for _, r := range rs[lane] {
		if r.From <= expires && expires < r.To {
			return r
		}
	}
	return nil
}

func (rs risks) has(lane query.Scope, s standing) bool {
	r := rs.find(lane, s.expires)
	if r == nil {
		return false
	}
	_, found := slices.BinarySearchFunc(r.members, s, standing.compare)
	return found
}

// findRisks takes those of the counts that are this processor's.
func (v *View) findRisks(ctx context.Context, counts []query.Risk) (risks, error) {
	rs := risks{}
	for _, count := range counts {
		if len(v.Shards) > 0 && count.Instance == v.Shards[0].Owner {
			rs[count.Scope] = append(rs[count.Scope], &risk{Risk: count})
		}
	}
	if len(rs) == 0 {
		return rs, nil
	}
	err := v.eachPendingGroup(func(s Shard, g statestore.Group) error {
		lane := query.Scope{Destination: g.Destination, Region: g.Region}
		if !g.State.WaitsForCall() || !g.Due() || rs[lane] == nil {
			return nil
		}
		return s.Store.List(g, statestore.Cursor{}, func(l statestore.Listed) error {
			if r := rs.find(lane, l.Expires); r != nil {
				r.members = append(r.members, standingOf(g.State, s.Number, l))
			}
			return ctx.Err()
		})
	})
	for _, list := range rs {
		for _, r := range list {
			slices.SortFunc(r.members, standing.compare)
			r.members = r.members[max(int64(len(r.members))-max(r.Count, 0), 0):]
		}
	}
	return rs, err
}
