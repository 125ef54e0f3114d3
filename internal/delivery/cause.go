package delivery

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// codeMark comes before the value of a destination's error_code, at the end of a detail.
const codeMark = "; error code "

// WithCode adds a receiver's own code for a failure to the detail of its call.
func WithCode(detail, code string) string { return detail + codeMark + strconv.Quote(code) }

// Cause says why a reminder failed, in words that are the same for all that failed alike.
// It is empty if no call or question has failed.
func (r *Record) Cause() string {
	detail := r.Detail
	if r.State == Expired {
		_, detail, _ = strings.Cut(detail, beforeThat)
	}
	if r.Status == 0 || r.Reason == RequestInvalid {
		return mask(strings.TrimPrefix(detail, r.Destination+" "), r.EventID(), r.Key)
	}
	status := strconv.Itoa(r.Status)
	if _, code, found := strings.Cut(detail, codeMark); found {
		return status + ", error code " + code
	}
	return strings.TrimSpace(status + " " + mask(r.Response, r.EventID(), r.Key))
}

var (
	quotedText = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\B'[^']*'\B`)
	// advice is what follows a refusal's rule, and can depend on the record.
	advice = regexp.MustCompile(`; (the nearest|use one of|other data belongs).*`)
)

// RejectionCause returns the field and the rule of a rejection's detail, without the producer's text.
func RejectionCause(detail string) string {
	// An unknown field's name comes first, in quotes.
	detail = advice.ReplaceAllString(detail, "")
	field, _ := strconv.QuotedPrefix(detail) // empty for any other
	return mask(field + quotedText.ReplaceAllString(detail[len(field):], masked))
}

const (
	masked        = "#"
	maxCauseBytes = 240
)

// mask replaces each word that looks like an id, a number or an address, or is one of ids.
func mask(text string, ids ...string) string {
	var out strings.Builder
	for field := range strings.FieldsSeq(text) {
		for field != "" && out.Len() < maxCauseBytes {
			end := strings.IndexFunc(field, outsideWord)
			switch end {
			case -1:
				end = len(field)
			case 0:
				end = len(field) - len(strings.TrimLeftFunc(field, outsideWord))
			}
			out.WriteString(maskWord(field[:end], ids))
			field = field[end:]
		}
		if out.Len() >= maxCauseBytes {
			return strings.ToValidUTF8(out.String()[:maxCauseBytes], "") + "…"
		}
		out.WriteByte(' ')
	}
	return maskedRun.ReplaceAllString(strings.TrimSpace(out.String()), masked)
}

// maskedRun joins the parts of a time or a telephone number.
var maskedRun = regexp.MustCompile(`\(?#(\)?[ :/,]?#)+`)

func outsideWord(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-+.@", r)
}

func maskWord(word string, ids []string) string {
	bare := strings.TrimRight(word, ".")
	upper, lower := 0, 0
	for _, r := range bare {
		switch {
		case unicode.IsDigit(r) || r == '@':
			return masked + word[len(bare):]
		case unicode.IsUpper(r):
			upper++
		case unicode.IsLower(r):
			lower++
		}
	}
	// A random id need not have a digit, but it has far more capitals than a name in camel case.
	random := len(bare) >= 12 && lower > 0 && upper*4 > len(bare)
	for _, id := range ids {
		random = random || bare == id
	}
	if random {
		return masked + word[len(bare):]
	}
	return word
}
