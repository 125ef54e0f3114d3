package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"

	"golang.org/x/term"

	"github.com/duebell/duebell/internal/units"
)

// screen is the only way that commands print. Whatever it is given passes
// through printable, so no event or reply can move the cursor or forge a line.
type screen struct {
	w      io.Writer
	colour bool

	mu  sync.Mutex
	err error
}

func newScreen(w io.Writer) *screen {
	return &screen{w: w, colour: canDraw(w) && os.Getenv("NO_COLOR") == ""}
}

func canDraw(w io.Writer) bool { return isTerminal(w) && os.Getenv("TERM") != "dumb" }

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// style is an ANSI select-graphic-rendition code.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// span is a part of a line in one style.
type span struct {
	style style
	text  string
}

func (s style) of(format string, args ...any) span { return span{s, fmt.Sprintf(format, args...)} }

// spans prints one line.
func (s *screen) spans(parts ...span) {
	var b strings.Builder
	for _, part := range parts {
		if s.colour && part.style != plain {
			b.WriteString("\x1b[" + string(part.style) + "m" + printable(part.text) + "\x1b[0m")
		} else {
			b.WriteString(printable(part.text))
		}
	}
	s.write(b.String() + "\n")
}

// write takes text that has been through printable.
func (s *screen) write(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		_, s.err = io.WriteString(s.w, text)
	}
}

func (s *screen) line(format string, args ...any) { s.spans(plain.of(format, args...)) }

// json prints v on one line. v must be a value that always encodes.
func (s *screen) json(v any) {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err)
	}
	s.line("%s", strings.TrimSuffix(b.String(), "\n"))
}

// failed returns the first write error, after which nothing more was printed.
func (s *screen) failed() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// printable spells out control characters, direction overrides and other
// invisible runes, and replaces bytes that are not UTF-8. It uses JSON's
// escapes, so compact JSON keeps its meaning.
func printable(text string) string {
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range text {
		switch {
		case unicode.IsGraphic(r):
			b.WriteRune(r)
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\t':
			b.WriteString(`\t`)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&b, `\u%04x`, unit)
			}
		}
	}
	return b.String()
}

// count spells a number with its noun: "1 event", "2 events".
func count[N int | int32 | int64](n N, noun string) string {
	return fmt.Sprint(n, " ", units.Plural(n, noun, noun+"s"))
}
