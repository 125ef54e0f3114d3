package config

import (
	"regexp"
	"strings"

	"github.com/duebell/duebell/internal/setting"
	"github.com/duebell/duebell/internal/units"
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
	count, ok := units.Number(parts[1])
	size := count * sizeUnits[parts[2]]
	return int(size), ok && 1 <= size && size <= setting.MaxCount
}
