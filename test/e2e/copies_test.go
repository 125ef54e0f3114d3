package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

const threeReceivers = `
retry: {initial: 1s}
destination_defaults: {url: "$RECEIVER/{{destination}}"}
destinations: {crm: {}, mail: {}, store: {}}`

var toAllThree = []string{"crm", "mail", "store"}

// expectCopies waits until an id's calls and outcomes, each after its destination, are these.
func expectCopies(s *stack.Stack, id string, want ...string) {
	s.T.Helper()
	s.Eventually(func() error {
		var got []string
		for _, destination := range toAllThree {
			story := destination + ":"
			for _, c := range s.Receiver.Calls(id) {
				if c.Path == "/"+destination {
					story += " call"
				}
			}
			for _, o := range s.Outcomes(id) {
				if strings.Contains(string(o.Record.Value), fmt.Sprintf(`"destination":%q`, destination)) {
					story += " " + o.Outcome
				}
			}
			got = append(got, story)
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s has %q, want %q", id, got, want)
		}
		return nil
	})
}

func TestCopiesFailAndAreMendedAlone(t *testing.T) {
	t.Parallel()
	s := stack.New(t, threeReceivers)
	p := s.Processor("a")
	s.Router()
	s.Receiver.Default(func(c receiver.Call) receiver.Reply {
		switch {
		case c.Path == "/mail" && c.Attempt == 1:
			return receiver.Status(400)
		case c.Path == "/store" && c.Attempt == 1:
			return receiver.Status(503)
		}
		return receiver.OK()
	})
	id := idOnShard("a", 1, 3)
	s.Produce(stack.To(0, event{"id": id, "destinations": toAllThree, "payload": 7}.Record()))
	expectCopies(s, id, "crm: call delivered", "mail: call dead_lettered", "store: call call delivered")
	for _, c := range s.Receiver.Calls(id) {
		var body struct{ ID, Payload any }
		s.Must(json.Unmarshal(c.Body, &body))
		assert.Equal(t, []any{id, 7.0}, []any{body.ID, body.Payload})
	}

	p.Kill()
	p.Wipe()
	p = s.Processor("a")
	o, api := operatorOf(s, p), newDescribedAPI(s, p.URL())
	o.sees(exitOK, "show "+id, id+" to crm  delivered", id+" to mail  dead_lettered", id+" to store  delivered")
	assert.Len(t, apiAnswer[query.Found](api, 200, "GET /v1/reminders/"+id, "").Reminders, 3)
	for _, row := range answerTo[query.Page](o, exitOK, "list --key "+id).Reminders {
		assert.Equal(t, id, row.ID)
	}
	o.does(exitOK, "causes", "sample: "+id+":")
	putFile(s, "ids", id+"\nnobody\n")
	o.does(exitOK, "replay --ids "+s.Dir+"/ids", "Would replay 1", "not in the ledger")
	o.does(exitOK, "replay "+id+" --yes")
	expectCopies(s, id, "crm: call delivered", "mail: call call dead_lettered delivered", "store: call call delivered")
}

func TestAReviewIsResolvedForOneCopy(t *testing.T) {
	t.Parallel()
	s := stack.New(t, threeReceivers)
	o := operatorOf(s, s.Processor("a"))
	s.Receiver.Script("a", receiver.HangUp(), receiver.HangUp(), receiver.OK())
	s.Send(event{"id": "a", "destinations": []string{"crm", "mail"}})
	expectCopies(s, "a", "crm: call review", "mail: call review", "store:")
	o.sees(exitOK, "list --state review", "crm", "mail")
	o.does(anyExit, "resolve a --as delivered --note seen", "in review for crm and mail", "--destination")
	o.does(exitNotFound, "resolve a --destination store --as delivered --note seen", "no reminder for store")
	o.does(exitOK, "resolve a --destination CRM --as resend --note lost")
	expectCopies(s, "a", "crm: call call review delivered", "mail: call review", "store:")
	o.does(exitOK, "resolve a --as delivered --note seen", "1 of 1")
	expectCopies(s, "a", "crm: call call review delivered", "mail: call review delivered", "store:")
	o.does(exitOK, "actions", "destination=CRM")
}

func TestCommandsReachEveryCopy(t *testing.T) {
	t.Parallel()
	s := stack.New(t, threeReceivers)
	p := s.Processor("a")
	o, sender := operatorOf(s, p), operator{s, []string{"--config", s.WriteConfig("cli")}}
	s.Send(event{"action": "cancel", "id": "early", "key": "k"}, event{"id": "early", "key": "k", "destinations": toAllThree})
	expectCopies(s, "early", "crm: suppressed", "mail: suppressed", "store: suppressed")

	sender.does(exitOK, "send --id one --key k --destinations crm,mail,store --not-before +1h")
	putFile(s, "events.csv", fmt.Sprintf("id,key,not_before,Destinations\nall,k,%s,\"crm, mail; store\"\n", stack.In(time.Hour).Format(time.RFC3339)))
	sender.does(exitOK, "send "+s.Dir+"/events.csv")
	s.WaitState(delivery.RowID("all", 3), delivery.Scheduled)
	o.sees(exitOK, "show all", "all to store")
	o.does(exitOK, "cancel all")
	expectCopies(s, "all", "crm: suppressed", "mail: suppressed", "store: suppressed")
	o.does(exitOK, "cancel one --destination crm")
	newDescribedAPI(s, p.URL()).expect(202, "POST /v1/reminders", `{"id": "one", "action": "reschedule"}`)
	expectCopies(s, "one", "crm: suppressed rejected", "mail: call delivered", "store: call delivered")
}
