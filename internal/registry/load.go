package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/duebell/duebell/internal/transcode"
)

const (
	// maxSchemaBytes is for a schema with its references. The cache holds a key's and a value's at once.
	maxSchemaBytes = maxCachedBytes / 2
	maxReferences  = 200
)

// refusal is why no record with a schema can be read.
type refusal string

func (r refusal) Error() string { return string(r) }

func isRefusal(err error) bool {
	_, is := errors.AsType[refusal](err)
	return is
}

// misdirected is a status which says that the request is wrong, but not that the schema is unknown.
type misdirected int

func (m misdirected) Error() string {
	return fmt.Sprintf("the registry answered %d; check schema_registry.url", int(m))
}

var errForbidden = errors.New("the registry answered 403; let this login read the schema, " +
	"or if a record only seems to name one, restart with --skip-unreadable to reject it")

// bounded cuts a reply off, since the client reads it whole.
type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := b.RoundTripper.RoundTrip(request)
	if err == nil {
		reply.Body = http.MaxBytesReader(nil, reply.Body, 2*maxSchemaBytes)
	}
	return reply, err
}

// Check reports why the registry cannot be used, if so.
func (r *Registry) Check(ctx context.Context) error {
	_, err := r.load(ctx, Ref{ID: 1})
	if isRefusal(err) || errors.Is(err, errForbidden) {
		return nil
	}
	return err
}

// loadSurely tells a wrong url from a request that this registry has no route for. Any bytes that
// start with 1 look like a GUID, and one that lacks those would hold their partition for ever.
func (r *Registry) loadSurely(ctx context.Context, ref Ref) (*Schema, error) {
	schema, err := r.load(ctx, ref)
	if _, is := errors.AsType[misdirected](err); !is || r.Check(ctx) != nil {
		return schema, err
	}
	schema, err = r.load(ctx, ref)
	if status, is := errors.AsType[misdirected](err); is {
		return nil, refusal(fmt.Sprintf("the registry answers %d for %v, and serves other schemas", int(status), ref))
	}
	return schema, err
}

func (r *Registry) load(ctx context.Context, ref Ref) (*Schema, error) {
	var (
		found sr.SubjectSchema
		err   error
	)
	if ref.GUID == "" {
		found.Schema, err = r.client.SchemaByID(ctx, ref.ID)
	} else {
		found, err = r.client.SchemaByGUID(ctx, ref.GUID)
	}
	if err != nil {
		return nil, explain(err, ref.String())
	}
	format, compile := "Avro", transcode.Avro
	switch {
	case found.Schema.Schema == "":
		return nil, errNoRegistry
	case found.Type == sr.TypeJSON:
		return &Schema{Format: "JSON"}, nil
	case found.Type == sr.TypeProtobuf:
		format, compile = Protobuf, transcode.Protobuf
	}
	all := sources{client: r.client, of: ref, seen: map[sr.SchemaReference]bool{}}
	if err := all.add(ctx, ref.String(), found.Schema); err != nil {
		return nil, err
	}
	transcoder, err := all.compile(compile)
	if err != nil {
		return nil, refusal(fmt.Sprintf("%v cannot be read as %s: %v", ref, format, err))
	}
	return &Schema{transcoder, format, all.bytes}, nil
}

// sources lists a schema after all that it refers to.
type sources struct {
	client *sr.Client
	of     Ref
	seen   map[sr.SchemaReference]bool
	list   []transcode.Source
	bytes  int
}

func (s *sources) add(ctx context.Context, name string, schema sr.Schema) error {
	if s.bytes += len(schema.Schema); s.bytes > maxSchemaBytes || len(s.seen) > maxReferences {
		return tooLarge(s.of.String())
	}
	for _, reference := range schema.References {
		if s.seen[reference] {
			continue
		}
		s.seen[reference] = true
		// Records outlast the deletion of their schema's subject.
		found, err := s.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err != nil {
			return explain(err, fmt.Sprintf("version %d of subject %.128q, which %v refers to", reference.Version, reference.Subject, s.of))
		}
		if err := s.add(ctx, reference.Name, found.Schema); err != nil {
			return err
		}
	}
	s.list = append(s.list, transcode.Source{Name: name, Text: schema.Schema})
	return nil
}

// compile survives a parser's panic, since one odd schema would else stop every processor in turn.
func (s *sources) compile(with func([]transcode.Source) (transcode.Schema, error)) (_ transcode.Schema, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its parser failed: %v", cause)
		}
	}()
	return with(s.list)
}

func tooLarge(what string) error {
	return refusal(fmt.Sprintf("%s is over the limit of %d MiB and %d references", what, maxSchemaBytes>>20, maxReferences))
}

var errNoRegistry = errors.New("the answer is not a registry's; check schema_registry.url")

// explain quotes no reply. Only the registry's own codes count as "no such schema", since
// a gateway without a route answers 404 too.
func explain(err error, what string) error {
	reply, answered := errors.AsType[*sr.ResponseError](err)
	unreached, _ := errors.AsType[*url.Error](err)
	_, cutOff := errors.AsType[*http.MaxBytesError](err)
	switch {
	case cutOff:
		return tooLarge(what)
	case unreached != nil && unreached.Timeout():
		return fmt.Errorf("the registry did not answer within %v", fetchTimeout)
	case unreached != nil:
		return fmt.Errorf("the registry was not reached: %w", unreached.Err)
	case !answered:
		return errNoRegistry
	case reply.ErrorCode == sr.ErrSchemaNotFound.Code, reply.ErrorCode == sr.ErrSubjectNotFound.Code, reply.ErrorCode == sr.ErrVersionNotFound.Code:
		return refusal("the registry does not know " + what)
	case reply.StatusCode == http.StatusForbidden:
		return errForbidden
	case reply.StatusCode == http.StatusUnauthorized:
		return errors.New("the registry answered 401; check the login under schema_registry")
	case reply.StatusCode >= http.StatusInternalServerError, reply.StatusCode == http.StatusTooManyRequests, reply.StatusCode == http.StatusRequestTimeout:
		return fmt.Errorf("the registry answered %d", reply.StatusCode)
	}
	return misdirected(reply.StatusCode)
}
