package config

import (
	"regexp"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/units"
)

const day = units.Day

func parseNumber(text string) (float64, bool) { return units.Number(text) }

func parseDuration(text string) (time.Duration, bool) {
	d, ok := units.Duration(text)
	return d, ok && d <= delay.Longest
}

// parseRate insists on the period, since a provider's limit is as often for a
// minute as for a second.
func parseRate(text string) (float64, bool) {
	_, period, _ := strings.Cut(text, "/")
	rate, ok := units.Rate(text)
	return rate, ok && strings.TrimSpace(period) != "" && rate >= minRate
}

const (
	// minRate keeps the wait for one token within delay.Longest.
	minRate = float64(time.Second) / float64(delay.Longest)
	// maxCount bounds sizes and counts well inside 32 bits.
	maxCount = 1_000_000_000
)

var (
	sizeForm  = regexp.MustCompile(`^([0-9._]+) ?([a-z]*)$`)
	sizeUnits = map[string]float64{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "ki": 1 << 10, "kib": 1 << 10, "mi": 1 << 20, "mib": 1 << 20}
)

// parseSize reads 262144, 256KiB or 1 MB as bytes.
func parseSize(text string) (int, bool) {
	parts := sizeForm.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return 0, false
	}
	count, ok := parseNumber(parts[1])
	size := count * sizeUnits[parts[2]]
	return int(size), ok && 1 <= size && size <= maxCount
}
