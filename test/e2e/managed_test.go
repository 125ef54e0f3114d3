package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

const switchedOff = "dead_lettered destination_disabled"

func encryptionKey(letter string) string {
	return base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
}

// managedSettings lets calls reach loopback, which is where every receiver of these tests is.
func managedSettings(more string, keys ...string) string {
	keys = append(keys[:len(keys):len(keys)], "a")[:max(len(keys), 1)]
	for i, letter := range keys {
		keys[i] = encryptionKey(letter)
	}
	return fmt.Sprintf("\nmanaged_destinations: {encryption_keys: [%s], allow_private: [127.0.0.1, '::1'], %s}\n", strings.Join(keys, ", "), more)
}

// signUp returns the secret of a destination whose path is its name.
func (c *describedAPI) signUp(name string) string {
	c.T.Helper()
	body := fmt.Sprintf(`{"url": %q}`, c.Receiver.URL+"/"+url.PathEscape(name))
	return apiAnswer[query.DestinationChanged](c, 201, "PUT /v1/destinations/"+url.PathEscape(name), body).Secret
}

func (c *describedAPI) destination(name string) query.DestinationFound {
	c.T.Helper()
	return apiAnswer[query.DestinationFound](c, 200, "GET /v1/destinations/"+name, "")
}

func signedWith(call receiver.Call, secret string) bool {
	hook, err := webhooks.NewWebhook(secret)
	return err == nil && hook.Verify(call.Body, call.Header) == nil
}

// deliverTo returns the call for one more event.
func deliverTo(s *stack.Stack, destination, id string) receiver.Call {
	s.T.Helper()
	s.Send(event{"id": id, "destination": destination})
	s.Expect(id, 1, delivered)
	return s.Receiver.Calls(id)[0]
}

// expectAudit waits until the audit log has these entries about managed destinations, in any order.
func expectAudit(c *describedAPI, want ...string) {
	c.T.Helper()
	var got []string
	c.Until(fmt.Sprint("the audit log had ", want), func() bool {
		got = nil
		for _, a := range apiAnswer[query.Actions](c, 200, "GET /v1/actions", "").Actions {
			if a.OfManaged() {
				got = append(got, strings.TrimPrefix(a.Kind, "destination.")+" "+a.Destination+" by "+a.Actor)
			}
		}
		return len(got) >= len(want)
	})
	assert.ElementsMatch(c.T, want, got)
}

func TestACustomersWholeLife(t *testing.T) {
	t.Parallel()
	s := stack.New(t, managedSettings("notify: default")+`
destination_defaults:
  headers: {X-Api-Key: our-own-key, User-Agent: ours}
  event_headers: {X-Literal: '"our-own-key"', X-Id: id}
  auth: {basic: {username: us, password: our-own-password}}
  signing_secrets: [whsec_b3VyLW93bi1zZWNyZXQ=]`)
	putFile(s, "private", "our-own-file")
	a, b := s.Processor("a"), s.Processor("b")
	c, other := newDescribedAPI(s, a.URL()), newDescribedAPI(s, b.URL())
	c.waitServing(2)
	const put, one = "PUT /v1/destinations/Acme", "/v1/destinations/acme"

	// Its text is data, and none of the sender's credentials goes with it.
	body := fmt.Sprintf(`{"url": "%s/${file:private}/{{id}}?token=their-token", "headers": {"X-Theirs": "their-header", "X-Odd": "${file:private}"}}`, s.Receiver.URL)
	first := apiAnswer[query.DestinationChanged](c, 201, put+"?actor=ana", body).Secret
	call := deliverTo(s, "ACME", "first")
	assert.Equal(t, "/$%7Bfile:private%7D/%7B%7Bid%7D%7D?token=their-token their-header ${file:private} ours",
		fmt.Sprint(call.Path, " ", call.Header.Get("X-Theirs"), " ", call.Header.Get("X-Odd"), " ", call.Header.Get("User-Agent")))
	assert.Empty(t, call.Header.Get("Authorization")+call.Header.Get("X-Api-Key")+call.Header.Get("X-Literal"))
	assert.Equal(t, "first", call.Header.Get("X-Id"))
	assert.True(t, signedWith(call, first) && strings.Count(call.Header.Get("Webhook-Signature"), "v1,") == 1)
	assert.Equal(t, "/calls", deliverTo(s, "", "to-the-default").Path)

	// What was shown can be sent back, to any processor.
	shown := other.destination("acme")
	assert.Equal(t, "first", shown.Calls[0].ID)
	same, _ := json.Marshal(shown.Settings)
	assert.Equal(t, query.Unchanged, apiAnswer[query.DestinationChanged](other, 200, put, string(same)).Result)
	c.refused(409, "conflict", "already", put, string(same), "If-None-Match", "*")
	c.refused(409, "conflict", "in the configuration", "PUT /v1/destinations/Default", string(same))
	c.refused(400, "invalid", "rate", put, `{"url": "http://localhost/", "rate": "fast"}`)
	c.refused(400, "invalid", "private", put, `{"url": "http://10.0.0.1/"}`)
	c.refused(400, "invalid", "name", "PUT /v1/destinations/%0A", body)
	c.refused(413, "too_large", "8192", put, strings.Repeat(" ", 8193))
	c.refused(404, "not_found", "globex", "POST /v1/destinations/globex/rotate", "")
	c.refused(400, "invalid", "prevue", "DELETE "+one+"?prevue=1", "")
	assert.Empty(t, apiAnswer[query.DestinationChanged](other, 200, put, fmt.Sprintf(`{"url": "%s/moved"}`, s.Receiver.URL)).Secret)

	second := apiAnswer[query.DestinationChanged](c, 200, "POST "+one+"/rotate", "").Secret
	call = deliverTo(s, "acme", "rotated")
	assert.True(t, call.Path == "/moved" && signedWith(call, first) && signedWith(call, second))
	third := apiAnswer[query.DestinationChanged](other, 200, "POST "+one+"/rotate", `{"overlap": "0s", "actor": "bo"}`).Secret
	test := apiAnswer[query.Tested](c, 202, "POST "+one+"/test", "").ID
	s.Expect(test, 1, delivered)
	call = s.Receiver.Calls(test)[0]
	assert.Equal(t, []bool{false, false, true}, []bool{signedWith(call, first), signedWith(call, second), signedWith(call, third)})

	c.expect(200, "POST "+one+"/disable", "")
	other.expect(200, "POST "+one+"/disable", "")
	missed := stack.Events("missed", 20, event{"destination": "acme"})
	s.Send(missed...)
	s.ExpectAll(missed, 0, switchedOff)
	c.refused(409, "conflict", "enable it first", "POST "+one+"/test", "")
	o := operatorOf(s, b)
	o.sees(exitOK, "replay --state dead_lettered", "Would skip 20: "+delivery.SkipDisabled)
	o.does(exitFailed, "replay --state dead_lettered --destination acme --yes", "is disabled")
	o.does(exitOK, "destinations enable acme --actor cy", "replay --state dead_lettered --destination Acme")
	o.does(exitOK, "replay --state dead_lettered --destination acme --yes")
	s.ExpectAll(missed, 1, switchedOff, delivered)

	s.Receiver.Script("refused", receiver.Status(400))
	s.Send(event{"id": "refused", "destination": "acme"})
	s.Expect("refused", 1, deadLettered)

	// A deletion ends what its preview has shown, or nothing.
	waiting := stack.Events("waiting", 4, event{"destination": "acme", "not_before": stack.In(time.Hour)})
	s.Send(waiting[:3]...)
	c.waitCount("state=scheduled", 3)
	stale := c.destination("acme").Preview
	s.Send(waiting[3])
	c.waitCount("state=scheduled", 4)
	c.refused(409, "conflict", "1 more", "DELETE "+one+"?preview="+stale, "")
	printed := strings.Split(strings.TrimSpace(o.does(exitOK, "destinations delete acme --actor cy", "suppress 4 waiting reminders", "waiting3")), "\n")
	o.does(exitOK, strings.TrimPrefix(printed[len(printed)-1], "  duebell "), "4 reminders")
	s.ExpectAll(waiting, 0, cancelled)
	s.Send(event{"id": "too-late", "destination": "acme"})
	s.Expect("too-late", 0, rejectedByContract)
	o.does(exitNotFound, "destinations show acme")
	assert.NotContains(t, []string{"", third}, c.signUp("acme"))
	assert.Empty(t, c.destination("acme").Calls)
	o.does(exitOK, "replay --state dead_lettered", "Would skip 1: "+delivery.SkipDeleted)

	expectAudit(c, "create Acme by ana", "replace Acme by api", "rotate Acme by api", "rotate Acme by bo", "test Acme by api", "disable Acme by api",
		"enable Acme by cy", "delete Acme by cy", "create Acme by api")
	expectOneNotice(s, "Acme", `"automatic":false`)
	_, metrics := a.Get("/metrics")
	told := a.Log() + b.Log() + metrics + o.does(exitOK, "destinations list --json") + o.does(exitOK, "actions --json") + string(same) + o.does(anyExit, "status --json")
	for _, topic := range []string{s.Names.Destinations(), s.Names.Inbox(), s.Names.Changelog(), s.Names.Error()} {
		for _, r := range s.Records(topic) {
			told += string(r.Value)
		}
	}
	for _, secret := range []string{first[6:], second[6:], third[6:], "their-token", "their-header"} {
		assert.NotContains(t, told, secret)
	}
	expectRecordsMeet(t, s, "outcome", s.Names.Error(), s.Names.Success())
}

// expectOneNotice is checked again when the test ends.
func expectOneNotice(s *stack.Stack, name, says string) {
	s.T.Helper()
	notices := func() (calls []receiver.Call) {
		for _, call := range s.Receiver.All() {
			if strings.HasPrefix(call.ID, "destination.disabled:"+name+":") {
				calls = append(calls, call)
			}
		}
		return calls
	}
	s.Until("a notice came", func() bool { return len(notices()) > 0 })
	assert.Contains(s.T, string(notices()[0].Body), says)
	s.Expect(notices()[0].ID, 1, delivered)
	s.T.Cleanup(func() { assert.Len(s.T, notices(), 1) })
}

func TestANameThatLeadsToLoopbackIsNotCalledUnlessThatIsAllowed(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "retry: {max_attempts: 1}\nmanaged_destinations: {encryption_keys: ["+encryptionKey("a")+"]}")
	p := s.Processor("a")
	o := operatorOf(s, p)
	o.does(exitUsage, "destinations put acme --url "+s.Receiver.URL, "loopback", "allow_private")
	o.does(exitOK, "destinations put acme --url "+strings.Replace(s.Receiver.URL, "127.0.0.1", "localhost", 1), "whsec_")
	deliverTo(s, "default", "own")
	s.Send(event{"id": "guarded", "destination": "acme"})
	assert.Contains(t, s.Expect("guarded", 0, "dead_lettered retry_limit")[0].Detail, "it is at a loopback address")
	o.does(exitUnhealthy, "destinations test acme", "loopback")

	s.Configure(managedSettings(""))
	p.Reload()
	deliverTo(s, "acme", "allowed")
	o.does(exitOK, "destinations test acme", "delivered")
}

func TestImportPutsTheGoodAndNamesTheBad(t *testing.T) {
	t.Parallel()
	s := stack.New(t, managedSettings(""))
	p := s.Processor("a")
	o := operatorOf(s, p)
	const theirs = "whsec_dGhlaXIgb3duIHNlY3JldA=="
	file := "name,url,signing_secrets,rate\na/b," + s.Receiver.URL + "/ab," + theirs + ",\ntypo,htps://localhost,,\nA/B," + s.Receiver.URL + ",,\ndefault," + s.Receiver.URL + ",,\n"
	for i := range 120 {
		file += fmt.Sprintf("c%03d,%s/%[1]d,,5/s\n", i, s.Receiver.URL)
	}
	putFile(s, "customers.csv", file)
	secrets := o.does(exitFailed, "destinations import customers.csv", "line 3: url: must start", "line 4: name: \"A/B\" is on line 2", "line 5: name:", "Created 121, changed 0, left 0 as they were, and refused 3")
	assert.Equal(t, 120, strings.Count(secrets, "whsec_"))
	assert.Empty(t, o.does(exitFailed, "destinations import customers.csv", "Created 0, changed 0, left 121"))
	assert.True(t, signedWith(deliverTo(s, "a/b", "imported"), theirs))
	o.sees(exitOK, "destinations show a/b", "imported", "delivered (200)")

	assert.Equal(t, 1+50+1, strings.Count(o.does(exitOK, "destinations list", "first 50", "there are 121"), "\n"))
	assert.Equal(t, 1+10+1, strings.Count(o.does(exitOK, "destinations list --search C11 --limit 0"), "\n"))
	c, seen := newDescribedAPI(s, p.URL()), map[string]bool{}
	for cursor, pages := "", 0; pages == 0 || cursor != ""; pages++ {
		page := apiAnswer[query.Destinations](c, 200, "GET /v1/destinations?limit=7&cursor="+url.QueryEscape(cursor), "")
		for _, d := range page.Destinations {
			assert.False(t, seen[d.Name], d.Name)
			seen[d.Name] = true
		}
		cursor = page.Next
	}
	assert.Len(t, seen, 121)

	putFile(s, "events.jsonl", `{"id": "sent", "destination": "C007"}`+"\n"+`{"id": "unsent", "destination": "c777"}`)
	o.does(exitFailed, "send events.jsonl", "line 2", "c777", "Sent 1 event")
	s.Expect("sent", 1, delivered)
	putFile(s, "event.json", `{"id": "tried", "destination": "c007"}`)
	o.does(exitOK, "try event.json", "managed one", "webhook-signature")
	o.does(exitOK, "try event.json --reply 410", "is then disabled")
	o.does(anyExit, "doctor", "beside the managed ones", "all 7 exist")
}

func TestWithoutTheSettingThereIsNoTopicAndNoRoute(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	p := s.Processor("a")
	deliverTo(s, "default", "plain")
	newDescribedAPI(s, p.URL()).refused(404, "not_found", "add managed_destinations", "PUT /v1/destinations/acme", `{"url": "http://localhost/"}`)
	listed, err := s.Admin.ListTopics(s.Context())
	s.Must(err)
	assert.True(t, listed.Has(s.Names.Inbox()) && !listed.Has(s.Names.Destinations()))
}

func TestKeysCanBeReplacedAndAWrongOneLosesNothing(t *testing.T) {
	t.Parallel()
	s := stack.New(t, managedSettings(""))
	p := s.Processor("a")
	c := newDescribedAPI(s, p.URL())
	secret := c.signUp("acme")
	restart := func(keys ...string) {
		p.Stop()
		s.Configure(managedSettings("", keys...))
		p = s.Processor("a")
		c.base = p.URL()
	}

	// One that is already running holds what it cannot open, and says so.
	s.Configure(managedSettings("", "b", "a"))
	ahead := s.Processor("ahead")
	c.waitServing(2)
	c.refused(409, "conflict", "does not have the key", "POST /v1/reseal", "")
	newDescribedAPI(s, ahead.URL()).signUp("globex")
	ahead.Stop()
	s.Send(event{"id": "held", "destination": "globex"})
	operatorOf(s, p).sees(exitUnhealthy, "status --all", "globex is held, since it is sealed with the key", "lacks the key")
	operatorOf(s, p).does(anyExit, "doctor", "lacks the key")
	c.refused(409, "conflict", "signing secret would be lost", "PUT /v1/destinations/globex", `{"url": "http://localhost/"}`)
	assert.True(t, signedWith(deliverTo(s, "acme", "meanwhile"), secret))
	s.Expect("held", 0)

	p.Stop()
	before := len(s.Records(s.Names.Destinations()))
	s.Configure(managedSettings("", "c"))
	assert.Regexp(t, "1 destination in .* is sealed with the key [0-9a-f]{8}.*add that key", refusesToStart(s, "a"))
	operatorOf(s, p).does(anyExit, "doctor", "2 managed destinations cannot be opened")
	s.Configure("managed_destinations: {encryption_keys: ['${NO_SUCH_KEY}']}")
	assert.Contains(t, refusesToStart(s, "a"), "NO_SUCH_KEY")
	assert.Len(t, s.Records(s.Names.Destinations()), before)

	restart("b", "a")
	s.Expect("held", 1, delivered)
	operatorOf(s, p).does(exitOK, "destinations reseal", "Sealed 1 destination anew", "None needs another key")
	restart("b")
	assert.True(t, signedWith(deliverTo(s, "acme", "resealed"), secret))
}

func TestDestinationsComeBackFromABackup(t *testing.T) {
	t.Parallel()
	s := stack.New(t, managedSettings(""))
	p := s.Processor("a")
	c, o := newDescribedAPI(s, p.URL()), operatorOf(s, p)
	secret := c.signUp("acme")
	s.Send(event{"id": "waiting", "destination": "acme", "not_before": stack.In(time.Hour)})
	c.waitCount("state=scheduled", 1)
	o.does(exitOK, "backup ledger.gz", "1 managed destination too")

	s.DeleteTopics(s.Names.Destinations())
	o.sees(exitUnhealthy, "status", "has been deleted")
	assert.True(t, signedWith(deliverTo(s, "acme", "meanwhile"), secret))
	o.does(exitOK, "restore ledger.gz --only-destinations", "Would put back 1")
	o.does(exitOK, "restore ledger.gz --only-destinations --yes", "Put back 1")
	o.does(exitOK, "restore ledger.gz --only-destinations --yes", "Put back 0")

	p.Stop()
	destroyTopics(s)
	s.Expect("meanwhile", 1)
	s.DeleteTopics(s.Names.Destinations())
	p.Wipe()
	o.sees(exitOK, "restore ledger.gz --yes", "1 managed destination too")
	s.Processor("a")
	bringForward(s, event{"id": "waiting"})
	s.Expect("waiting", 1, delivered)
	assert.True(t, signedWith(s.Receiver.Calls("waiting")[0], secret))
}
