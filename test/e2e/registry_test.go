package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/schemas"
	"github.com/duebell/duebell/test/stack"
)

// avroEvents registers a further version of the plain event, and returns what writes one.
func avroEvents(registry *schemas.Registry, version int) func(e event) *kgo.Record {
	write := registry.Avro("events", fmt.Sprintf(`{"type": "record", "name": "Event%d", "fields": [{"name": "id", "type": "string"},
		{"name": "action", "type": ["null", "string"], "default": null}, {"name": "not_before", "default": null, "type": ["null", {"type": "long", "logicalType": "timestamp-millis"}]}]}`, version))
	return func(e event) *kgo.Record { return keyed(e["id"].(string), write(object(e))) }
}

func TestInputWaitsForARegistryThatIsAway(t *testing.T) {
	t.Parallel()
	registryOutage(t, schemas.Answers(http.StatusServiceUnavailable, ""), "answered 503", 6*time.Second)
}

// registryOutage restarts the processor in the middle, so that it has no schema at all.
func registryOutage(t *testing.T, door func(http.ResponseWriter, *http.Request) bool, cause string, outage time.Duration) {
	registry := schemas.Start(t)
	s := stack.New(t, withRegistry(registry)+"retry: {initial: 1s}")
	p, v1, v2 := s.Processor("a"), avroEvents(registry, 1), avroEvents(registry, 2)
	s.Router()
	// A call is on time if it is made while the registry is still away.
	first, second := stack.Events("first", 9, event{"not_before": stack.In(3 * time.Second)}), stack.Events("second", 9, event{"not_before": stack.In(outage)})
	for i := range first {
		s.Produce(v1(first[i]), v1(second[i]))
	}
	s.Receiver.Script("first0", receiver.Status(503), receiver.OK())
	s.WaitConsumed()

	registry.Guard(door)
	began := time.Now()
	cached, waiting := onEveryShard("cached", 3), append(onEveryShard("new", 3), stack.Events("behind", 200, nil)...)
	for _, e := range cached {
		s.Produce(v1(event{"id": e["id"]}))
	}
	for i, e := range waiting {
		s.Produce(map[bool]func(event) *kgo.Record{true: v2, false: v1}[i < 3](event{"id": e["id"]}))
	}
	s.ExpectAll(cached, 1, delivered)
	s.Expect("first0", 2, delivered)
	s.ExpectAll(first[1:], 1, delivered)
	finding := operatorOf(s, p).finds("registry", "input waits in 3 partitions")
	assert.Contains(t, finding.Text, cause)
	assert.Equal(t, query.Degraded, finding.Verdict)
	status, _ := p.Get("/readyz")
	assert.Equal(t, http.StatusOK, status)

	p.Stop()
	o := operatorOf(s, s.Processor("a"))
	s.ExpectAll(second, 1, delivered)
	o.finds("registry", cause)
	o.finds("notice", "may have come too late")
	for _, e := range append(first, second...) {
		t.Logf("%s was %v late", e["id"], s.Receiver.Calls(e["id"].(string))[0].Time.Sub(e["not_before"].(time.Time)).Round(time.Millisecond))
	}
	s.ExpectAll(waiting, 0)
	t.Logf("the registry was away for %v", time.Since(began))

	registry.Guard(nil)
	s.ExpectAll(waiting, 1, delivered)
	assert.Empty(t, s.Records(s.Names.Error()))
	o.sees(exitOK, "status")
}

func TestAnAvroCancelWrittenDuringDowntimeWins(t *testing.T) {
	t.Parallel()
	registry := schemas.Start(t)
	s := stack.New(t, heldByRate+withRegistry(registry)).SpendBursts()
	p := s.Processor("a")
	s.Produce(avroEvents(registry, 1)(event{"id": "a"}))
	s.WaitState("a", delivery.Eligible)
	p.Stop()
	s.Produce(avroEvents(registry, 2)(event{"id": "a", "action": "cancel"}))
	var failedOnce atomic.Bool
	registry.Guard(func(w http.ResponseWriter, r *http.Request) bool {
		return !failedOnce.Swap(true) && schemas.Answers(http.StatusServiceUnavailable, "")(w, r)
	})
	s.Configure(withRegistry(registry))
	s.Processor("a")
	s.Expect("a", 0, cancelled)
	assert.True(t, failedOnce.Load())
}

func TestAnUnknownSchemaIsRefusedAndCanBeReplayed(t *testing.T) {
	t.Parallel()
	registry, elsewhere := schemas.Start(t), schemas.Start(t)
	s := stack.New(t, withRegistry(registry))
	o, known := operatorOf(s, s.Processor("a")), avroEvents(registry, 1)
	avroEvents(elsewhere, 1)
	cutShort := known(event{"id": "cut"})
	cutShort.Value = cutShort.Value[:7]
	s.Produce(stack.To(0, avroEvents(elsewhere, 2)(event{"id": "early"})), stack.To(0, cutShort), stack.To(0, known(event{"id": "next"})))
	s.Expect("next", 1, delivered)
	refused := s.Expect("", 0, rejectedByContract, rejectedByContract)
	assert.Contains(t, refused[0].Detail+refused[1].Detail, "the registry does not know schema 2")
	assert.Contains(t, refused[0].Detail+refused[1].Detail, "at id: the data ends too soon")

	avroEvents(registry, 2)
	o.sees(exitOK, "replay --rejected", "Would replay 1")
	o.does(exitOK, "replay --rejected --yes")
	s.Expect("early", 1, delivered)
}

func TestTryReadsARecordFromTheTopicOrAFile(t *testing.T) {
	t.Parallel()
	registry := schemas.Start(t)
	s := stack.New(t, withRegistry(registry)+`mapping: {when: "value?.n != 0", id: 'key + ":" + value.n', destinations: '["crm", "mail"]'}
destinations: {crm: {}, mail: {reject_when: status == 200}}`)
	s.CreateTopics()
	o := operator{s, []string{"--config", s.WriteConfig("cli")}}
	o.does(exitNotFound, "try --latest", "no committed record")
	key := registry.Avro("key", `"string"`)("acct")
	order := registry.Add("value", sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message Order { int64 n = 1; }`})
	old := stack.To(2, keyed(key, schemas.Frame(order, 0)))
	old.Timestamp = stack.In(-time.Hour)
	s.Produce(old, stack.To(1, keyed(key, schemas.Frame(order, 0, 8, 7))))

	o.does(exitOK, "try --latest", "partition 1 offset 0", `key: "acct"`, `{"n":7}`, "CALL (crm)", "CALL (mail)", "Idempotency-Key: acct:7")
	o.does(exitOK, "try --at 2:0", "mapping.when is false")
	o.does(exitNotFound, "try --at 1:5", "runs from 0 to before 1")
	o.does(exitFailed, "try --at 1:0 --reply 200", "say with --destination")
	o.does(exitOK, "try --at 1:0 --reply 200 --destination MAIL", "dead_lettered")
	putFile(s, "key", string(key))
	putFile(s, "value", string(schemas.Frame(order, 0, 8, 0xff, 1)))
	fromFile := fmt.Sprintf("try %s/value --key-file %[1]s/key", s.Dir)
	o.does(exitOK, fromFile, "acct:255")
	o.does(exitFailed, "try --tombstone --key a", "a tombstone")
	o.does(exitUsage, "try --latest --key a")
	o.does(anyExit, "doctor", "it answers")

	registry.Guard(schemas.Answers(http.StatusUnauthorized, ""))
	o.does(exitFailed, fromFile, "it would wait", "answered 401")
	o.does(anyExit, "doctor", "answered 401")
	groups, err := s.Admin.ListGroups(s.Context())
	s.Must(err)
	assert.NotContains(t, groups.Groups(), s.Group())
	assert.Zero(t, s.Receiver.Total())
}
