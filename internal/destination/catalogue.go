// Package destination describes the receivers that reminders are sent to. A Spec
// is one as written, a Compiler checks it, and a Catalogue holds the results. Those
// that are data instead are kept in a Table, and take the rest from a Template.
package destination

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/sender"
)

// Destination is one receiver's settings, split by who uses them.
type Destination struct {
	Policy   delivery.Policy
	Limits   admission.Limits
	Endpoint *sender.Endpoint
	// Warnings are about settings that work, but hardly as they were meant to.
	Warnings []*Error
}

// Catalogue is every destination by name. Only its table changes: a reload makes a new one.
type Catalogue struct {
	// Template and Table are nil without managed_destinations.
	Template *Template
	Table    *Table

	byName   map[string]*Destination
	folded   map[string]bool
	fallback delivery.Policy
}

// NewCatalogue takes over byName. fallback governs reminders whose destination is not in it.
func NewCatalogue(byName map[string]*Destination, fallback delivery.Policy) *Catalogue {
	c := &Catalogue{byName: byName, folded: make(map[string]bool, len(byName)), fallback: fallback}
	for name := range byName {
		c.folded[contract.FoldName(name)] = true
	}
	return c
}

// Get returns a destination, or nil. One that is managed has no Endpoint; Open gives it that.
func (c *Catalogue) Get(name string) *Destination {
	if d := c.byName[name]; d != nil {
		return d
	}
	if m := c.Managed(name); m != nil {
		key := tunedKey{tuning: m.tuning, at: m.Switch}
		if m.Reused {
			key.since = m.Created
		}
		return c.Template.tune(key).Destination
	}
	return nil
}

// Managed returns the data that a name stands for, even if that has been deleted, or nil. The file goes first.
func (c *Catalogue) Managed(name string) *Managed {
	if c.Table == nil || c.InFile(name) {
		return nil
	}
	return c.Table.Get(name)
}

// Misfit starts the error of a managed destination that a reload has made wrong.
const Misfit = "it no longer fits the configuration"

// Open compiles a managed destination that exists. The error says why it cannot be called, and the fix.
func (c *Catalogue) Open(m *Managed) (*Destination, error) {
	s, err := m.Open()
	if err != nil {
		return nil, err
	}
	d, err := c.Template.Compile(m.Name, s)
	if err != nil {
		return nil, fmt.Errorf("%s (%w); mend that, or put it again", Misfit, err)
	}
	return d, nil
}

// InFile reports whether the file has a name, in any case.
func (c *Catalogue) InFile(name string) bool { return c.folded[contract.FoldName(name)] }

// Len is the number of destinations in the file.
func (c *Catalogue) Len() int { return len(c.byName) }

// Sole reports whether there can be only one.
func (c *Catalogue) Sole() bool { return len(c.byName) == 1 && c.Table == nil }

// Names returns those in the file, sorted.
func (c *Catalogue) Names() []string { return slices.Sorted(maps.Keys(c.byName)) }

// PolicyFor returns a destination's policy, or the fallback if there is no such destination.
func (c *Catalogue) PolicyFor(name string) *delivery.Policy {
	if d := c.Get(name); d != nil {
		return &d.Policy
	}
	return &c.fallback
}

// Succeeding returns a copy to take the place of one that is running. It has that one's table, and its
// settings that no destination can override. fallback is the copy's own.
func (c *Catalogue) Succeeding(running *Catalogue) (copied *Catalogue, fallback delivery.Policy) {
	byName, shared := make(map[string]*Destination, len(c.byName)), running.fallback
	for name, d := range c.byName {
		byName[name] = new(*d)
		byName[name].Policy = withShared(d.Policy, shared)
	}
	copied = NewCatalogue(byName, withShared(c.fallback, shared))
	if running.Table != nil {
		copied.Table, copied.Template = running.Table, cmp.Or(c.Template, running.Template).withShared(shared)
	}
	return copied, copied.fallback
}

func withShared(p, shared delivery.Policy) delivery.Policy {
	p.Tiers, p.RouterGrace, p.AnswerRepeats = shared.Tiers, shared.RouterGrace, shared.AnswerRepeats
	return p
}
