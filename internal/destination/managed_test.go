package destination

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/sender"
)

func mustData(t *testing.T, text string) Data {
	t.Helper()
	d, err := ParseData([]byte(text))
	require.NoError(t, err)
	return d
}

func TestBadDataNamesItsKeyAndNoValue(t *testing.T) {
	template, err := NewCompiler(Options{}).Template(Spec{}, Management{Guard: new(sender.Guard)})
	require.NoError(t, err)
	const url = `"url": "https://example.com/"`
	for body, want := range map[string]string{
		``: "body: is not one JSON object", `hunter2`: "body: is not", `["hunter2"]`: "body: must be an object", `{"url": "a", "url": "hunter2"}`: "body: is not",
		`{}`: "url: missing", `{"url": 7}`: "url: must be text", `{"url": "ftp://hunter2"}`: "url: must start with", `{"url": "http://10.0.0.1/hunter2"}`: "url: it is at a private",
		`{` + url + `, "auth": {"bearer_file": "/hunter2"}}`:           "auth: is not a setting",
		`{` + url + `, "body": "hunter2"}`:                             "body: is not a setting",
		`{` + url + `, "window": {"zone": "hunter2"}}`:                 "window.zone: is not a setting",
		`{` + url + `, "window": {"days": "hunter2"}}`:                 "window.days: must be a list",
		`{` + url + `, "window": {"timezone": "{{payload.tz}}"}}`:      "window.timezone: is not a time zone",
		`{` + url + `, "window": {"from": "23:55", "until": "00:09"}}`: "window: is too short",
		`{` + url + `, "burst": "1.000"}`:                              "burst: may have a point",
		`{` + url + `, "rate": {"hunter2": 1}}`:                        "rate: must be text",
		`{` + url + `, "rate": "${hunter2}"}`:                          "rate: is not a rate",
		`{` + url + `, "timeout": "2m"}`:                               "timeout: is too long",
		`{` + url + `, "signing_secrets": "hunter2"}`:                  "signing_secrets: must be a list",
		`{` + url + `, "signing_secrets": ["hunter2!"]}`:               "signing_secrets: secret 1 is not",
		`{` + url + `, "headers": {"A": "hunter2\r\nB: c"}}`:           "headers.A: the value has a line break",
		`{` + url + `, "headers": {"Webhook-Id": "hunter2"}}`:          "headers.Webhook-Id: Duebell manages",
	} {
		d, err := ParseData([]byte(body))
		if err == nil {
			s, _, _ := d.Over(Settings{})
			_, err = template.Compile("acme", s)
		}
		require.Error(t, err, body)
		assert.Regexp(t, "^"+want, err.Error(), body)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestWhatIsShownHasNoSecretAndCanBeSentBack(t *testing.T) {
	first, secret, err := mustData(t, `{"url": "https://u:hunter2@a.example/p?k=hunter2", "headers": {"X-Key": "hunter2"}, "burst": 3}`).Over(Settings{})
	require.NoError(t, err)
	assert.Regexp(t, `^whsec_.{44}$`, secret)
	shown, _ := json.Marshal(first.Shown())
	assert.JSONEq(t, `{"url": "https://***@a.example/p?***", "headers": {"X-Key": "***"}, "burst": "3"}`, string(shown))

	again, made, err := mustData(t, string(shown)).Over(first)
	require.NoError(t, err)
	assert.True(t, again.Equal(first) && made == "")

	moved, _, err := mustData(t, `{"url": "https://***@A.example/q?***", "headers": {"x-key": "***", "X-None": null}}`).Over(first)
	require.NoError(t, err)
	assert.Equal(t, "https://u:hunter2@A.example/q?k=hunter2 map[x-key:hunter2]", fmt.Sprint(moved.URL, " ", moved.Headers))
	for _, body := range []string{
		`{"url": "https://thief.example/", "headers": {"X-Key": "***"}}`, `{"url": "https://a.example/", "headers": {"X-Other": "***"}}`,
		`{"url": "https://thief.example/p?***"}`, `{"url": "https://***@thief.example/p"}`, `{"url": "http://a.example/", "headers": {"X-Key": "***"}}`,
	} {
		_, _, err := mustData(t, body).Over(first)
		assert.ErrorContains(t, err, Mask, body)
	}
}

func TestRotationsEndEachOldSecretAtItsOwnTime(t *testing.T) {
	start := time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)
	s := Settings{Secrets: lasting([]string{"first"})}
	rotate := func(after, overlap time.Duration) (ends []time.Duration) {
		var err error
		s, err = s.Rotated(overlap, start.Add(after))
		require.NoError(t, err)
		assert.Zero(t, s.Secrets[0].Until)
		for _, old := range s.Secrets[1:] {
			ends = append(ends, old.Until.Sub(start)/time.Hour)
		}
		return ends
	}
	assert.Equal(t, []time.Duration{24}, rotate(0, 24*time.Hour))
	assert.Equal(t, []time.Duration{25, 24}, rotate(time.Hour, 24*time.Hour))
	assert.Equal(t, []time.Duration{48, 25}, rotate(24*time.Hour, 24*time.Hour))
	assert.Empty(t, rotate(24*time.Hour, 0))
	for range maxSecrets - 1 {
		rotate(24*time.Hour, time.Hour)
	}
	_, err := s.Rotated(time.Hour, start.Add(24*time.Hour))
	assert.ErrorContains(t, err, "signing already")

	for range 3 * maxSecrets {
		rotate(24*time.Hour, 0)
	}
	_, _, err = Data{SigningSecrets: []string{"whsec_first"}}.Over(s)
	assert.ErrorContains(t, err, "a rotation has replaced")
	assert.Len(t, s.RotatedOut, 2*maxSecrets)
}

func TestNamesThatWouldMisleadAreRefused(t *testing.T) {
	for _, name := range []string{"", "..", "/", " a", "a\u200b", "a\u202eb", "Mu\u0308ller", "\xff", strings.Repeat("x", 201)} {
		assert.Error(t, CheckManagedName(name), "%q", name)
	}
	assert.NoError(t, CheckManagedName("Müller & Söhne/1, 東京"))
}

func TestSettingsOpenOnlyWithTheirKeyAndUnderTheirName(t *testing.T) {
	older, newer := NewKey([KeyBytes]byte{1}), NewKey([KeyBytes]byte{2})
	sealed, settings := Managed{Name: "Acme"}, Settings{URL: "https://hunter2.example/"}
	Keys{older}.Seal(&sealed, settings)
	assert.NotContains(t, string(sealed.Sealed), "hunter2")
	open := func(keys Keys, change func(*Managed)) error {
		m := Managed{Name: sealed.Name, KeyID: sealed.KeyID, Sealed: slices.Clone(sealed.Sealed)}
		change(&m)
		keys.Unlock(&m)
		got, err := m.Open()
		assert.Equal(t, err == nil, got.Equal(settings))
		return err
	}
	assert.NoError(t, open(Keys{newer, older}, func(m *Managed) { m.Name = "ACME" }))
	assert.ErrorContains(t, open(Keys{newer}, func(*Managed) {}), older.ID)
	assert.ErrorIs(t, open(Keys{older}, func(m *Managed) { m.Name = "globex" }), errTampered)
	assert.ErrorIs(t, open(Keys{older}, func(m *Managed) { m.Sealed[20]++ }), errTampered)
	assert.ErrorIs(t, open(Keys{older}, func(m *Managed) { m.Sealed = nil }), errTampered)
	assert.ErrorIs(t, open(Keys{newer}, func(m *Managed) { m.KeyID = newer.ID }), errTampered)
}

func TestATablesListsFollowEachVersion(t *testing.T) {
	table := NewTable()
	lists := func() string {
		var all [listCount][]string
		for l := range listCount {
			for m := range table.From(l, "") {
				all[l] = append(all[l], m.Name)
			}
			assert.Len(t, all[l], table.Count(l))
		}
		return fmt.Sprint(all, table.SealedWith())
	}
	table.Put(&Managed{Name: "b", KeyID: "k", FailingSince: 1})
	table.Put(&Managed{Name: "C", KeyID: "k", Fault: errTampered})
	table.Put(&Managed{Name: "a", KeyID: "k"})
	assert.Equal(t, "[[a b C] [a b C] [] [b] [C]] map[k:3]", lists())
	before := table.From(All, "B")
	table.Put(&Managed{Name: "b", KeyID: "l", FailingSince: 1, Switch: delivery.Disabled})
	table.Put(&Managed{Name: "C", Switch: delivery.Deleted})
	assert.Equal(t, "[[a b] [a] [b] [] []] map[k:1 l:1]", lists())
	assert.Len(t, slices.Collect(before), 2)
	assert.Equal(t, [2]string{"a", ""}, [2]string{table.Spelling("A"), table.Spelling("c")})
}
