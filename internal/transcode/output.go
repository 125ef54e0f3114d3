package transcode

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// output is JSON being written. It has the forms that Avro and Protobuf share.
type output struct {
	Options
	Result
	depth int
}

func newOutput(o Options, data []byte) output {
	return output{Options: o, Result: Result{JSON: make([]byte, 0, min(2*len(data)+64, o.MaxBytes))}}
}

// checkSize follows every value, since a few bytes can stand for millions of them.
func (o *output) checkSize() error {
	if len(o.JSON) > o.MaxBytes {
		return fmt.Errorf("as JSON it is %w of %d bytes", ErrTooLarge, o.MaxBytes)
	}
	return nil
}

func (o *output) open(bracket byte) error {
	if o.depth >= o.MaxDepth {
		return fmt.Errorf("nesting is %w of %d levels", ErrTooLarge, o.MaxDepth)
	}
	o.depth++
	o.JSON = append(o.JSON, bracket)
	return nil
}

func (o *output) close(bracket byte) {
	o.depth--
	o.JSON = append(o.JSON, bracket)
}

// next comes before each member or element.
func (o *output) next() {
	if last := o.JSON[len(o.JSON)-1]; last != '{' && last != '[' {
		o.JSON = append(o.JSON, ',')
	}
}

func (o *output) raw(json string) { o.JSON = append(o.JSON, json...) }
func (o *output) integer(n int64) { o.JSON = strconv.AppendInt(o.JSON, n, 10) }

var errNotText = errors.New("a string is not valid UTF-8")

func writeText[T string | []byte](o *output, text T) (err error) {
	if o.JSON, err = jsontext.AppendQuote(o.JSON, text); err != nil {
		return errNotText
	}
	return nil
}

func writeName[T string | []byte](o *output, name T) error {
	o.next()
	err := writeText(o, name)
	o.raw(":")
	return err
}

func (o *output) bytes(b []byte) {
	o.JSON = append(base64.StdEncoding.AppendEncode(append(o.JSON, '"'), b), '"')
}

// float writes the fewest digits that give a number of that many bits back.
func (o *output) float(f float64, bits int) {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		o.raw(`"NaN"`)
	case math.IsInf(f, 1):
		o.raw(`"Infinity"`)
	case math.IsInf(f, -1):
		o.raw(`"-Infinity"`)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		o.JSON = strconv.AppendFloat(o.JSON, f, 'e', -1, bits)
	default:
		o.JSON = strconv.AppendFloat(o.JSON, f, 'f', -1, bits)
	}
}

// These keep a decimal to about as many digits as a payload's schema takes.
const maxDecimalBytes, maxScale = 416, 1000

// decimal takes a big-endian integer in two's complement, and keeps the zeros that its scale implies.
func (o *output) decimal(unscaled []byte, scale int64) error {
	if len(unscaled) > maxDecimalBytes || scale > maxScale || scale < -maxScale {
		return fmt.Errorf("a decimal is %w of %d digits", ErrTooLarge, maxScale)
	}
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		o.raw("-")
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))), n)
	}
	digits, places := n.String(), int(scale)
	switch {
	case places > 0:
		digits = strings.Repeat("0", max(places+1-len(digits), 0)) + digits
		o.raw(digits[:len(digits)-places] + "." + digits[len(digits)-places:])
	case n.Sign() == 0:
		o.raw("0")
	default:
		o.raw(digits + strings.Repeat("0", -places))
	}
	return nil
}

// Layouts of times. Each drops the zeros that end a fraction.
const (
	instantLayout = time.RFC3339Nano
	localLayout   = "2006-01-02T15:04:05.999999999"
	clockLayout   = "15:04:05.999999999"
	dateLayout    = time.DateOnly
)

// The years 0000 to 9999, which are all that RFC 3339 has.
const firstSecond, lastSecond = -62167219200, 253402300799

// moment reports false, and writes nothing, for one that the layout cannot show.
func (o *output) moment(seconds, nanos int64, layout string) bool {
	if seconds < firstSecond || seconds > lastSecond || layout == clockLayout && (seconds < 0 || seconds >= secondsPerDay) {
		return false
	}
	o.JSON = append(time.Unix(seconds, nanos).UTC().AppendFormat(append(o.JSON, '"'), layout), '"')
	return true
}

const secondsPerDay = 24 * 60 * 60
