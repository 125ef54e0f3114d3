package config

import (
	"strings"
	"time"
	_ "time/tzdata" // a region's timezone must not depend on the host having zone files
	"unicode"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
)

// readRegions returns each region's time zone, or nil if it has none.
func (c *Config) readRegions(regions section) map[string]*time.Location {
	c.Regions = map[string]admission.Rate{}
	zones := map[string]*time.Location{}
	for _, e := range namedEntries(regions) {
		s := regions.member(e, regionKeys)
		c.Regions[e.key], zones[e.key] = readRate(s), readZone(s.get("timezone"))
	}
	return zones
}

// namedEntries returns the regions, destinations or types, whose names events give.
func namedEntries(s section) []entry {
	if !s.present() {
		return nil
	}
	named := entries(s.layers[0].node)
	seen := make(map[string]entry, len(named))
	for _, e := range named {
		fail := func(format string, args ...any) {
			s.l.fail(e.line, joinKey(s.place.path, shownKey(e.key)), format, args...)
		}
		folded := contract.FoldName(e.key)
		switch first, taken := seen[folded]; {
		case taken:
			fail("differs only by case from %s on line %d, and events may use any case; rename one", shownKey(first.key), first.line)
		case strings.Contains(e.key, "${"):
			fail("${…} is read in values only; write the name out")
		case e.key == "", len(e.key) > contract.MaxKeyBytes, e.key != strings.TrimSpace(e.key), strings.ContainsFunc(e.key, unicode.IsControl):
			fail("is not a usable name; use 1 to %d bytes with no control character and no space at either end", contract.MaxKeyBytes)
		}
		seen[folded] = e
	}
	return named
}

// readZone refuses Local, which would differ between processors.
func readZone(v value) *time.Location {
	name, given := v.resolve()
	if !given {
		return nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" || name == "localtime" {
		v.bad("a time zone", "write its IANA name, such as Europe/Berlin or UTC")
	}
	return zone
}

// defaultBurst is how much of a rate may be spent at once.
const defaultBurst = 100 * time.Millisecond

// readRate reads a section's rate and burst.
func readRate(s section) admission.Rate {
	rate, burst := s.get("rate"), s.get("burst")
	size := float64(burst.integer(1, maxCount))
	if burst.given() && !rate.given() {
		burst.fail("has no rate to go with; add one such as rate: 50/s, or write rate: none")
	}
	text, given := rate.resolve()
	if !given || rate.is("none") {
		return admission.Rate{}
	}
	perSecond, ok := parseRate(text)
	if !ok {
		rate.bad("a rate above zero", "write a count and a period, such as 50/s, 100/m or 1000/h, or none")
	}
	if size == 0 {
		size = max(1, perSecond/float64(time.Second/defaultBurst))
	}
	return admission.Rate{PerSecond: perSecond, Burst: size}
}
