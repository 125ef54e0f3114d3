package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/duebell/duebell/internal/transcode"
	"github.com/duebell/duebell/test/schemas"
)

func clientOf(t *testing.T, url string) *Registry {
	r, err := New(url, &http.Transport{DisableKeepAlives: true}, true)
	require.NoError(t, err)
	return r
}

func isLater(err error) bool {
	_, later := errors.AsType[*Later](err)
	return later
}

func record(name, fieldType string) string {
	return fmt.Sprintf(`{"type": "record", "name": %q, "fields": [{"name": "a", "type": %s}]}`, name, fieldType)
}

func TestASchemaIsFetchedOnceWithItsReferences(t *testing.T) {
	server := schemas.Start(t)
	refer := func(names ...string) (list []sr.SchemaReference) {
		for _, name := range names {
			list = append(list, sr.SchemaReference{Name: name, Subject: "types/" + name, Version: 1})
		}
		return list
	}
	server.Add("types/Base", sr.Schema{Schema: record("Base", `"int"`)})
	server.Add("types/Left", sr.Schema{Schema: record("Left", `"Base"`), References: refer("Base")})
	server.Add("types/Right", sr.Schema{Schema: record("Right", `"Base"`), References: refer("Base")})
	id := server.Add("events", sr.Schema{Schema: `["Left", "Right"]`, References: refer("Left", "Right")})
	r := clientOf(t, server.URL)
	for _, ref := range []Ref{{ID: id}, {ID: id}, {GUID: server.GUID("events")}} {
		schema, err := r.Schema(t.Context(), ref, time.Time{})
		require.NoError(t, err)
		result, err := schema.Transcoder.Transcode([]byte{2, 14}, transcode.Options{MaxBytes: 100, MaxDepth: 9})
		require.NoError(t, err)
		assert.Equal(t, `Right {"a":{"a":7}}`, result.Name+" "+string(result.JSON))
	}
	assert.Equal(t, 2*4, server.Requests())
}

func TestOnlyTheRegistrysOwnWordRefuses(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, says string
		later      bool
	}{
		{404, `{"error_code": 40403, "message": "Schema 1 not found"}`, "does not know schema 1", false},
		{200, `{"schema": "{\"type\": \"recrd\"}"}`, "cannot be read as Avro", false},
		{200, `{"schema": "` + strings.Repeat(" ", 3*maxSchemaBytes) + `"}`, "over the limit of 2 MiB", false},
		{404, `<h1>no route</h1>`, "answered 404; check schema_registry.url", true},
		{404, `{"error_code": 404, "message": "HTTP 404 Not Found"}`, "answered 404", true},
		{200, `<h1>Sign in</h1>`, "not a registry's", true},
		{200, `{}`, "not a registry's", true},
		{302, ``, "answered 302", true},
		{401, `secret`, "check the login", true},
		{403, `secret`, "--skip-unreadable", true},
		{429, `secret`, "answered 429", true},
		{500, `{"error_code": 50001, "message": "secret"}`, "answered 500", true},
	} {
		server := schemas.Start(t)
		server.Guard(schemas.Answers(c.status, c.body))
		r := clientOf(t, server.URL)
		for range 100 {
			_, err := r.Schema(t.Context(), Ref{ID: 1}, time.Time{})
			require.ErrorContains(t, err, c.says)
			require.Equal(t, c.later, isLater(err), c.says)
			require.NotContains(t, err.Error(), "secret")
		}
		assert.Less(t, server.Requests(), 10, c.says)
	}
}

func TestARouteThatOneRegistryLacksIsNoOutage(t *testing.T) {
	server := schemas.Start(t)
	server.Guard(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, "/guids/") && schemas.Answers(404, `{"error_code": 404}`)(w, r)
	})
	_, err := clientOf(t, server.URL).Schema(t.Context(), Ref{GUID: "junk"}, time.Time{})
	assert.ErrorContains(t, err, "answers 404 for schema junk")
	assert.False(t, isLater(err))
}

func TestAFreshRecordIsNotRefusedOnAnEarlierAnswer(t *testing.T) {
	server := schemas.Start(t)
	r := clientOf(t, server.URL)
	for _, written := range []time.Time{{}, time.Now().Add(-time.Hour), time.Now().Add(time.Hour), time.Now()} {
		_, err := r.Schema(t.Context(), Ref{ID: 1}, written)
		require.ErrorContains(t, err, "does not know")
	}
	assert.Equal(t, 2, server.Requests())
	server.Add("a", sr.Schema{Schema: `"int"`})
	_, err := r.Schema(t.Context(), Ref{ID: 1}, time.Now())
	assert.NoError(t, err)
}

func TestForbiddenIsFinalOnlyWhenAnOperatorSaysSo(t *testing.T) {
	server := schemas.Start(t)
	server.Guard(schemas.Answers(403, ""))
	r := clientOf(t, server.URL)
	r.RefuseForbidden()
	_, err := r.Schema(t.Context(), Ref{ID: 1}, time.Time{})
	assert.ErrorContains(t, err, "403")
	assert.False(t, isLater(err))
}

func TestAnOutageSparesWhatIsCachedAndEnds(t *testing.T) {
	server := schemas.Start(t)
	old, fresh := Ref{ID: server.Add("a", sr.Schema{Schema: `"int"`})}, Ref{ID: server.Add("b", sr.Schema{Schema: `"long"`})}
	r := clientOf(t, server.URL)
	_, err := r.Schema(t.Context(), old, time.Time{})
	require.NoError(t, err)

	server.Guard(schemas.Answers(503, ""))
	_, err = r.Schema(t.Context(), fresh, time.Time{})
	assert.True(t, isLater(err))
	// It is known to be failing, so nobody waits for a request that hangs.
	server.Guard(schemas.Hangs)
	_, err = r.Schema(t.Context(), Ref{ID: 99}, time.Time{})
	assert.ErrorContains(t, err, "answered 503")
	_, err = r.Schema(t.Context(), old, time.Time{})
	assert.NoError(t, err)

	server.Guard(nil)
	assert.Eventually(t, func() bool { _, err := r.Schema(t.Context(), fresh, time.Time{}); return err == nil }, time.Minute, 20*time.Millisecond)
}

func TestTheWaitEndsWithItsContext(t *testing.T) {
	server := schemas.Start(t)
	server.Guard(schemas.Hangs)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	r := clientOf(t, server.URL)
	for id := range 2 * maxFetches {
		_, err := r.Schema(ended, Ref{ID: id}, time.Time{})
		require.True(t, isLater(err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	assert.Len(t, r.fetches, maxFetches)
}

func TestARegistryThatIsGoneIsNamed(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	assert.ErrorContains(t, clientOf(t, gone.URL).Check(t.Context()), "was not reached")
	assert.NoError(t, clientOf(t, schemas.Start(t).URL).Check(t.Context()))
}

func TestTheCacheIsBoundedAndKeepsWhatIsUsed(t *testing.T) {
	for size, room := range map[int]int{1: maxSchemas, maxSchemaBytes: 2} {
		c := cache{byRef: map[Ref]*cached{}}
		for id := range 2 * maxSchemas {
			c.put(Ref{ID: id}, &Schema{bytes: size})
			require.NotNil(t, c.get(Ref{ID: 0}))
		}
		assert.Len(t, c.byRef, room)
	}
}
