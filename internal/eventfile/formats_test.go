package eventfile

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/duebell/duebell/internal/charset"
)

const testLimit = 200

func transcript(r io.Reader, o Options) (lines []string) {
	for row, err := range Rows(r, o) {
		switch {
		case err != nil:
			lines = append(lines, "stop "+err.Error())
		case row.Err != nil:
			lines = append(lines, fmt.Sprintf("%d bad %v", row.Line, row.Err))
		case row.Note != "":
			lines = append(lines, fmt.Sprintf("%d note %s", row.Line, row.Note))
		default:
			lines = append(lines, fmt.Sprintf("%d %s", row.Line, row.Value))
		}
	}
	return lines
}

// expect takes the start of each line of the transcript. It reads the file whole
// and a byte at a time, as a pipe may give it.
func expect(t *testing.T, file string, want ...string) {
	t.Helper()
	for _, r := range []io.Reader{strings.NewReader(file), iotest.OneByteReader(strings.NewReader(file))} {
		got := transcript(r, Options{MaxBytes: testLimit})
		same := len(got) == len(want)
		for i := 0; same && i < len(got); i++ {
			same = strings.HasPrefix(got[i], want[i])
		}
		if !same {
			t.Errorf("%s gave\n\t%s\nwant\n\t%s", quote(file), strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
			return
		}
	}
}

func encoded(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	out, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestArrays(t *testing.T) {
	const a, b = `{"id":"a"}`, `{"id":"b],\""}`
	expect(t, "[]")
	expect(t, "["+a+","+b+"]", "1 "+a, "1 "+b)
	expect(t, "\n[\r\n "+a+",\r\n "+b+",\r\n]\r\n["+a+"]\n"+b, "3 "+a, "4 "+b, "6 "+a, "7 "+b)
	expect(t, "["+a+",null,{id:1},"+b+"]", "1 "+a, "1 null", "1 {id:1}", "1 "+b)
	expect(t, `[{"id":"`+strings.Repeat("x", 100_000)+`"},`+b+"]", "1 bad "+ErrTooLarge.Error(), "1 "+b)
	expect(t, "```json\n["+a+"]\n", "1 bad not a JSON object", "2 "+a)
	expect(t, a+"\n[\n"+a+",\n"+b+"\n]\n", "1 "+a, "2 bad "+ErrArray.Error())
}

func TestBrokenArrayYieldsNoPartOfAnEvent(t *testing.T) {
	const stop = "stop line 2: nothing was read from item 2 on: "
	for rest, cause := range map[string]string{
		`{"id":"b"}, "not_before":1900000000}]`:            "the } on line 2 closes nothing",
		`{"id":"b"}, "not_before":1900000000, "type":"t"]`: `"\"not_before\":1900000000" on line 2 is not an event`,
		`{"id":"b", "payload":[{"id":"inner"},`:            "the file ends before the array does",
		`{"id":"b"}`:                                       "the file ends before the array does",
		"{\"id\":\"b},\n{\"id\":\"c\"}]":                   "a string on line 2 lacks its closing quote",
	} {
		expect(t, `[{"id":"a"},`+"\n"+rest, `1 {"id":"a"}`, stop+cause)
	}
}

func TestTablesAsSpreadsheetsSaveThem(t *testing.T) {
	const a = `{"id":"007","payload":{"n":"12345678901234567890"}}`
	const plain = "id,type,payload.n\n007,,12345678901234567890"
	for _, separator := range separators {
		expect(t, strings.ReplaceAll(plain, ",", string(separator)), "2 "+a)
	}
	for _, end := range []string{"\r\n", "\r"} {
		expect(t, strings.ReplaceAll(plain+"\n\n,,\n  \n", "\n", end), "2 "+a)
	}
	expect(t, "sep=^\n"+strings.ReplaceAll(plain, ",", "^"), "3 "+a)
	expect(t, "[Draft] March,,\nRegion,Europe\n,,\n"+plain, "1 note skipped", "2 note skipped", "5 "+a)
	expect(t, " ID , \"Payload.n\",,\n\"=\"\"007\"\"\", 12345678901234567890 ,,\n", "2 "+a)
	expect(t, plain+"\n"+byteOrderMark+plain, "2 "+a, "3 note skipped a repeat", "4 "+a)
	expect(t, "id\nTotal due\n12e345", `2 {"id":"Total due"}`, `3 {"id":"12e345"}`)
	expect(t, "id,\"Not\nBefore\"\na,1", `3 {"id":"a","not_before":"1"}`)
	expect(t, "key,action\nk,cancel", `2 {"action":"cancel","key":"k"}`)
	expect(t, "id,payload.to.Name,payload.lang\na,\"<x>\ny\",id\nb,,",
		`2 {"id":"a","payload":{"lang":"id","to":{"Name":"<x>\ny"}}}`, `4 {"id":"b"}`)
	expect(t, "id;payload\n"+`a;"{""b"": 1.50, ""a"":1}"`, `2 {"id":"a","payload":{"b": 1.50, "a":1}}`)
}

func TestBadRowSpoilsNoOther(t *testing.T) {
	for row, cause := range map[string]string{
		"1.23E+15,,":     `id: "1.23E+15" is a number that a spreadsheet has rounded`,
		`a,"1,23E+15",`:  `key: "1,23E+15" is a number that a spreadsheet has rounded`,
		"81.0,,":         `id: "81.0" has been through a decimal format`,
		"a,NULL,":        `key: "NULL" stands for a missing value`,
		"a\u200b,,":      `id: "a\u200b" holds a line break or an invisible`,
		"a,,#N/A":        `payload: "#N/A" is a spreadsheet's error`,
		"a\uFFFD,,":      "id: \"a\uFFFD\" holds \uFFFD",
		"a,,hello":       `payload: "hello" is not JSON`,
		`a,,"1,""x"":2"`: `payload: "1,\"x\":2" is not JSON`,
		`a,,{"x":1}`:     "a quote is out of place",
		"a,k":            "the header has 3 columns, and this row 2",
		"a,k,1,":         "the header has 3 columns, and this row 4",
		"Total,,12":      `"Total" starts a row of totals`,
		"Made by Jo,,":   `"Made by Jo" is alone in its row`,

		"a,," + strings.Repeat("1", testLimit): ErrTooLarge.Error(),
	} {
		expect(t, "id,key,payload\n"+row+"\nz,,", "2 bad "+cause, `3 {"id":"z"}`)
	}
	expect(t, "id,\na,x", `2 bad column 2 holds "x" but has no heading`)
	expect(t, "a,k\nid,key\nz,k", `1 bad "a,k" is above the header`, `3 {"id":"z"`)
}

func TestWhatStopsATable(t *testing.T) {
	for file, cause := range map[string]string{
		"id,not_befor":              `line 1: column "not_befor": unknown; the nearest known field is not_before`,
		"id,paylod.x":               `line 1: column "paylod.x": unknown; the nearest known field is payload`,
		"id,notBefore,not_before":   `line 1: columns "notBefore" and "not_before" fill the same field`,
		"id,payload,payload.x":      `line 1: columns "payload" and "payload.x" fill the same field`,
		"id,payload.x.y,payload.x":  `line 1: columns "payload.x.y" and "payload.x" fill the same field`,
		"id,payload.":               `line 1: column "payload.": a name is missing`,
		"ID,PAYLOAD.X":              `line 1: column "PAYLOAD.X": its letter case`,
		"key,type":                  "line 1: the header has no id column",
		"a,b":                       "found neither a JSON event nor a header row",
		"id,key\nkey,id":            "line 2: nothing was read from here on: a second table",
		"id,key\na,\"k\nb,k":        "line 2: nothing was read from here on: a quote",
		"id,key\na,\"k\nb,\"k\"\nc": "line 2: nothing was read from here on: a quote",
		"PK\x03\x04":                "the file is a workbook",
	} {
		expect(t, file+"\nz,z\n", "stop "+cause)
	}
}

func TestEncodings(t *testing.T) {
	const file, event = "id,payload.x\r\nZoë,5 €\r\n", `{"id":"Zoë","payload":{"x":"5 €"}}`
	for _, e := range []encoding.Encoding{
		unicode.UTF8BOM, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		expect(t, encoded(t, e, file), "2 "+event)
		expect(t, encoded(t, e, "["+event+"]"), "1 "+event)
	}
	expect(t, encoded(t, charmap.Windows1252, file)+"é,", "2 note "+windows1252Note, "2 "+event, "3 bad "+charset.ErrMixed.Error())
	expect(t, file+"\xe9,", "2 "+event, "3 bad "+charset.ErrNotUTF8.Error())
	expect(t, "\xff\xfe{\x00\x00\xd8}\x00", "1 bad "+errLostCharacters.Error())

	for name, c := range map[string]struct {
		encoding.Encoding
		id string
	}{
		"windows-1251": {charmap.Windows1251, "Иван"},
		"windows-1250": {charmap.Windows1250, "Małgorzata"},
		"macintosh":    {charmap.Macintosh, "Müller"},
		"shift_jis":    {japanese.ShiftJIS, "山田"},
	} {
		text := encoded(t, c.Encoding, "id\n"+c.id)
		expect(t, text, "2 bad "+charset.ErrCodePage.Error())
		stated, err := EncodingNamed(name)
		got := transcript(strings.NewReader(text), Options{MaxBytes: testLimit, Encoding: stated})
		if err != nil || len(got) != 1 || got[0] != `2 {"id":"`+c.id+`"}` {
			t.Errorf("%s: got %q (%v)", name, got, err)
		}
	}
}

// endless repeats a text for ever, and counts the bytes taken.
type endless struct {
	text  string
	taken int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.taken+i)%len(e.text)]
	}
	e.taken += len(p)
	return len(p), nil
}

func TestReadsABoundedWayAhead(t *testing.T) {
	const rows = 50_000
	for _, c := range []struct {
		start, repeat string
		rows          int
	}{
		{"", "{\"id\":\"a\"}\n", rows},
		{"[", `{"id":"a"},`, rows},
		{"id,key\r", "a,k\r", rows},
		{"id,key\na,\"never closed\n", "a,k\n", 0},
		{"", "no header\n", 0},
	} {
		rest, got := &endless{text: c.repeat}, 0
		for row, err := range Rows(io.MultiReader(strings.NewReader(c.start), rest), Options{MaxBytes: testLimit}) {
			if err == nil && row.Err == nil {
				got++
			}
			if got == rows {
				break
			}
		}
		if ahead := rest.taken - got*len(c.repeat); got != c.rows || ahead > 4*bufferBytes {
			t.Errorf("%q: %d rows, having read %d bytes past them", c.start+c.repeat, got, ahead)
		}
	}
}

func FuzzRows(f *testing.F) {
	for _, seed := range []string{"id,payload.a\r\n\"x\",\xe9\n", "sep=;\nid;payload\na;1", `[{"id":"a"},1]`, "\xff\xfe{\x00}\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) {
		for row, err := range Rows(strings.NewReader(file), Options{MaxBytes: testLimit}) {
			if err == nil && (row.Line < 1 || len(row.Value) > testLimit) {
				t.Errorf("got %+v", row)
			}
		}
	})
}
