package contract

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// maxDetailBytes keeps Refusal.Detail under the 1 KiB that it promises.
	maxDetailBytes = 1023
	// maxQuotedBytes is enough of a producer's text to recognize it by.
	maxQuotedBytes = 64
)

// Refuse returns a refusal whose detail is within its limit.
func Refuse(reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Detail: clip(fmt.Sprintf(format, args...), maxDetailBytes)}
}

func violation(format string, args ...any) *Refusal {
	return Refuse(ReasonContractViolation, format, args...)
}
func tooLarge(format string, args ...any) *Refusal { return Refuse(ReasonTooLarge, format, args...) }

// quote makes a producer's text safe to put in a one-line message.
func quote[T string | []byte](text T) string {
	return strconv.Quote(clip(string(text[:min(len(text), maxQuotedBytes+utf8.UTFMax)]), maxQuotedBytes))
}

// clip returns at most limit bytes of valid UTF-8, and marks a cut.
func clip(s string, limit int) string {
	const mark = "…"
	s = strings.ToValidUTF8(s, "\uFFFD")
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len(mark)], "") + mark
}
