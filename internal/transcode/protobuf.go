package transcode

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// protobufWriter differs from protojson in what a mapping needs: 64-bit integers and
// decimals are numbers, and the output is the same in every build.
type protobufWriter struct{ output }

func (f protobufFile) Transcode(data []byte, o Options) (Result, error) {
	descriptor, err := f.message(o.Indexes)
	if err != nil {
		return Result{}, err
	}
	m, err := unmarshal(descriptor, data, o.MaxDepth)
	if err != nil {
		return Result{}, err
	}
	w := protobufWriter{newOutput(o, data)}
	w.Name = string(descriptor.FullName())
	if err := cmp.Or(w.message(m), w.checkSize()); err != nil {
		return Result{}, err
	}
	return w.Result, nil
}

func (w *protobufWriter) message(m protoreflect.Message) error {
	if written, err := w.wellKnown(m); written {
		return err
	}
	if err := w.open('{'); err != nil {
		return err
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		f := fields.Get(i)
		set, oneOf := m.Has(f), f.ContainingOneof()
		if !set && oneOf != nil && !oneOf.IsSynthetic() {
			continue
		}
		if w.HasDefaults = w.HasDefaults || !set; !set && w.OmitDefaults {
			continue
		}
		err := writeName(&w.output, string(f.Name()))
		if !set && f.HasPresence() && !f.HasDefault() {
			w.raw("null")
		} else {
			err = cmp.Or(err, w.field(f, m.Get(f)))
		}
		if err != nil {
			return inField(string(f.Name()), err)
		}
	}
	w.close('}')
	return nil
}

func (w *protobufWriter) field(f protoreflect.FieldDescriptor, v protoreflect.Value) error {
	switch {
	case f.IsMap():
		return w.entries(f.MapValue(), v.Map())
	case !f.IsList():
		return w.single(f, v)
	}
	err := w.open('[')
	for i, list := 0, v.List(); i < list.Len() && err == nil; i++ {
		w.next()
		err = w.single(f, list.Get(i))
	}
	w.close(']')
	return err
}

// entries writes a map in the order of its keys as text, since it has none of its own.
func (w *protobufWriter) entries(f protoreflect.FieldDescriptor, entries protoreflect.Map) error {
	byName := make(map[string]protoreflect.Value, entries.Len())
	for key, value := range entries.Range {
		byName[key.String()] = value
	}
	if err := w.open('{'); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if err := cmp.Or(writeName(&w.output, name), w.single(f, byName[name])); err != nil {
			return err
		}
	}
	w.close('}')
	return nil
}

func (w *protobufWriter) single(f protoreflect.FieldDescriptor, v protoreflect.Value) (err error) {
	switch value := v.Interface().(type) {
	case bool:
		w.raw(strconv.FormatBool(value))
	case int32, int64:
		w.integer(v.Int())
	case uint32, uint64:
		w.JSON = strconv.AppendUint(w.JSON, v.Uint(), 10)
	case float32:
		w.float(v.Float(), 32)
	case float64:
		w.float(value, 64)
	case string:
		err = writeText(&w.output, value)
	case []byte:
		w.bytes(value)
	case protoreflect.EnumNumber:
		err = w.enum(f.Enum(), value)
	case protoreflect.Message:
		err = w.message(value)
	default:
		err = errors.New("it has a type that is not known")
	}
	return cmp.Or(err, w.checkSize())
}

// enum gives the number of a value that the schema has no name for.
func (w *protobufWriter) enum(of protoreflect.EnumDescriptor, n protoreflect.EnumNumber) error {
	switch named := of.Values().ByNumber(n); {
	case of.FullName() == "google.protobuf.NullValue":
		w.raw("null")
	case named == nil:
		w.integer(int64(n))
	default:
		return writeText(&w.output, string(named.Name()))
	}
	return nil
}
