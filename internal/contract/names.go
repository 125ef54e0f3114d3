package contract

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/hbollon/go-edlib"
)

const (
	// maxListedNames is how many choices a refusal spells out.
	maxListedNames = 8
	// maxComparedNames bounds the search for a misspelt name, so that a stream
	// of bad records stays cheap beside thousands of destinations.
	maxComparedNames = 64
	// maxComparedBytes bounds each comparison, whose cost is quadratic.
	maxComparedBytes = 48
)

// FoldName returns the form in which two destination or region names are equal
// if they differ only by case.
func FoldName(name string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, name)
}

// BareName drops what tells the spellings of one of Duebell's own words apart, as
// in notBefore, "Not Before", not-before and NOT_BEFORE.
func BareName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// wordSet finds the place of a word in a list, however it is spelt.
type wordSet map[string]int

func newWordSet(words []string) wordSet {
	s := wordSet{}
	for i, word := range words {
		s[word], s[BareName(word)] = i, i
	}
	return s
}

func (s wordSet) find(word []byte) (int, bool) {
	i, ok := s[string(word)]
	if !ok {
		i, ok = s[BareName(string(word))]
	}
	return i, ok
}

// nameSet finds the configured spelling of a name given in any case.
type nameSet struct {
	sorted []string
	// spelling is keyed by each name both as configured and folded.
	spelling map[string]string
	// others, if set, finds the names that are not in the configuration.
	others NameFinder
}

// NameFinder returns the spelling of a managed destination's name, or "" if there is none.
type NameFinder func(name string) string

func newNameSet(kind string, names []string) (nameSet, error) {
	s := nameSet{sorted: slices.Sorted(slices.Values(names)), spelling: make(map[string]string, len(names))}
	for _, name := range s.sorted {
		if name == "" || len(name) > MaxKeyBytes {
			return s, fmt.Errorf("%s %s: a name has 1 to %d bytes", kind, quote(name), MaxKeyBytes)
		}
		folded := FoldName(name)
		if other, taken := s.spelling[folded]; taken {
			return s, fmt.Errorf("%ss %q and %q differ only by case; rename one", kind, other, name)
		}
		s.spelling[name], s.spelling[folded] = name, name
	}
	return s, nil
}

func (s nameSet) empty() bool { return len(s.sorted) == 0 }

func (s nameSet) find(name []byte) string {
	if found, ok := s.spelling[string(name)]; ok {
		return found
	}
	found := s.spelling[FoldName(string(name))]
	if found == "" && len(name) > 0 && s.others != nil {
		return s.others(string(name))
	}
	return found
}

// read returns "" for an absent field, and refuses a name outside the set.
func (s nameSet) read(f *fields, which field) string { return s.resolve(f, which, f.text(which)) }

func (s nameSet) resolve(f *fields, which field, name []byte) string {
	found := s.find(name)
	switch {
	case name == nil || found != "":
	case s.others != nil:
		refusal := violation("%s: %s is unknown; add it with duebell destinations put", which, quote(name))
		refusal.UnknownDestination = true
		f.refuse(refusal)
	case len(s.sorted) <= maxListedNames:
		f.refuse(violation("%s: %s is unknown; %s", which, quote(name), s.choices()))
	default:
		at, _ := slices.BinarySearch(s.sorted, string(name))
		from := max(0, min(at-maxComparedNames/2, len(s.sorted)-maxComparedNames))
		neighbors := s.sorted[from:min(from+maxComparedNames, len(s.sorted))]
		f.refuse(violation("%s: %s is unknown%s", which, quote(name), Hint("; the nearest is %s", string(name), neighbors)))
	}
	return found
}

func (s nameSet) choices() string {
	switch {
	case s.others != nil:
		return "name one of the configuration, or of duebell destinations list"
	case s.empty():
		return "none is configured"
	case len(s.sorted) > maxListedNames:
		return fmt.Sprintf("name one of the %d in the configuration", len(s.sorted))
	}
	return "use one of: " + strings.Join(s.sorted, ", ")
}

// Nearest returns the known name that word most likely stands for, or "" if none is near
// enough to be a slip. The earliest wins a tie.
func Nearest(word string, known []string) string {
	const shortestPart = 3
	bare := func(name string) string { return BareName(name[:min(len(name), maxComparedBytes)]) }
	word = bare(word)
	best, bestCost := "", 0
	for _, name := range known {
		candidate := bare(name)
		cost := edlib.OSADamerauLevenshteinDistance(word, candidate)
		near := cost <= (max(len(word), len(candidate))+1)/3
		if min(len(word), len(candidate)) >= shortestPart && (strings.Contains(candidate, word) || strings.Contains(word, candidate)) {
			// As in deadline for business_deadline.
			cost, near = min(cost, 2), true
		}
		if near && (best == "" || cost < bestCost) {
			best, bestCost = name, cost
		}
	}
	return best
}

// Hint puts the Nearest name into format. It is empty if there is none.
func Hint(format, word string, known []string) string {
	if nearest := Nearest(word, known); nearest != "" {
		return fmt.Sprintf(format, nearest)
	}
	return ""
}
