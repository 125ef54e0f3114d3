package query

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Settings stands for those that all processors must share.
type Settings struct {
	Digest string `json:"digest"`
	// Parts has a digest for each top-level key that is set, and for each destination of a few.
	Parts map[string]string `json:"parts"`
	// Age is how long the processor has had them.
	Age float64 `json:"age_seconds"`
	// ReloadError is why the last reload failed. NeedRestart is what the last good one could not change.
	ReloadError string   `json:"reload_error,omitempty"`
	NeedRestart []string `json:"need_restart,omitempty"`
}

// Reloads is what came of having every processor read its file again.
type Reloads struct {
	// OK says that all did, and now have the same settings.
	OK         bool     `json:"ok"`
	Processors []Reload `json:"processors"`
}

// Reload is one processor's part. Digest is that of the settings in force.
type Reload struct {
	URL         string   `json:"url"`
	Instance    string   `json:"instance,omitempty"`
	Digest      string   `json:"digest,omitempty"`
	Error       string   `json:"error,omitempty"`
	NeedRestart []string `json:"need_restart,omitempty"`
}

// SettingsDifference says which processors have other shared settings than the rest, and in what. It is empty if none has.
func SettingsDifference(processors []Processor) (text string, parts []string) {
	urls, sets := map[string][]string{}, map[string]*Settings{}
	for _, p := range processors {
		if s := p.Settings; s != nil {
			urls[s.Digest], sets[s.Digest] = append(urls[s.Digest], p.URL), s
		}
	}
	if len(sets) < 2 {
		return "", nil
	}
	digests := slices.Sorted(maps.Keys(sets))
	slices.SortStableFunc(digests, func(a, b string) int { return len(urls[a]) - len(urls[b]) })
	var sides []string
	for _, digest := range digests {
		sides = append(sides, fmt.Sprintf("%s at %s", digest, strings.Join(urls[digest], ", ")))
		for name, sum := range sets[digest].Parts {
			if slices.ContainsFunc(digests, func(other string) bool { return sets[other].Parts[name] != sum }) {
				parts = append(parts, name)
			}
		}
	}
	slices.Sort(parts)
	parts = slices.Compact(parts)
	if slices.ContainsFunc(parts, func(name string) bool { return strings.HasPrefix(name, "destinations.") }) {
		parts = slices.DeleteFunc(parts, func(name string) bool { return name == "destinations" })
	}
	const most = 5
	if len(parts) > most {
		parts = append(parts[:most], "more")
	}
	return fmt.Sprintf("the processors' settings differ in %s: %s", strings.Join(parts, ", "), strings.Join(sides, ", and ")), parts
}
