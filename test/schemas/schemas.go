// Package schemas gives tests a Schema Registry on loopback, and records in its framing.
package schemas

import (
	"bytes"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// Registry is franz-go's stand-in, behind a door that a test can shut.
type Registry struct {
	URL string

	t        testing.TB
	fake     *srfake.Registry
	door     atomic.Pointer[func(http.ResponseWriter, *http.Request) (answered bool)]
	requests atomic.Int64
}

// Start returns an empty one.
func Start(t testing.TB) *Registry {
	r := &Registry{t: t, fake: srfake.NewRegistry()}
	server := httptest.NewServer(r)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.URL = server.URL
	return r
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.requests.Add(1)
	if door := r.door.Load(); door != nil && *door != nil && (*door)(w, request) {
		return
	}
	// The stand-in answers a registration without the GUID, which its lookup of the same schema has.
	if subject, registers := strings.CutSuffix(request.URL.Path, "/versions"); registers && request.Method == http.MethodPost {
		body, _ := io.ReadAll(request.Body) // the stand-in refuses a part of one
		r.fake.Handler().ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, request.URL.String(), bytes.NewReader(body)))
		request = httptest.NewRequest(http.MethodPost, subject, bytes.NewReader(body))
	}
	r.fake.Handler().ServeHTTP(w, request)
}

// Guard shows each request to door first. nil takes that away.
func (r *Registry) Guard(door func(http.ResponseWriter, *http.Request) (answered bool)) {
	r.door.Store(&door)
}

// Answers returns a door that gives every request one reply.
func Answers(status int, body string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
		return true
	}
}

// Hangs is a door that never answers.
func Hangs(_ http.ResponseWriter, request *http.Request) bool {
	<-request.Context().Done()
	return true
}

// Requests counts those so far.
func (r *Registry) Requests() int { return int(r.requests.Load()) }

// Add registers a schema, and returns its id.
func (r *Registry) Add(subject string, schema sr.Schema) int {
	r.t.Helper()
	id, _, err := r.fake.RegisterSchema(subject, schema)
	if err != nil {
		r.t.Fatal(err)
	}
	return id
}

// GUID returns that of a subject's first version.
func (r *Registry) GUID(subject string) string {
	found, _ := r.fake.GetSchema(subject, 1)
	return found.GUID
}

// Avro registers a schema without references, and returns what writes values with it.
func (r *Registry) Avro(subject, schema string) func(value any) []byte {
	r.t.Helper()
	id, parsed := r.Add(subject, sr.Schema{Schema: schema}), avro.MustParse(schema)
	return func(value any) []byte {
		r.t.Helper()
		data, err := parsed.AppendEncode(Frame(id), value)
		if err != nil {
			r.t.Fatal(err)
		}
		return data
	}
}

// Frame returns the bytes that name a schema, with data after them.
func Frame(id int, data ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), data...)
}
