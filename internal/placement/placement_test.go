package placement

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

const cold = 1_000_000

// fleet plays plans out as processors do.
type fleet struct {
	t       rapid.TB
	shards  int32
	members []*Member
	// coldStarts counts shards given to a member without their rows, builds the copies made
	// from nothing, and moves the changes of owner.
	coldStarts, builds, moves int
}

func (f *fleet) join(standbys int) *Member {
	m := &Member{Report: Report{Standbys: standbys, Behind: map[int32]int64{}}}
	for shard := range f.shards {
		m.Behind[shard] = cold
	}
	f.members = append(f.members, m)
	return m
}

func (f *fleet) remove(m *Member) {
	f.members = slices.DeleteFunc(f.members, func(other *Member) bool { return other == m })
	m.Stage, m.Owns, m.Follows, m.Awaits = Staying, nil, nil, nil
	f.age(m)
}

// age puts the copies that a member does not keep up behind.
func (f *fleet) age(m *Member) {
	for _, shard := range m.Rows {
		if !slices.Contains(m.Owns, shard) && !slices.Contains(m.Follows, shard) {
			m.Behind[shard] = cold / 100
		}
	}
}

func warmUp(m *Member, shard int32) (changed bool) {
	changed = m.Behind[shard] > 0
	delete(m.Behind, shard)
	if !slices.Contains(m.Rows, shard) {
		m.Rows = append(m.Rows, shard)
	}
	return changed
}

// rebalance goes on for as long as a member has let a shard go.
func (f *fleet) rebalance() {
	for round, again := 0, true; again; round++ {
		if again = false; round > 4 {
			f.t.Fatalf("shards keep moving")
		}
		var members []Member
		for _, m := range f.members {
			members = append(members, *m)
		}
		for i, part := range Plan(f.shards, members) {
			m := f.members[i]
			for _, shard := range part.Owns {
				f.give(m, shard, members)
			}
			again = again || slices.ContainsFunc(m.Owns, func(shard int32) bool { return !slices.Contains(part.Owns, shard) })
			had := m.Owns
			m.Owns, m.Follows, m.Awaits = part.Owns, part.Follows, part.Awaits
			if !slices.ContainsFunc(had, func(shard int32) bool { return !slices.Contains(part.Owns, shard) }) {
				f.age(m)
			}
		}
	}
}

func (f *fleet) give(m *Member, shard int32, before []Member) {
	if slices.Contains(m.Owns, shard) {
		return
	}
	if slices.ContainsFunc(before, func(other Member) bool { return slices.Contains(other.Owns, shard) }) {
		f.t.Fatalf("shard %d is given away while its owner has it", shard)
	}
	f.moves++
	if m.Behind[shard] > 0 {
		f.coldStarts++
	}
}

// catchUp warms the copies that are owned or followed. Patient members build none from nothing.
func (f *fleet) catchUp(patient bool) (changed bool) {
	for _, m := range f.members {
		for _, shard := range m.Owns {
			warmUp(m, shard)
		}
		for _, shard := range m.Follows {
			if !slices.Contains(m.Rows, shard) {
				if patient {
					continue
				}
				f.builds++
			}
			changed = warmUp(m, shard) || changed
		}
	}
	return changed
}

func (f *fleet) settle(patient bool) {
	f.rebalance()
	for round := 0; f.catchUp(patient); round++ {
		if f.rebalance(); round > 6 {
			f.t.Fatalf("copies keep moving")
		}
	}
}

func settled(t rapid.TB, shards int32, size, standbys int) *fleet {
	f := &fleet{t: t, shards: shards}
	for range size {
		f.join(standbys)
		f.settle(false)
	}
	f.coldStarts, f.builds, f.moves = 0, 0, 0
	return f
}

func (f *fleet) expectEven(standbys int) {
	owners, copies := map[int32]int{}, map[int32]int{}
	for _, m := range f.members {
		if least := int(f.shards) / len(f.members); len(m.Owns) < least || len(m.Owns) > least+1 || len(m.Awaits) > 0 {
			f.t.Fatalf("one of %d members has %v, and awaits %v", len(f.members), m.Owns, m.Awaits)
		}
		for _, shard := range m.Owns {
			owners[shard]++
		}
		for _, shard := range m.Follows {
			copies[shard]++
		}
	}
	for shard := range f.shards {
		if owners[shard] != 1 || copies[shard] != min(standbys, len(f.members)-1) {
			f.t.Fatalf("shard %d has %d owners and %d standbys", shard, owners[shard], copies[shard])
		}
	}
}

func (f *fleet) stop(m *Member, patient bool) {
	m.Stage = Leaving
	if f.settle(patient); len(m.Owns) > 0 {
		f.t.Fatalf("a leaving member still has %v", m.Owns)
	}
	f.remove(m)
	f.settle(patient)
}

func TestPlannedChangesEndEvenAndNeverWaitForARestore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		standbys := rapid.IntRange(0, 2).Draw(t, "standbys")
		f := settled(t, rapid.Int32Range(1, 24).Draw(t, "shards"), 1, standbys)
		var away []*Member
		for range rapid.IntRange(1, 12).Draw(t, "changes") {
			switch change := rapid.IntRange(0, 3).Draw(t, "change"); {
			case change == 0 && len(f.members) > 1:
				m := rapid.SampledFrom(f.members).Draw(t, "leaver")
				f.stop(m, false)
				away = append(away, m)
			case change == 1 && len(away) > 0:
				f.members, away = append(f.members, away[0]), away[1:]
			default:
				f.join(standbys)
			}
			f.settle(false)
			f.expectEven(standbys)
		}
		if f.coldStarts > 0 {
			t.Fatalf("%d shards went to a copy that was not warm", f.coldStarts)
		}
	})
}

func TestARollingRestartUsesTheCopiesThatExist(t *testing.T) {
	for size := 2; size <= 6; size++ {
		f := settled(t, 12, size, 1)
		for _, m := range slices.Concat(f.members, f.members) {
			f.stop(m, true)
			f.members = append(f.members, m)
			f.settle(false)
			f.expectEven(1)
		}
		// In a larger fleet some copies are moved, to keep their number even.
		if f.coldStarts > 0 || size <= 3 && f.builds > 0 || f.builds > size {
			t.Errorf("%d members: %d cold starts and %d new copies", size, f.coldStarts, f.builds)
		}
	}
}

func TestACrashedMembersShardsGoToTheirStandbysAtOnce(t *testing.T) {
	f := settled(t, 12, 3, 1)
	f.remove(f.members[0])
	if f.rebalance(); f.coldStarts > 0 || len(f.members[0].Owns)+len(f.members[1].Owns) != 12 {
		t.Errorf("%d cold starts; the others have %v and %v", f.coldStarts, f.members[0].Owns, f.members[1].Owns)
	}
}

func TestAMemberThatIsBackAtOnceGetsItsOwnShards(t *testing.T) {
	f := settled(t, 12, 3, 1)
	m := f.members[1]
	had := m.Owns
	m.Owns, m.Follows = nil, nil
	if f.rebalance(); !slices.Equal(m.Owns, had) || f.moves != len(had) {
		t.Errorf("it had %v, and has %v after %d moves", had, m.Owns, f.moves)
	}
}

func TestAShardLeavesAnOwnerThatIsRestoringForADiskThatHasIt(t *testing.T) {
	f := settled(t, 4, 2, 0)
	first, second := f.members[0], f.members[1]
	had := second.Owns
	f.remove(second)
	for _, shard := range had {
		first.Behind[shard] = cold
	}
	f.rebalance()
	f.members = append(f.members, second)
	if f.rebalance(); !slices.Equal(second.Owns, had) {
		t.Errorf("it had %v, and has %v", had, second.Owns)
	}
}

func TestALeavingMemberWaitsForAWarmCopyUntilItIsGone(t *testing.T) {
	f := settled(t, 2, 1, 0)
	leaver, other := f.members[0], f.join(0)
	leaver.Stage = Leaving
	parts := Plan(2, []Member{*leaver, *other})
	if len(parts[0].Owns) != 2 || parts[0].Others != 1 || len(parts[1].Urgent) != 2 {
		t.Errorf("%+v", parts)
	}
	leaver.Stage = Gone
	if f.rebalance(); len(other.Owns) != 2 {
		t.Errorf("the other has %v", other.Owns)
	}
}

func TestAFullDiskGetsNoNewCopy(t *testing.T) {
	f := settled(t, 12, 3, 1)
	full := f.members[0]
	full.Full, full.Follows, full.Rows = true, nil, slices.Clone(full.Owns)
	for shard := range f.shards {
		if !slices.Contains(full.Owns, shard) {
			full.Behind[shard] = cold
		}
	}
	f.settle(false)
	f.expectEven(1)
	f.stop(f.members[1], false)
	if len(full.Rows) != 4 || len(f.members[1].Owns) != 8 {
		t.Errorf("the full disk has %v, and the other member %v", full.Rows, f.members[1].Owns)
	}
}

func TestOfTwoClaimsTheLaterStands(t *testing.T) {
	parts := Plan(2, []Member{{Owns: []int32{0, 7}, Generation: 3}, {Owns: []int32{0}, Generation: 4}})
	if got := fmt.Sprint(parts[0].Owns, parts[1].Owns); got != "[1] [0]" {
		t.Error(got)
	}
}
