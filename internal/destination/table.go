package destination

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/btree"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

// Managed is one version of a destination that is data. Once in a Table it never changes. Its settings
// stay sealed there, and are opened whenever it has work.
type Managed struct {
	Name string
	// Version counts its changes, and ChangeID names the last.
	Version  int64
	ChangeID string
	// Edition is the Version at which it was last put or enabled. Calls to an earlier one say nothing of it.
	Edition int64
	Switch  delivery.Switch
	// Reused says that one of this name was deleted before it was Created.
	Reused bool
	// FailingSince is zero unless every call has failed since then.
	Created, Changed, FailingSince contract.Instant
	// Disabling is nil unless it is disabled.
	Disabling *Disabling

	KeyID  string
	Sealed []byte
	// Fault is why it cannot be opened, and the fix. Host is empty then.
	Fault  error
	Host   string
	key    *Key
	tuning string
	// folded is set by the Table.
	folded string
}

// Disabling is when and why a destination was switched off.
type Disabling struct {
	At    time.Time `json:"at"`
	Actor string    `json:"actor"`
	Note  string    `json:"note,omitempty"`
	// Automatic says that disable_when or disable_after did it.
	Automatic bool `json:"automatic"`
}

// Exists takes nil, and is false for one that has been deleted.
func (m *Managed) Exists() bool { return m != nil && m.Switch != delivery.Deleted }

// Table has the latest version of each managed destination, under its name in any case.
// It is safe for concurrent use.
type Table struct {
	mu     sync.RWMutex
	byName map[string]*Managed
	// These list some of those that exist, by name.
	lists [listCount]*btree.BTreeG[*Managed]
	// sealedWith counts those that exist by their KeyID.
	sealedWith map[string]int
}

// List is one of a Table's.
type List uint8

// The lists. Failing has only those that are on, and Faulty those that cannot be opened.
const (
	All List = iota
	Enabled
	Disabled
	Failing
	Faulty
	listCount
)

func (l List) has(m *Managed) bool {
	on := m.Switch == delivery.On
	return m.Exists() && [...]bool{All: true, Enabled: on, Disabled: !on, Failing: on && m.FailingSince != 0, Faulty: m.Fault != nil}[l]
}

// NewTable returns an empty one.
func NewTable() *Table {
	t := &Table{byName: map[string]*Managed{}, sealedWith: map[string]int{}}
	for l := range t.lists {
		t.lists[l] = btree.NewG(32, func(a, b *Managed) bool { return a.folded < b.folded })
	}
	return t
}

// Get returns nil for a name that has never been put. One that has been deleted is remembered.
func (t *Table) Get(name string) *Managed {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if m := t.byName[name]; m != nil {
		return m
	}
	return t.byName[contract.FoldName(name)]
}

// Spelling returns the name of one that exists as it was first put, or "".
func (t *Table) Spelling(name string) string {
	if m := t.Get(name); m.Exists() {
		return m.Name
	}
	return ""
}

// Put takes over m, in place of any other version.
func (t *Table) Put(m *Managed) {
	m.folded = contract.FoldName(m.Name)
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.byName[m.folded]
	t.byName[m.folded] = m
	for l := range listCount {
		if l.has(m) {
			t.lists[l].ReplaceOrInsert(m)
		} else if old != nil && l.has(old) {
			t.lists[l].Delete(old)
		}
	}
	if m.Exists() {
		t.sealedWith[m.KeyID]++
	}
	if old.Exists() {
		t.sealedWith[old.KeyID]--
	}
}

// Everything returns them all by name, with those that have been deleted.
func (t *Table) Everything() []*Managed {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.SortedFunc(maps.Values(t.byName), func(a, b *Managed) int { return cmp.Compare(a.folded, b.folded) })
}

// Count returns a list's length.
func (t *Table) Count(l List) int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.lists[l].Len()
}

// SealedWith counts the destinations that need each key, by its ID.
func (t *Table) SealedWith() map[string]int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	counts := maps.Clone(t.sealedWith)
	maps.DeleteFunc(counts, func(_ string, n int) bool { return n == 0 })
	return counts
}

// From visits a list as it is now, in order from a name on. It holds no lock meanwhile.
func (t *Table) From(l List, name string) iter.Seq[*Managed] {
	t.mu.Lock()
	defer t.mu.Unlock()
	list := t.lists[l].Clone() // which copies a node only when that is next written to
	return func(yield func(*Managed) bool) {
		list.AscendGreaterOrEqual(&Managed{folded: contract.FoldName(name)}, yield)
	}
}
