package transcode

import (
	"cmp"
	"errors"
	"fmt"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
)

// noExtensions keeps what the program happens to link from changing how data reads.
var noExtensions = new(protoregistry.Types)

func unmarshal(descriptor protoreflect.MessageDescriptor, data []byte, maxDepth int) (*dynamicpb.Message, error) {
	if err := (&survey{maxDepth: maxDepth}).message(descriptor, data, 0); err != nil {
		return nil, err
	}
	m := dynamicpb.NewMessage(descriptor)
	if (proto.UnmarshalOptions{AllowPartial: true, DiscardUnknown: true, Resolver: noExtensions}).Unmarshal(data, m) != nil {
		return nil, fmt.Errorf("it is not a %s", descriptor.FullName())
	}
	return m, nil
}

// survey looks through data before the library does. That takes a field of the wrong type for one
// that is not set, or panics if it is a map's key, and needs some hundred bytes for each message.
type survey struct{ messages, maxDepth int }

const maxMessages = 100_000

func (s *survey) message(descriptor protoreflect.MessageDescriptor, data []byte, depth int) error {
	// A Struct takes three messages for each level.
	if depth > 3*s.maxDepth {
		return fmt.Errorf("nesting is %w of %d levels", ErrTooLarge, s.maxDepth)
	}
	if s.messages++; s.messages > maxMessages {
		return fmt.Errorf("it is %w of %d messages", ErrTooLarge, maxMessages)
	}
	for len(data) > 0 {
		number, written, size := protowire.ConsumeField(data)
		if size < 0 {
			return fmt.Errorf("it is cut short, or is not a %s", descriptor.FullName())
		}
		if f := descriptor.Fields().ByNumber(number); f != nil {
			_, _, tagSize := protowire.ConsumeTag(data)
			if err := s.field(f, written, data[tagSize:size], depth); err != nil {
				return inField(string(f.Name()), err)
			}
		}
		data = data[size:]
	}
	return nil
}

var wireTypes = map[protoreflect.Kind]protowire.Type{
	protoreflect.StringKind: protowire.BytesType, protoreflect.BytesKind: protowire.BytesType, protoreflect.MessageKind: protowire.BytesType,
	protoreflect.FloatKind: protowire.Fixed32Type, protoreflect.Fixed32Kind: protowire.Fixed32Type, protoreflect.Sfixed32Kind: protowire.Fixed32Type,
	protoreflect.DoubleKind: protowire.Fixed64Type, protoreflect.Fixed64Kind: protowire.Fixed64Type, protoreflect.Sfixed64Kind: protowire.Fixed64Type,
	protoreflect.GroupKind: protowire.StartGroupType,
}

func (s *survey) field(f protoreflect.FieldDescriptor, written protowire.Type, value []byte, depth int) error {
	expected := cmp.Or(wireTypes[f.Kind()], protowire.VarintType)
	packed := f.IsList() && written == protowire.BytesType && f.Message() == nil
	if written != expected && !packed {
		return errors.New("it was written as another type")
	}
	switch f.Kind() {
	case protoreflect.StringKind:
		if text, _ := protowire.ConsumeBytes(value); !utf8.Valid(text) {
			return errNotText
		}
		return nil
	case protoreflect.MessageKind:
		value, _ = protowire.ConsumeBytes(value)
	case protoreflect.GroupKind:
		value, _ = protowire.ConsumeGroup(f.Number(), value)
	default:
		return nil
	}
	return s.message(f.Message(), value, depth+1)
}
