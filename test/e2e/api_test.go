package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/duebell/duebell/internal/api"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

// describedAPI is a client that holds every answer to openapi.yaml.
type describedAPI struct {
	*stack.Stack
	base, token string
	transport   *http.Transport

	text    string
	paths   map[string]any
	routes  *http.ServeMux
	schemas *jsonschema.Compiler
	// unseen are the operations that have not succeeded yet.
	unseen map[string]bool
}

func newDescribedAPI(s *stack.Stack, base string) *describedAPI {
	s.T.Helper()
	text, err := os.ReadFile("../../internal/api/openapi.yaml")
	s.Must(err)
	var document map[string]any
	s.Must(yaml.Unmarshal(text, &document))
	forbidUndescribedFields(document)
	c := &describedAPI{
		Stack: s, base: base, transport: &http.Transport{DisableKeepAlives: true}, text: string(text),
		paths: document["paths"].(map[string]any), routes: http.NewServeMux(), schemas: jsonschema.NewCompiler(), unseen: map[string]bool{},
	}
	c.schemas.AssertFormat()
	s.Must(c.schemas.AddResource("urn:api", document))
	for path, operations := range c.paths {
		for method := range operations.(map[string]any) {
			pattern := strings.ToUpper(method) + " " + path
			c.routes.Handle(strings.Replace(pattern, "reminders/{id}", "reminders/{id...}", 1), http.NotFoundHandler())
			c.unseen[pattern] = true
		}
	}
	return c
}

// forbidUndescribedFields closes each schema where it is used. The published ones
// stay open, so that clients accept a later version's fields.
func forbidUndescribedFields(node any) {
	object, _ := node.(map[string]any)
	if ref, _ := object["$ref"].(string); strings.Contains(ref, "/schemas/") {
		object["unevaluatedProperties"] = false
	}
	for _, child := range object {
		forbidUndescribedFields(child)
	}
}

// try sends a request such as "GET /v1/status". headers are names and values in turn.
func (c *describedAPI) try(request, body string, headers ...string) (int, []byte) {
	c.T.Helper()
	method, target, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(c.Context(), method, c.base+target, strings.NewReader(body))
	c.Must(err)
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := c.transport.RoundTrip(req)
	c.Must(err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	c.Must(err)
	if strings.HasPrefix(target, "/v1/") {
		c.validate(req, resp, string(answer))
	}
	if allowed := resp.Header.Get("Access-Control-Allow-Origin"); allowed != "" {
		c.T.Errorf("%.80s lets %s read the answer", request, allowed)
	}
	return resp.StatusCode, answer
}

func (c *describedAPI) validate(req *http.Request, resp *http.Response, answer string) {
	c.T.Helper()
	kind, status := resp.Header.Get("Content-Type"), strconv.Itoa(resp.StatusCode)
	response := "#/components/responses/NotFound"
	_, pattern := c.routes.Handler(req)
	if pattern = strings.ReplaceAll(pattern, "...", ""); pattern != "" {
		method, path := strings.ToLower(req.Method), strings.Fields(pattern)[1]
		described, ok := c.paths[path].(map[string]any)[method].(map[string]any)["responses"].(map[string]any)[status].(map[string]any)
		if !ok {
			c.T.Fatalf("%s answered %s, which is not described: %s", pattern, status, answer)
		}
		if response, ok = described["$ref"].(string); !ok {
			response = "#/paths/" + url.PathEscape(strings.ReplaceAll(path, "/", "~1")) + "/" + method + "/responses/" + status
			delete(c.unseen, pattern)
		}
	}
	schema, err := c.schemas.Compile("urn:api" + response + "/content/" + strings.ReplaceAll(kind, "/", "~1") + "/schema")
	c.Must(err)
	var value any = answer
	if kind == "application/json" {
		value, err = jsonschema.UnmarshalJSON(strings.NewReader(answer))
		c.Must(err)
	}
	if err := schema.Validate(value); err != nil {
		c.T.Fatalf("%s: %v\n%s", pattern, err, answer)
	}
}

func (c *describedAPI) expect(want int, request, body string, headers ...string) []byte {
	c.T.Helper()
	status, answer := c.try(request, body, headers...)
	if status != want {
		c.T.Fatalf("%.80s %.80s %q answered %d %s, want %d", request, body, headers, status, answer, want)
	}
	return answer
}

func (c *describedAPI) refused(want int, code, detail, request, body string, headers ...string) {
	c.T.Helper()
	if p := apiAnswer[api.Problem](c, want, request, body, headers...); p.Error != code || !strings.Contains(p.Detail, detail) {
		c.T.Errorf("%.80s %.80s answered %+v, want %s with %q", request, body, p, code, detail)
	}
}

func apiAnswer[T any](c *describedAPI, want int, request, body string, headers ...string) (value T) {
	c.T.Helper()
	c.Must(json.Unmarshal(c.expect(want, request, body, headers...), &value))
	return value
}

// waitCount waits until every shard answers and so many reminders match.
func (c *describedAPI) waitCount(filter string, want int64) {
	c.T.Helper()
	c.Eventually(func() error {
		if page := apiAnswer[query.Page](c, 200, "GET /v1/reminders?"+filter, ""); !page.Complete() || page.Count != want {
			return fmt.Errorf("%q counts %d without shards %v, want %d", filter, page.Count, page.Missing, want)
		}
		return nil
	})
}

// waitServing waits until n processors serve all shards between them.
func (c *describedAPI) waitServing(n int) (status query.Status) {
	c.T.Helper()
	c.Eventually(func() error {
		status = apiAnswer[query.Status](c, 200, "GET /v1/status", "")
		owners := map[string]bool{}
		for _, shard := range status.Shards {
			if owners[shard.Owner] = true; shard.Phase != "serving" {
				return fmt.Errorf("shard %d is %s: %s", shard.Number, shard.Phase, status.Cause)
			}
		}
		if len(owners) != n {
			return fmt.Errorf("%d processors serve, want %d", len(owners), n)
		}
		return nil
	})
	return status
}

func TestEveryAPIOperationAnswersAsDescribed(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "regions: {eu: {rate: 100/s}}\ndestination_defaults: {provider_message_id: body.sid, record: {sid: body.sid}}"+managedSettings(""))
	s.Receiver.Script("dead", receiver.JSON(400, `{"sid":"1"}`), receiver.JSON(200, `{"sid":"2"}`))
	s.Receiver.Script("unsure", receiver.Status(504))
	c := newDescribedAPI(s, s.Processor("a").URL())
	if served := c.expect(200, "GET /v1/openapi.yaml", ""); string(served) != c.text {
		t.Error("the served description is not the file")
	}
	operate := func(request string) string {
		id := apiAnswer[query.Operation](c, 202, "POST /v1/operations", `{"actor":"ana","note":"why",`+request+`}`).ID
		s.Until(request+" was done", func() bool {
			return apiAnswer[query.Operation](c, 200, "GET /v1/operations/"+id, "").State == query.Done
		})
		return id
	}
	for _, id := range []string{"dead", "unsure"} {
		c.expect(202, "POST /v1/reminders", fmt.Sprintf(`{"id":%q,"region":"eu","business_deadline":%d,"payload":{"n":1}}`, id, stack.In(time.Hour).Unix()))
	}
	c.waitCount("state=dead_lettered&state=review", 2)
	for parameter, want := range map[string]string{"": "", "?payload=true": `{"n":1}`} {
		if got := apiAnswer[query.Found](c, 200, "GET /v1/reminders/dead"+parameter, "").Reminders[0].Payload; string(got) != want {
			t.Errorf("with %q the payload is %s", parameter, got)
		}
	}
	s.Send(event{"id": "bad", "nonsense": 1})
	s.Until("the three causes were listed", func() bool { return len(apiAnswer[query.Causes](c, 200, "GET /v1/causes", "").Causes) == 3 })
	c.expect(200, "GET /v1/rejections", "")
	c.expect(200, "POST /v1/searches", `{"filter":{"ids":["dead"]}}`)
	c.expect(200, "POST /v1/reload", "")
	c.expect(200, "POST /v1/previews", `{"kind":"erase","filter":{"key":"dead"}}`)
	operate(`"kind":"limit","region":"eu","rate":50`)
	operate(`"kind":"pause","destination":"default"`)
	c.expect(202, "POST /v1/reminders", `{"id":"held","region":"eu"}`)
	c.waitCount("reason=paused", 1)
	c.expect(200, "GET /v1/status", "")
	c.expect(200, "POST /v1/previews", `{"kind":"replay","filter":{"region":["eu"]}}`)
	operate(`"kind":"cancel","id":"held"`)
	operate(`"kind":"resume","destination":"default"`)
	operate(`"kind":"resolve","as":"delivered","id":"unsure"`)
	replay := operate(`"kind":"replay","filter":{"state":["dead_lettered"]},"limit":5,"rate":10,"stop_on_429":0.5`)
	c.waitCount("state=delivered", 2)
	c.refused(400, "invalid", "actor", "POST /v1/operations/"+replay+"/stop", "{}")
	c.expect(202, "POST /v1/operations/"+replay+"/stop", `{"actor":"ana"}`)
	for _, path := range []string{"reminders/dead", "reminders/unsure", "reminders/held", "operations", "actions"} {
		c.expect(200, "GET /v1/"+path, "")
	}
	c.signUp("acme")
	for _, request := range []string{"GET ", "GET /acme", "POST /acme/rotate", "POST /acme/disable", "POST /acme/enable", "DELETE /acme"} {
		if request == "DELETE /acme" {
			c.expect(202, "POST /v1/destinations/acme/test", `{"type":"a","region":"eu","payload":[1]}`)
		}
		c.expect(200, strings.Replace(request, " ", " /v1/destinations", 1), "")
	}
	c.expect(200, "POST /v1/reseal", "")
	s.Until("there was history", func() bool { return len(apiAnswer[query.History](c, 200, "GET /v1/history", "").Samples) > 0 })
	if len(c.unseen) > 0 {
		t.Errorf("never called: %v", c.unseen)
	}

	for _, request := range []string{"GET /v1/reminders/nobody", "GET /v1/operations/none", "GET /v1/nothing"} {
		c.refused(404, "not_found", "", request, "")
	}
	c.refused(404, "not_found", "", "POST /v1/operations/none/stop", `{"actor":"ana"}`)
	c.refused(405, "method_not_allowed", "GET", "DELETE /v1/reminders/dead", "")
	for target, detail := range map[string]string{
		"reminders?stat=review": "stat", "reminders?state=dead": "dead_lettered", "reminders?limit=1001": "1000", "reminders?limit=x": "limit",
		"reminders?cursor=nonsense": "cursor", "reminders?since=today": "since", "reminders?type=%zz": "query", "actions?limit=-1": "limit",
		"reminders?" + strings.Repeat("type=a&", 101): "100 values", "reminders/" + strings.Repeat("x", 513): "512",
	} {
		c.refused(400, "invalid", detail, "GET /v1/"+target, "")
	}
	c.refused(414, "too_large", "query", "GET /v1/reminders?type="+strings.Repeat("x", 16<<10), "")
	for _, request := range []string{"POST /v1/previews", "POST /v1/operations"} {
		c.refused(400, "invalid", "body", request, "")
		c.refused(400, "invalid", "limt", request, `{"kind":"replay","id":"dead","actor":"ana","limt":1}`)
		c.refused(400, "invalid", "kind", request, `{"kind":"stop","id":"dead","actor":"ana"}`)
		c.refused(400, "invalid", "region: the list is empty", request, `{"kind":"cancel","actor":"ana","filter":{"state":["scheduled"],"region":[]}}`)
		c.refused(400, "invalid", "everything", request, `{"kind":"cancel","actor":"ana"}`)
		c.refused(413, "too_large", "65536", request, strings.Repeat(" ", 64<<10+1))
		c.refused(413, "too_large", "8388608", request, `{"filter":{"ids":["a"]}}`+strings.Repeat(" ", 8<<20))
	}
}

func TestPostedRemindersAreCalledOnce(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{"plain": "", "mapped": "mapping: {id: value.payment_id}"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, "max_event_bytes: 4096\n"+settings)
			c := newDescribedAPI(s, s.Processor("a").URL())
			const post, key = "POST /v1/reminders", "Idempotency-Key"
			c.refused(400, "contract_violation", "differ", post, `{"id":"one"}`, key, "other")
			c.refused(400, "contract_violation", "id", post, `{}`)
			c.refused(400, "contract_violation", "not_before", post, `{"not_befor":1}`, key, "misspelt")
			c.refused(400, "contract_violation", "destination", post, `{"id":"lost","destination":"fax"}`)
			c.refused(400, "contract_violation", "", post, `id=form`, key, "form")
			c.refused(413, "too_large", "4096", post, `{"id":"big","payload":"`+strings.Repeat("x", 4096)+`"}`)
			if n := len(s.Records(s.Names.Input)); n != 0 {
				t.Errorf("refusals wrote %d records", n)
			}

			cases := []struct{ id, body, header string }{
				{"body", `{"id":"body"}`, ""}, {"header", `{"payload": [1.0]}`, "header"}, {"quoted", `{}`, `"quoted"`}, {"both", `{"id":"both"}`, "both"},
			}
			for _, sent := range slices.Repeat(cases, 3) {
				got := apiAnswer[query.Accepted](c, 202, post, sent.body, key, sent.header, "Correlation-Id", "c-"+sent.id)
				if got.ID != sent.id || got.Source.Topic != s.Names.Input {
					t.Errorf("%s was accepted as %+v", sent.id, got)
				}
			}
			s.WaitConsumed()
			for _, sent := range cases {
				if headers := s.Expect(sent.id, 1, delivered)[0].Record.Headers; !strings.Contains(fmt.Sprintf("%s", headers), "c-"+sent.id) {
					t.Errorf("the outcome of %s has the headers %s", sent.id, headers)
				}
			}
		})
	}
}

func TestAnyIDCanBeShown(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	c := newDescribedAPI(s, s.Processor("a").URL())
	for _, id := range []string{"a/b", "a//b", "/", "a/", "../status", ".", "..", "v1.2", "a%2Fb", "a b+c?d#e", "Zoë"} {
		s.Send(event{"id": id, "not_before": stack.In(time.Hour)})
		s.WaitState(id, delivery.Scheduled)
		s.Until(id+" was shown", func() bool {
			status, answer := c.try("GET /v1/reminders/"+strings.ReplaceAll(url.PathEscape(id), ".", "%2E"), "")
			var found query.Found
			s.Must(json.Unmarshal(answer, &found))
			return status == 200 && len(found.Reminders) == 1 && found.Reminders[0].ID == id
		})
	}
	c.refused(400, "invalid", "%2F", "GET /v1/reminders/a/b", "")
}

func TestEitherProcessorPagesTheFleetAndNamesMissingShards(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	a, b := s.Processor("a"), s.Processor("b")
	c := newDescribedAPI(s, a.URL())
	s.Send(stack.Events("rent", 100, event{"type": "rent", "not_before": stack.In(time.Hour)})...)
	s.Send(stack.Events("fee", 5, event{"type": "fee", "not_before": stack.In(time.Hour)})...)
	c.waitServing(2)
	c.waitCount("", 105)

	seen, pages := map[string]int32{}, 0
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		c.base = []string{a.URL(), b.URL()}[pages%2]
		var page query.Page
		s.Until("every shard answered", func() bool {
			page = apiAnswer[query.Page](c, 200, "GET /v1/reminders?type=rent&limit=10&cursor="+cursor, "")
			return page.Complete()
		})
		if page.Count != 100 || len(page.Reminders) != 10 {
			t.Fatalf("page %d has %d of %d", pages, len(page.Reminders), page.Count)
		}
		for _, row := range page.Reminders {
			seen[row.ID] = row.Shard
		}
		cursor = page.Next
	}
	if len(seen) != 100 || pages != 10 {
		t.Errorf("%d pages had %d reminders", pages, len(seen))
	}

	c.base = a.URL()
	// With tokens that a lacks, b keeps its shards and never answers for them.
	b.Stop()
	s.Configure(bothTokens)
	b = s.Processor("b")
	var status query.Status
	s.Until("the shards of b, and only those, were missing", func() bool {
		served := int(b.Metric("duebell_shard_serving"))
		status = apiAnswer[query.Status](c, 200, "GET /v1/status", "")
		return served > 0 && len(status.Missing) == served
	})
	if status.Verdict != query.Incomplete {
		t.Errorf("the verdict is %s, without shards %v", status.Verdict, status.Missing)
	}
	if page := apiAnswer[query.Page](c, 200, "GET /v1/reminders", ""); !slices.Equal(page.Missing, status.Missing) {
		t.Errorf("the list lacks shards %v, and the status %v", page.Missing, status.Missing)
	}
	c.refused(503, "incomplete", "", "GET /v1/reminders/nobody", "")
	c.refused(503, "incomplete", "", "POST /v1/operations", `{"kind":"cancel","actor":"ana","filter":{"type":["fee"]}}`)
	b.Stop()
	c.waitCount("state=scheduled", 105)
}
