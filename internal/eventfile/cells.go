package eventfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// What spreadsheets and exports put in place of a value.
var (
	// rounded needs the plus sign, which a hexadecimal id such as 12e345 lacks.
	rounded     = regexp.MustCompile(`^-?\d([.,]\d+)?[eE]\+\d{2,3}$`)
	floated     = regexp.MustCompile(`^\d+[.,]0+$`)
	failed      = regexp.MustCompile(`^(#(N/A|NV|NAME\?|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|ERROR|WERT|BEZUG|ZAHL)!)|#{4,}|Err:5\d\d)$`)
	placeholder = regexp.MustCompile(`^(?i:null|none|nan|n/a|undefined|\\N)$`)
	total       = regexp.MustCompile(`^(?i:(grand |sub-?)?totals?|totale|totaal|sum|summe|gesamt)\s*:?$`)
	textFormula = regexp.MustCompile(`^="([^"]*)"$`)
)

// lostCharacter is what a decoder writes for bytes that make no sense.
const lostCharacter = "\uFFFD"

var errLostCharacters = errors.New("holds \uFFFD, the mark of a character lost to a wrong encoding; export the file again as UTF-8, or correct --encoding")

// Each of these reads on from the cell that it is about.
var (
	errRounded     = errors.New("is a number that a spreadsheet has rounded, so digits may be lost; format the column as text and fill it again from the source")
	errFloated     = errors.New("has been through a decimal format, so it may not be what a repeat or a cancel says; format the column as text")
	errFailed      = errors.New("is a spreadsheet's error, not a value; mend the cell")
	errPlaceholder = errors.New("stands for a missing value; give the real one, or clear the cell")
	errInvisible   = errors.New("holds a line break or an invisible character, so a repeat or a cancel would not match it; type it again")
)

// unwrapFormula undoes ="00417", with which exports keep Excel from dropping zeros.
func unwrapFormula(cell string) string {
	if text := textFormula.FindStringSubmatch(cell); text != nil {
		return text[1]
	}
	return cell
}

// check refuses a cell that is valid as text but is not what its author meant.
func (c column) check(text string) error {
	switch {
	case strings.Contains(text, lostCharacter):
		return errLostCharacters
	case failed.MatchString(text):
		return errFailed
	case rounded.MatchString(text):
		return errRounded
	case c.isJSON():
		if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
			return fmt.Errorf("is not JSON (%w); for plain text, name the column %s.NAME", err, c.field)
		}
	case c.field != c.form.id && c.field != fieldKey:
	case floated.MatchString(text):
		return errFloated
	case placeholder.MatchString(text):
		return errPlaceholder
	case strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Cf, r) }):
		return errInvisible
	}
	return nil
}

// checkIsData refuses totals and footnotes. Only an id is required, so either
// would make a valid reminder, due at once.
func (h header) checkIsData(cells []string) error {
	for i, c := range h.columns {
		if c.field != h.form.id {
			continue
		}
		id := cells[i]
		prose := h.named > 1 && strings.Contains(id, " ") || strings.HasPrefix(id, "```")
		switch {
		case total.MatchString(id):
			return fmt.Errorf("%s starts a row of totals, not %s; delete the row", quote(id), h.form.one())
		case prose && filled(cells) == 1:
			return fmt.Errorf("%s is alone in its row, like a footnote; delete the row, or fill in another of its cells", quote(id))
		}
	}
	return nil
}
