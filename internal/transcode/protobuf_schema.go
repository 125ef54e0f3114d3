package transcode

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// protobufFile is one schema, which may have many messages.
type protobufFile struct{ protoreflect.FileDescriptor }

// Protobuf compiles the last of the sources. Each may import those before it, and the files that a
// registry has built in. A source is a .proto file, or its descriptor in base64.
func Protobuf(sources []Source) (Schema, error) {
	files := new(protoregistry.Files)
	var last protoreflect.FileDescriptor
	for _, source := range sources {
		var err error
		if last, err = addFile(files, source); err != nil {
			return nil, err
		}
	}
	return protobufFile{last}, nil
}

func addFile(files *protoregistry.Files, source Source) (protoreflect.FileDescriptor, error) {
	if known, err := files.FindFileByPath(source.Name); err == nil {
		return known, nil
	}
	description, err := describe(source)
	if err != nil {
		return nil, err
	}
	description.Name = &source.Name
	for _, path := range description.Dependency {
		if err := addBuiltIn(files, path); err != nil {
			return nil, err
		}
	}
	file, err := protodesc.NewFile(description, files)
	if err == nil && file.Syntax() == protoreflect.Editions {
		// The library applies message_encoding only to fields that it already knows for messages.
		file, err = protodesc.NewFile(protodesc.ToFileDescriptorProto(file), files)
	}
	if err != nil {
		// The library varies the space in its prefix on purpose.
		return nil, errors.New(strings.TrimLeft(strings.TrimPrefix(err.Error(), "proto:"), " \u00a0"))
	}
	return file, files.RegisterFile(file)
}

// describe is more lenient than a compiler. Custom options mean nothing here, and registries have
// stored maps with their entry types written out, which a compiler refuses.
func describe(source Source) (*descriptorpb.FileDescriptorProto, error) {
	if packed, err := base64.StdEncoding.DecodeString(source.Text); err == nil {
		description := new(descriptorpb.FileDescriptorProto)
		if proto.Unmarshal(packed, description) != nil {
			return nil, errors.New("it is neither a .proto file nor the descriptor of one")
		}
		return description, nil
	}
	faults := reporter.NewHandler(nil)
	tree, err := parser.Parse(source.Name, strings.NewReader(source.Text), faults)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(tree, false, faults)
	if err == nil {
		_, err = options.InterpretUnlinkedOptions(parsed)
	}
	if err != nil {
		return nil, err
	}
	description := parsed.FileDescriptorProto()
	return description, protorange.Range(description.ProtoReflect(), func(path protopath.Values) error {
		if m, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			return interpretRest(m.Interface())
		}
		return nil
	})
}

// interpretRest applies two options that the library leaves until a file is linked: an enum's
// default, and an edition's features, which say how fields are encoded.
func interpretRest(part proto.Message) error {
	if field, ok := part.(*descriptorpb.FieldDescriptorProto); ok {
		for _, option := range field.GetOptions().GetUninterpretedOption() {
			if optionName(option) == "default" {
				field.DefaultValue = option.IdentifierValue
			}
		}
	}
	all, _ := part.(interface {
		GetUninterpretedOption() []*descriptorpb.UninterpretedOption
	})
	if all == nil {
		return nil
	}
	for _, option := range all.GetUninterpretedOption() {
		text := option.GetAggregateValue()
		if feature, ok := strings.CutPrefix(optionName(option), "features."); ok {
			text = feature + ": " + option.GetIdentifierValue()
		} else if optionName(option) != "features" {
			continue
		}
		set := part.ProtoReflect().New().Interface()
		if err := (prototext.UnmarshalOptions{DiscardUnknown: true, Resolver: noExtensions}).Unmarshal([]byte("features {"+text+"}"), set); err != nil {
			return errors.New("it sets a feature that is not known")
		}
		proto.Merge(part, set)
	}
	return nil
}

// optionName is empty for a custom one.
func optionName(option *descriptorpb.UninterpretedOption) string {
	var parts []string
	for _, part := range option.Name {
		if part.GetIsExtension() {
			return ""
		}
		parts = append(parts, part.GetNamePart())
	}
	return strings.Join(parts, ".")
}

// addBuiltIn supplies an import that is no reference. One that is not built in either becomes
// an empty file, so that it matters only if a field needs it.
func addBuiltIn(files *protoregistry.Files, path string) error {
	if _, err := files.FindFileByPath(path); err == nil {
		return nil
	}
	file, err := protoregistry.GlobalFiles.FindFileByPath(path)
	if err != nil || !strings.HasPrefix(path, "google/protobuf/") && !strings.HasPrefix(path, "google/type/") {
		_, err = addFile(files, Source{path, confluentFiles[path]})
		return err
	}
	for i := range file.Imports().Len() {
		if err := addBuiltIn(files, file.Imports().Get(i).Path()); err != nil {
			return err
		}
	}
	return files.RegisterFile(file)
}

// confluentFiles are those of Confluent's own that have a type for data. Its clients know the decimal under two paths.
var confluentFiles = map[string]string{
	"confluent/type/decimal.proto":  `syntax = "proto3"; package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	"confluent/type/variant.proto":  `syntax = "proto3"; package confluent.type; message Variant { bytes metadata = 1; bytes value = 2; }`,
	"confluent/types/decimal.proto": `syntax = "proto3"; import public "confluent/type/decimal.proto";`,
}

// message follows the indexes. The entry type of a map counts in a descriptor but not in a
// .proto file, and producers go by either.
func (f protobufFile) message(indexes []int) (protoreflect.MessageDescriptor, error) {
	byDescriptor, bySource := f.follow(indexes, true), f.follow(indexes, false)
	switch {
	case byDescriptor == nil && bySource == nil:
		return nil, errors.New("its message indexes lead to no message of the schema")
	case byDescriptor != nil && bySource != nil && byDescriptor != bySource:
		return nil, fmt.Errorf("its message indexes may mean %s or %s; declare those before the maps beside them", byDescriptor.FullName(), bySource.FullName())
	}
	return cmp.Or(byDescriptor, bySource), nil
}

func (f protobufFile) follow(indexes []int, countEntries bool) (found protoreflect.MessageDescriptor) {
	among := f.Messages()
	for _, n := range indexes {
		if found = nth(among, n, countEntries); found == nil || found.IsMapEntry() {
			return nil
		}
		among = found.Messages()
	}
	return found
}

func nth(among protoreflect.MessageDescriptors, n int, countEntries bool) protoreflect.MessageDescriptor {
	for i := range among.Len() {
		switch m := among.Get(i); {
		case m.IsMapEntry() && !countEntries:
		case n == 0:
			return m
		default:
			n--
		}
	}
	return nil
}
