package transcode

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
)

// avroReader goes from bytes to JSON in one pass. The library's decoder would build
// every value first, with no bound on their number, and lose which branch a union took.
type avroReader struct {
	output
	rest []byte
}

var errCutShort = errors.New("the data ends too soon")

type avroSchema struct{ root *avroType }

func (s avroSchema) Transcode(data []byte, o Options) (Result, error) {
	if s.root.kind == avroBytes && s.root.meaning == asItIs {
		// A registry's serializers write these without their length.
		data = append(binary.AppendVarint(nil, int64(len(data))), data...)
	}
	return s.root.read(data, o)
}

func (t *avroType) read(data []byte, o Options) (Result, error) {
	r := avroReader{newOutput(o, data), data}
	if err := r.value(t); err != nil {
		return Result{}, err
	}
	if len(r.rest) > 0 {
		return Result{}, fmt.Errorf("the data goes on after its end, at byte %d of %d", len(data)-len(r.rest), len(data))
	}
	return r.Result, nil
}

func (r *avroReader) long() (int64, error) {
	n, size := binary.Varint(r.rest)
	switch {
	case size == 0:
		return 0, errCutShort
	case size < 0:
		return 0, errors.New("a number has over 64 bits")
	}
	r.rest = r.rest[size:]
	return n, nil
}

func (r *avroReader) take(n int64) ([]byte, error) {
	switch {
	case n < 0:
		return nil, errors.New("a length is negative")
	case n > int64(len(r.rest)):
		return nil, errCutShort
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b, nil
}

// sized reads a length, and that many bytes.
func (r *avroReader) sized() ([]byte, error) {
	n, err := r.long()
	if err != nil {
		return nil, err
	}
	return r.take(n)
}

// choice reads the place of a branch or a symbol.
func (r *avroReader) choice(what string, among int) (int64, error) {
	i, err := r.long()
	if err == nil && (i < 0 || i >= int64(among)) {
		err = fmt.Errorf("the %s is not one of the %d in the schema", what, among)
	}
	return i, err
}

func (r *avroReader) value(t *avroType) (err error) {
	switch t.kind {
	case avroNull:
		r.raw("null")
	case avroBoolean:
		err = r.boolean()
	case avroInt, avroLong:
		err = r.number(t)
	case avroFloat, avroDouble:
		err = r.fraction(t.kind == avroDouble)
	case avroBytes, avroString, avroFixed:
		err = r.blob(t)
	case avroRecord:
		err = r.record(t)
	case avroArray, avroMap:
		err = r.blocks(t)
	case avroEnum:
		var i int64
		if i, err = r.choice("symbol", len(t.symbols)); err == nil {
			err = writeText(&r.output, t.symbols[i])
		}
	case avroUnion:
		var i int64
		if i, err = r.choice("union's branch", len(t.inner)); err == nil {
			err = r.value(t.inner[i])
		}
	}
	return cmp.Or(err, r.checkSize())
}

func (r *avroReader) boolean() error {
	b, err := r.take(1)
	switch {
	case err != nil:
		return err
	case b[0] > 1:
		return errors.New("a boolean is neither 0 nor 1")
	}
	r.raw([]string{"false", "true"}[b[0]])
	return nil
}

// number leaves a time that is out of range as it is. Producers write the largest for "never".
func (r *avroReader) number(t *avroType) error {
	n, err := r.long()
	fitsInt := n == int64(int32(n))
	if err == nil && t.kind == avroInt && !fitsInt {
		err = errors.New("an int has over 32 bits")
	}
	isTime := false
	switch unit := t.clock.unit; {
	case err != nil:
		return err
	case unit > time.Second:
		isTime = fitsInt && r.moment(n*secondsPerDay, 0, t.clock.layout)
	case unit > 0:
		perSecond := int64(time.Second / unit)
		seconds, rest := n/perSecond, n%perSecond
		if rest < 0 {
			seconds, rest = seconds-1, rest+perSecond
		}
		isTime = r.moment(seconds, rest*int64(unit), t.clock.layout)
	}
	if !isTime {
		r.integer(n)
	}
	return nil
}

func (r *avroReader) fraction(double bool) error {
	if double {
		b, err := r.take(8)
		if err == nil {
			r.float(math.Float64frombits(binary.LittleEndian.Uint64(b)), 64)
		}
		return err
	}
	b, err := r.take(4)
	if err == nil {
		r.float(float64(math.Float32frombits(binary.LittleEndian.Uint32(b))), 32)
	}
	return err
}

func (r *avroReader) blob(t *avroType) (err error) {
	var b []byte
	if t.kind == avroFixed {
		b, err = r.take(int64(t.size))
	} else {
		b, err = r.sized()
	}
	switch {
	case err != nil:
		return err
	case t.kind == avroString:
		return writeText(&r.output, b)
	case t.meaning == asDecimal:
		return r.decimal(b, t.scale)
	case t.meaning == asBigDecimal:
		inner := avroReader{rest: b}
		digits, err := inner.sized()
		scale, scaleErr := inner.long()
		return cmp.Or(err, scaleErr, r.decimal(digits, scale))
	case t.meaning == asUUID:
		r.JSON = fmt.Appendf(r.JSON, `"%x-%x-%x-%x-%x"`, b[:4], b[4:6], b[6:8], b[8:10], b[10:])
	case t.meaning == asDuration:
		part := binary.LittleEndian.Uint32
		r.JSON = fmt.Appendf(r.JSON, `{"months":%d,"days":%d,"milliseconds":%d}`, part(b), part(b[4:]), part(b[8:]))
	default:
		r.bytes(b)
	}
	return nil
}

func (r *avroReader) record(t *avroType) error {
	if t.meaning == asScaledRecord {
		scale, scaleErr := r.long()
		digits, err := r.sized()
		return cmp.Or(scaleErr, err, r.decimal(digits, scale))
	}
	if r.depth == 0 {
		r.Name = t.name
	}
	if err := r.open('{'); err != nil {
		return err
	}
	for i := range t.fields {
		f, before := &t.fields[i], len(r.JSON)
		r.next()
		r.raw(f.label)
		start := len(r.JSON)
		if err := r.value(f.of); err != nil {
			return inField(f.name, err)
		}
		switch written := r.JSON[start:]; {
		case !r.OmitDefaults:
			r.HasDefaults = r.HasDefaults || string(written) == f.fallback
		case string(written) == f.bareFallback:
			// It still counts, so that leaving things out is no way around the bound.
			r.MaxBytes -= len(r.JSON) - before - 1
			r.JSON, r.HasDefaults = r.JSON[:before], true
		}
	}
	r.close('}')
	return nil
}

// blocks reads an array or a map. Each block has its count first, and after a negative one its size.
func (r *avroReader) blocks(t *avroType) error {
	brackets := "[]"
	if t.kind == avroMap {
		brackets = "{}"
	}
	if err := r.open(brackets[0]); err != nil {
		return err
	}
	for {
		n, err := r.long()
		count := uint64(n)
		if n < 0 {
			count = -count
			_, err = r.long()
		}
		for ; count > 0 && err == nil; count-- {
			err = r.item(t)
		}
		if err != nil || n == 0 {
			r.close(brackets[1])
			return err
		}
	}
}

func (r *avroReader) item(t *avroType) error {
	if t.kind == avroArray {
		r.next()
	} else if name, err := r.sized(); err != nil {
		return err
	} else if err := writeName(&r.output, name); err != nil {
		return err
	}
	return r.value(t.inner[0])
}
