package charset

import (
	"errors"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Why a row cannot be converted.
var (
	ErrNotUTF8  = errors.New("not UTF-8, unlike the rest of the file; save the whole file as CSV UTF-8")
	ErrMixed    = errors.New("UTF-8, unlike an earlier row; save the whole file as CSV UTF-8")
	ErrCodePage = errors.New("not UTF-8, and perhaps not Windows-1252; save the file as CSV UTF-8, or name its encoding, as in --encoding windows-1252")
)

// foreign matches what other code pages look like when read as Windows-1252:
// runs of accents from Cyrillic, Greek and East Asian text, and the rare signs
// that stand where Mac, DOS and Central European ones keep their letters.
var foreign = regexp.MustCompile(`[^\x00-\x7f\x{a0}‘’“”–—…€«»]{3}|[\x{80}-\x{9f}\x{fffd}‚ƒ†‡ˆ‰Š‹ŒŽ˜š›žŸ¤¦¨¯¸¹¥]|\pL[‘“”„•–—³¿±¶]\pL`)

// CodePage settles whether an unmarked table is UTF-8 or Windows-1252, at its
// first row that is not ASCII. A stream allows no look at the rest.
type CodePage struct {
	IsUTF8, Is1252 bool
	isOther        bool
}

// ToUTF8 converts one row in place.
func (p *CodePage) ToUTF8(cells []string) error {
	valid, ascii := true, true
	for _, cell := range cells {
		valid = valid && utf8.ValidString(cell)
		ascii = ascii && utf8.RuneCountInString(cell) == len(cell)
	}
	switch {
	case valid && ascii:
		return nil
	case valid && p.Is1252:
		return ErrMixed
	case valid:
		p.IsUTF8 = true
		return nil
	case p.IsUTF8:
		return ErrNotUTF8
	}
	for i, cell := range cells {
		cells[i], _ = charmap.Windows1252.NewDecoder().String(cell) // every byte decodes
		p.isOther = p.isOther || foreign.MatchString(cells[i])
	}
	if p.isOther {
		return ErrCodePage
	}
	p.Is1252 = true
	return nil
}
