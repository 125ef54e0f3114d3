package e2e

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/schemas"
	"github.com/duebell/duebell/test/stack"
)

// recipeText returns the first code block in a language under a heading of the recipes.
func recipeText(t *testing.T, heading, language string) string {
	_, section, found := strings.Cut(projectFile(t, "docs/recipes.md"), "\n## "+heading+"\n")
	require.True(t, found, heading)
	_, block, _ := strings.Cut(section, "```"+language+"\n")
	block, _, _ = strings.Cut(block, "```")
	return block
}

// recipe starts one of the manual's against the test's receiver, and
// returns a function that sends its sample event under an id.
func recipe(t *testing.T, heading string, edits ...string) (s *stack.Stack, send func(id string)) {
	s = stack.New(t, "")
	s.Configure("strict: true\n" + atStandIn(strings.NewReplacer(edits...).Replace(recipeText(t, heading, "yaml")), s.Receiver.URL))
	s.Processor("a")
	return s, func(id string) {
		var e event
		s.Must(json.Unmarshal([]byte(recipeText(t, heading, "json")), &e))
		e["id"] = id
		s.Send(e)
	}
}

func TestSMSRecipe(t *testing.T) {
	t.Parallel()
	s, send := recipe(t, "A form-encoded SMS API", "${SMS_LOGIN}", "bG9naW4=", "settle: 30s", "settle: 100ms\n      max_attempts: 2", "/v1/messages?Reference=", "/lookup/")
	queued := receiver.JSON(201, `{"sid": "SM1", "status": "queued"}`)
	s.Receiver.Script("ok", queued)
	s.Receiver.Script("failed", receiver.JSON(201, `{"status": "failed"}`))
	s.Receiver.Script("queued-anyway", receiver.Status(500))
	s.Receiver.Lookups.Script("queued-anyway", receiver.JSON(200, `{"messages": [{"sid": "SM9", "reference": "other"}, {"sid": "SM2", "reference": "queued-anyway"}]}`))
	s.Receiver.Script("filter-ignored", receiver.Status(500))
	s.Receiver.Lookups.Script("filter-ignored", receiver.JSON(200, `{"messages": [{"sid": "SM9", "reference": "other"}]}`))
	s.Receiver.Script("not-queued", receiver.Status(502), queued)
	s.Receiver.Lookups.Script("not-queued", receiver.JSON(200, `{"messages": []}`))
	for _, id := range []string{"ok", "failed", "queued-anyway", "not-queued", "filter-ignored"} {
		send(id)
	}
	ok := s.Expect("ok", 1, delivered)[0]
	s.Expect("failed", 1, "dead_lettered permanently_rejected")
	found := s.Expect("queued-anyway", 1, "delivered confirmed_by_lookup")[0]
	s.Expect("not-queued", 2, delivered)
	s.Expect("filter-ignored", 1, "review unconfirmed_response")

	if ok.ProviderMessageID != "SM1" || found.ProviderMessageID != "SM2" {
		t.Errorf("the provider's ids are %q and %q", ok.ProviderMessageID, found.ProviderMessageID)
	}
	call, lookup := s.Receiver.Calls("ok")[0], s.Receiver.Lookups.Calls("not-queued")[0]
	form, err := url.ParseQuery(string(call.Body))
	want := url.Values{"To": {"+15550181"}, "From": {"+15550100"}, "Body": {"Your payment of 40 € is due & payable."}, "Reference": {"ok"}}
	if err != nil || !reflect.DeepEqual(form, want) || call.Header.Get("Content-Type") != "application/x-www-form-urlencoded" {
		t.Errorf("the provider got %s as %s", call.Body, call.Header.Get("Content-Type"))
	}
	for _, request := range []receiver.Call{call, lookup} {
		if got := request.Header.Get("Authorization"); got != "Basic bG9naW4=" {
			t.Errorf("%s had the login %q", request.Path, got)
		}
	}
}

func TestEmailRecipe(t *testing.T) {
	t.Parallel()
	s, send := recipe(t, "A JSON email API", "${EMAIL_TOKEN}", "token")
	s.Receiver.Default(func(call receiver.Call) receiver.Reply {
		return []receiver.Reply{
			receiver.AcceptAndHangUp(), receiver.JSON(409, `{"code": "request_in_progress"}`),
			receiver.Status(202).WithHeader("X-Message-Id", "m-1"),
		}[min(call.Attempt, 3)-1]
	})
	send("renewal")
	s.Until("it has an outcome", func() bool { return len(s.Outcomes("renewal")) > 0 })
	if o := s.Outcomes("renewal")[0]; o.String() != delivered || o.ProviderMessageID != "m-1" || s.Receiver.Total() != 3 {
		t.Fatalf("after %d calls it is %+v", s.Receiver.Total(), o)
	}
	const want = `{"from":"billing@example.com","template":"renewal","to":[{"email":"zoe@example.org","name":"Zoë"}],"variables":{"renews":"2027-03-01"}}`
	for _, call := range s.Receiver.All() {
		if string(call.Body) != want || call.Header.Get("X-Idempotency-Key") != "renewal" || call.Header.Get("Authorization") != "Bearer token" {
			t.Errorf("the provider got %s with %v", call.Body, call.Header)
		}
	}
}

func TestRecipeOnAnAvroTopic(t *testing.T) {
	t.Parallel()
	const heading = "A recipe on an Avro topic"
	s, registry := stack.New(t, ""), schemas.Start(t)
	settings := regexp.MustCompile(`(?m)^(kafka|topic|router_listen):.*\n`).ReplaceAllString(recipeText(t, heading, "yaml"), "")
	s.Configure(strings.NewReplacer("http://localhost:8081", registry.URL, "https://api.telegram.org", s.Receiver.URL, "${TELEGRAM_TOKEN}", "1:a").Replace(settings))
	s.Receiver.Default(func(receiver.Call) receiver.Reply { return receiver.JSON(200, `{"ok": true}`) })
	inAvro := registry.Avro("invoices-value", recipeText(t, heading, "json"))
	invoice := func(id int) *kgo.Record {
		return &kgo.Record{Value: inAvro(object{"invoice_id": id, "chat_id": -1001234567890, "remind_at": time.Now()})}
	}
	_, err := s.Admin.CreateTopic(s.Context(), 3, 1, nil, s.Names.Input)
	s.Must(err)
	s.Produce(invoice(80))
	s.WriteConfig("duebell")
	term := terminal{Stack: s}
	shown := mustOutput(t, term.command("set -e\n"+recipeText(t, heading, "sh")))
	require.Contains(t, shown, `{"chat_id":-1001234567890,"text":"Invoice 80 is overdue."}`)

	s.Processor("a")
	s.Produce(invoice(81))
	s.Expect("invoice:81:overdue", 1, delivered)
	s.Expect("invoice:80:overdue", 0)
	require.JSONEq(t, `{"chat_id": -1001234567890, "text": "Invoice 81 is overdue."}`, string(s.Receiver.Calls("invoice:81:overdue")[0].Body))
}

func TestRolloutImportsHistoryAndThenTurnsRetriesOn(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	first := atStandIn(strings.Replace(codeBlocks(t, "docs/rollout.md", "yaml")[0], "topic: reminders\n", "", 1), s.Receiver.URL)
	s.Configure(first)
	p := s.Processor("a")
	o := operatorOf(s, p)
	for name, text := range map[string]string{"sent.csv": "id,key\nsent,sent\n", "unsure.csv": "id,key\nunsure,unsure\n"} {
		s.Must(os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600))
	}
	run := func(block int, more string) {
		for line := range strings.Lines(codeBlocks(t, "docs/rollout.md", "sh")[block]) {
			o.does(0, strings.TrimPrefix(strings.TrimSpace(line), "duebell ")+more)
		}
	}
	run(0, "")
	s.WaitConsumed()

	s.Receiver.Script("new", receiver.Status(503), receiver.Status(503), receiver.OK())
	s.Send(event{"id": "sent"}, event{"id": "unsure"}, event{"id": "new"})
	s.Expect("new", 1, "dead_lettered retry_limit")

	s.Configure(strings.Replace(first, "retry: {max_attempts: 1}\n", "", 1))
	p.Reload()
	o.sees(0, "list --state dead_lettered", "new")
	run(1, " --yes")
	s.Expect("new", 3, "dead_lettered retry_limit", delivered)
	s.Expect("sent", 0)
	s.Expect("unsure", 0)
}
