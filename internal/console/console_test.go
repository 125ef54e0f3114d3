package console

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/duebell/duebell/internal/query"
)

func TestTextShowsWhatWouldBeHidden(t *testing.T) {
	assert.EqualValues(t, `<bdi>&lt;b&gt;é<span class="escape">\u202e</span><span class="escape">\n</span><span class="escape">\xff</span></bdi>`, text("<b>é\u202e\n\xff"))
	assert.EqualValues(t, "<bdi>a\n\tb<span class=\"escape\">\\x1b</span></bdi>", blockText("a\r\n\tb\x1b"))
}

func TestASealNeedsItsTokenAndExpires(t *testing.T) {
	now := time.Unix(1000, 0)
	value := seal("read", 2000)
	assert.Equal(t, "read", unseal(value, now, "operate", "read"))
	assert.Empty(t, unseal(value, now, "operate", "rotated"))
	assert.Empty(t, unseal(value, time.Unix(2000, 0), "read"))
	assert.Empty(t, unseal("3"+value[1:], now, "read"))
}

func TestCookiesAreGuarded(t *testing.T) {
	for address, want := range map[string]string{"http://localhost/": "HttpOnly; SameSite=Lax", "https://localhost/": "HttpOnly; Secure; SameSite=Lax"} {
		w := httptest.NewRecorder()
		setCookie(w, httptest.NewRequest(http.MethodPost, address, nil), sessionCookie, "x", time.Hour)
		assert.Contains(t, w.Header().Get("Set-Cookie"), want)
	}
}

func TestSignInLeadsOnlyHere(t *testing.T) {
	assert.Equal(t, "/reminder?id=a%5Cb", localPath("/reminder?id=a%5Cb"))
	for _, next := range []string{"", "https://example.test", "//example.test", `/\example.test`, `/a/../\example.test`, "/\t/example.test"} {
		assert.Equal(t, "/", localPath(next), next)
	}
}

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2027, 3, 1, 7, 0, 0, 0, time.UTC)
	for _, typed := range []string{"+2h", "2027-03-01 09:00", " 2027-03-01 09:00:00 UTC", "2027-03-01T10:00:00+01:00"} {
		got, err := query.ParseTime("since", typed, now)
		require.NoError(t, err)
		assert.Equal(t, now.Add(2*time.Hour), got.UTC(), typed)
	}
	_, err := query.ParseTime("since", "2h", now)
	assert.Error(t, err, "it could mean either direction")
}

func TestFiveThousandDestinations(t *testing.T) {
	var s query.Status
	for i := range 5000 {
		name := fmt.Sprintf("line-%04d", i)
		s.Destinations = append(s.Destinations, query.Limit{Name: name, Rate: 5})
		s.Lanes = append(s.Lanes, query.Lane{Destination: name, Region: "eu", Condition: query.Limited, Pending: 1, Due: 1, AtRisk: 1})
		s.Findings = append(s.Findings, query.Finding{Verdict: query.Degraded, Text: name})
	}
	s.Lanes[4321].Condition = query.Failing
	v := listDestinations(s, "", "", 0)
	assert.Equal(t, "line-4321", v.Destinations[0].Destination)
	assert.Equal(t, []int{5000, 100, 50}, []int{v.Count, v.Pages, len(v.Destinations)})
	assert.Equal(t, "line-4999", listDestinations(s, "", "", 999).Destinations[49].Destination)
	assert.Equal(t, 10, listDestinations(s, "LINE-012", "", 1).Count)

	templates := parseTemplates()
	for name, data := range map[string]any{"destinations": v, "overview": summarise(s)} {
		var body bytes.Buffer
		require.NoError(t, templates[name].ExecuteTemplate(&body, "layout", page{CanRead: true, CanAct: true, Data: data}))
		assert.Less(t, body.Len(), 150<<10, name)
	}
}
