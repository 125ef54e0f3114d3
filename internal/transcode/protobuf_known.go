package transcode

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// wellKnown writes a message that stands for one value. It reports false for any other, and for
// one whose numbers are out of range, which is then written field by field.
func (w *protobufWriter) wellKnown(m protoreflect.Message) (written bool, _ error) {
	switch name := m.Descriptor().FullName(); name {
	case "google.protobuf.Timestamp":
		seconds, nanos, ok := secondsAndNanos(m)
		return ok && nanos >= 0 && w.moment(seconds, nanos, instantLayout), nil
	case "google.protobuf.Duration":
		seconds, nanos, ok := secondsAndNanos(m)
		return ok && w.duration(seconds, nanos), nil
	case "google.type.Date":
		return w.date(m), nil
	case "google.type.Decimal":
		text, _ := fieldOf[string](m, 1)
		if written = jsonNumber.MatchString(text); written {
			w.raw(text)
		}
		return written, nil
	case "confluent.type.Decimal":
		digits, hasDigits := fieldOf[[]byte](m, 1)
		scale, hasScale := fieldOf[int32](m, 3)
		if hasDigits && hasScale {
			return true, w.decimal(digits, int64(scale))
		}
	default:
		if name.Parent() == "google.protobuf" && boxes[name.Name()] {
			return w.unbox(m)
		}
	}
	return false, nil
}

// boxes are the messages that only hold something else.
var boxes = map[protoreflect.Name]bool{
	"BoolValue": true, "Int32Value": true, "Int64Value": true, "UInt32Value": true, "UInt64Value": true, "FloatValue": true,
	"DoubleValue": true, "StringValue": true, "BytesValue": true, "Struct": true, "ListValue": true, "Value": true,
}

func (w *protobufWriter) unbox(m protoreflect.Message) (written bool, _ error) {
	d := m.Descriptor()
	f := d.Fields().ByNumber(1)
	if d.Oneofs().Len() == 1 {
		f = m.WhichOneof(d.Oneofs().Get(0))
	}
	switch {
	case f == nil:
		w.raw("null")
		return true, nil
	case f.Message() != nil && f.Cardinality() != protoreflect.Repeated && !m.Has(f):
		return false, nil // a schema has its own type of that name, which may contain itself
	}
	return true, w.field(f, m.Get(f))
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d{1,3})?$`)

// fieldOf checks the type, since a schema may bring its own message under a well-known name.
func fieldOf[T any](m protoreflect.Message, number protoreflect.FieldNumber) (value T, ok bool) {
	if f := m.Descriptor().Fields().ByNumber(number); f != nil {
		value, ok = m.Get(f).Interface().(T)
	}
	return value, ok
}

func secondsAndNanos(m protoreflect.Message) (seconds, nanos int64, ok bool) {
	seconds, hasSeconds := fieldOf[int64](m, 1)
	part, hasNanos := fieldOf[int32](m, 2)
	return seconds, int64(part), hasSeconds && hasNanos && -1e9 < part && part < 1e9
}

func (w *protobufWriter) duration(seconds, nanos int64) bool {
	sign := ""
	if seconds < 0 || nanos < 0 {
		sign, seconds, nanos = "-", -seconds, -nanos
	}
	if seconds < 0 || nanos < 0 {
		return false
	}
	w.JSON = fmt.Appendf(w.JSON, `"%s%d%ss"`, sign, seconds, strings.TrimRight(fmt.Sprintf(".%09d", nanos), ".0"))
	return true
}

// date reports false for one that leaves out a part, as a birthday may.
func (w *protobufWriter) date(m protoreflect.Message) bool {
	year, _ := fieldOf[int32](m, 1)
	month, _ := fieldOf[int32](m, 2)
	day, _ := fieldOf[int32](m, 3)
	t := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	return year > 0 && t.Month() == time.Month(month) && t.Day() == int(day) && w.moment(t.Unix(), 0, dateLayout)
}
