package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

// signUps has n customers sign up at any of three processors, each with an event the moment that it has its answer.
// One processor is stopped and started on the way, and another killed.
func signUps(t *testing.T, n int) {
	s := stack.New(t, managedSettings(""))
	all := threeProcessors(s)
	var (
		urls    [3]atomic.Pointer[string]
		done    atomic.Int64
		signing errgroup.Group
		client  = http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
		events  = stack.Events("welcome", n, nil)
	)
	defer client.CloseIdleConnections()
	for i, p := range all {
		urls[i].Store(new(p.URL()))
	}
	signUp := func(i int) error {
		name := fmt.Sprint("customer", i)
		for try := i; try < i+100; try++ {
			request, _ := http.NewRequest(http.MethodPut, *urls[try%3].Load()+"/v1/destinations/"+name, strings.NewReader(`{"url": "`+s.Receiver.URL+"/"+name+`"}`))
			answer, err := client.Do(request)
			if err != nil {
				continue // a load balancer would go to the next
			}
			if answer.Body.Close(); answer.StatusCode/100 != 2 {
				return fmt.Errorf("%s: %s", name, answer.Status)
			}
			events[i]["destination"] = name
			record := events[i].Record()
			record.Topic = s.Names.Input
			if i%2 == 0 {
				stack.To(int32(i%3), record) // most of these are forwarded
			}
			done.Add(1)
			return s.Client.ProduceSync(t.Context(), record).FirstErr()
		}
		return errors.New("no processor answers")
	}
	// They are let go in parts, so that some meet each restart however quick they are.
	var allowed atomic.Int64
	allowed.Store(int64(n / 2))
	for first := range 16 {
		signing.Go(func() (err error) {
			for i := first; i < n && err == nil; i += 16 {
				for int64(i) >= allowed.Load() && t.Context().Err() == nil {
					time.Sleep(10 * time.Millisecond)
				}
				err = signUp(i)
			}
			return err
		})
	}
	for i, end := range []func(*stack.Process){(*stack.Process).Stop, (*stack.Process).Kill} {
		s.Until("more had signed up", func() bool { return done.Load() >= int64((1+2*i)*n/5) })
		end(all[i])
		allowed.Add(int64(n / 8))
		all[i] = s.Start("processor", all[i].Name)
		urls[i].Store(new(all[i].URL()))
		allowed.Add(int64(n/8 + 1))
		all[i].Ready()
	}
	allowed.Store(int64(n))
	s.Must(signing.Wait())

	// A call that the kill cuts off may be left for review, but none is rejected, repeated or made to another customer.
	c := newDescribedAPI(s, all[2].URL())
	c.waitCount("state=delivered&state=review", int64(n))
	expectNoRejection(s)
	for _, call := range s.Receiver.All() {
		assert.Equal(t, [2]any{"/customer" + strings.TrimPrefix(call.ID, "welcome"), 1}, [2]any{call.Path, call.N})
	}
	for _, p := range all {
		assert.Equal(t, n, fetch[query.Destinations](t, p, "/v1/destinations?limit=1").Total)
	}
	t.Logf("%d of %d were called", s.Receiver.Distinct(), n)
}

func TestNoEventIsRejectedRightAfterItsSignUp(t *testing.T) {
	t.Parallel()
	signUps(t, 600)
}

func TestASignUpUnderWayWhenItsProcessorStopsGetsItsSecret(t *testing.T) {
	t.Parallel()
	s := stack.New(t, managedSettings(""))
	p := s.Processor("a")
	address, body := strings.TrimPrefix(p.URL(), "http://"), `{"url": "`+s.Receiver.URL+`"}`
	conn, err := net.Dial("tcp", address)
	s.Must(err)
	defer conn.Close()
	answers := bufio.NewReader(conn)
	fmt.Fprintf(conn, "PUT /v1/destinations/acme HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n", address, len(body))
	goOn, err := http.ReadResponse(answers, nil)
	s.Must(err)
	s.Must(goOn.Body.Close())

	p.Signal(syscall.SIGTERM)
	s.Until("it takes no more requests", func() bool {
		late, err := net.Dial("tcp", address)
		return err != nil || late.Close() != nil
	})
	fmt.Fprint(conn, body)
	answer, err := http.ReadResponse(answers, nil)
	s.Must(err)
	defer answer.Body.Close()
	var made query.DestinationChanged
	s.Must(json.NewDecoder(answer.Body).Decode(&made))
	require.Equal(t, http.StatusCreated, answer.StatusCode)

	p.Stop()
	s.Processor("a")
	assert.True(t, signedWith(deliverTo(s, "acme", "welcome"), made.Secret))
}

func TestOnlyOneOfManySignUpsAtOnceGetsTheSecret(t *testing.T) {
	t.Parallel()
	s := stack.New(t, managedSettings(""))
	var (
		putting sync.WaitGroup
		secrets = make([]string, 12)
		urls    = []string{s.Processor("a").URL(), s.Processor("b").URL()}
	)
	for i := range secrets {
		c := newDescribedAPI(s, urls[i%2])
		putting.Go(func() {
			_, answer := c.try("PUT /v1/destinations/acme", `{"url": "`+s.Receiver.URL+`"}`)
			if _, rest, has := strings.Cut(string(answer), `"signing_secret":"`); has {
				secrets[i], _, _ = strings.Cut(rest, `"`)
			}
		})
	}
	putting.Wait()
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
	assert.True(t, len(secrets) == 1 && signedWith(deliverTo(s, "acme", "signed"), secrets[0]), secrets)
}

func TestDisablingIsJudgedForTheFleetAndOutlastsRestarts(t *testing.T) {
	t.Parallel()
	const after = 8 * time.Second
	s := stack.New(t, managedSettings(fmt.Sprint("notify: default, disable_after: ", after))+"retry: {max_attempts: 1}")
	s.Receiver.Default(func(call receiver.Call) receiver.Reply {
		switch {
		case call.Path == "/gone":
			return receiver.Status(410)
		case strings.HasPrefix(call.ID, "fails"):
			return receiver.Status(500)
		}
		return receiver.OK()
	})
	all := threeProcessors(s)
	c := newDescribedAPI(s, all[0].URL())
	for _, name := range []string{"gone", "down", "mixed", "once"} {
		c.signUp(name)
	}
	// Every processor hears the 410 at about the same time.
	for _, e := range onEveryShard("gone", 3) {
		e["destination"] = "gone"
		s.Send(e)
	}
	expectOneNotice(s, "gone", "410, and disable_when holds")

	fail := func(destination, id string, shard int32) {
		id = idOnShard("fails-"+destination+id, shard, 3)
		s.Send(event{"id": id, "destination": destination})
		s.Expect(id, 1, "dead_lettered retry_limit")
	}
	// Only the ledger knows of this success, since the processor that had it saw no failure.
	fail("once", "first", 0)
	deliverTo(s, "once", idOnShard("works-once", 1, 3))
	fail("down", "first", 0)
	fail("mixed", "first", 0)
	s.Until("the failures were kept", func() bool {
		return !c.destination("down").FailingSince.IsZero() && !c.destination("mixed").FailingSince.IsZero()
	})
	deliverTo(s, "mixed", idOnShard("works-mixed", 1, 3))
	s.Until("the success counted for all", func() bool { return c.destination("mixed").FailingSince.IsZero() })
	since := c.destination("down").FailingSince

	for _, p := range all {
		p.Kill()
	}
	p := s.Processor("b")
	c.base = p.URL()
	c.waitServing(1)
	time.Sleep(time.Until(since.Add(after)))
	assert.Equal(t, query.Failing, c.destination("down").Standing(), "time alone disables nothing")
	for _, name := range []string{"once", "mixed", "down"} {
		fail(name, "last", 2)
	}
	expectOneNotice(s, "down", `"automatic":true`)
	s.Send(event{"id": "next", "destination": "down"})
	s.Expect("next", 0, switchedOff)
	s.Until("the others failed anew", func() bool {
		return c.destination("once").FailingSince.After(since) && c.destination("mixed").FailingSince.After(since)
	})
	assert.Equal(t, 2, fetch[query.Destinations](t, p, "/v1/destinations?state=disabled").Disabled)
	operatorOf(s, p).sees(exitOK, "status", "ATTENTION", "2 managed destinations were disabled in the last day")
	expectAudit(c, "create gone by api", "create down by api", "create mixed by api", "create once by api", "disable gone by duebell", "disable down by duebell")
}

// refuseProduce has the broker refuse writes to a topic.
func refuseProduce(s *stack.Stack, proxy *stack.Proxy, topic string) {
	log := findLog(s, topic)
	proxy.Intercept(kmsg.Produce, func(r kmsg.Request, forward func() kmsg.Response) kmsg.Response {
		if slices.ContainsFunc(r.(*kmsg.ProduceRequest).Topics, func(t kmsg.ProduceRequestTopic) bool { return t.Topic == topic || t.TopicID == log.ID }) {
			return nil
		}
		return forward()
	})
}

func TestAChangeIsAuditedAndNoticedAlthoughItsProcessorDies(t *testing.T) {
	t.Parallel()
	s := stack.New(t, managedSettings("notify: default"))
	proxy := s.Proxy()
	p := proxy.Processor("a")
	c := newDescribedAPI(s, p.URL())
	c.signUp("acme")
	c.signUp("globex")
	s.Send(event{"id": "old", "destination": "globex", "not_before": stack.In(time.Hour)})
	c.waitCount("state=scheduled", 1)
	expectAudit(c, "create acme by api", "create globex by api")

	refuseProduce(s, proxy, s.Names.Inbox())
	c.expect(200, "POST /v1/destinations/acme/disable?actor=ana", "")
	c.expect(200, "DELETE /v1/destinations/globex", "")
	p.Kill()
	assert.Equal(t, delivery.Scheduled, s.Ledger()["old"].State)
	c.base = s.Processor("a").URL()
	c.waitServing(1)
	// The cancel has died too, and the next of that name must not get what it left.
	c.signUp("globex")
	s.Expect("old", 0, cancelled)
	expectOneNotice(s, "acme", `"actor":"ana"`)
	expectAudit(c, "create acme by api", "create globex by api", "disable acme by ana", "delete globex by api", "create globex by api")
}

func TestAnUnknownNameWaitsWhileTheTopicCannotBeRead(t *testing.T) {
	t.Parallel()
	s := stack.New(t, managedSettings("")+"partitions: 2")
	proxy := s.Proxy()
	blind := proxy.Processor("blind")
	c := newDescribedAPI(s, blind.URL())
	c.signUp("known")
	proxy.Intercept(kmsg.ListOffsets, func(_ kmsg.Request, forward func() kmsg.Response) kmsg.Response {
		answer := forward()
		if resp, ok := answer.(*kmsg.ListOffsetsResponse); ok && len(resp.Topics) == 1 && resp.Topics[0].Topic == s.Names.Destinations() {
			resp.Topics[0].Partitions[0].ErrorCode = kerr.KafkaStorageError.Code
		}
		return answer
	})
	elsewhere := s.Processor("elsewhere")
	newDescribedAPI(s, elsewhere.URL()).signUp("fresh")
	elsewhere.Stop()

	fresh, nobody := idOnShard("fresh", 0, 2), idOnShard("nobody", 0, 2)
	s.Send(event{"id": fresh, "destination": "fresh"}, event{"id": nobody, "destination": "nobody"})
	deliverTo(s, "known", idOnShard("known", 1, 2))
	operatorOf(s, blind).sees(exitUnhealthy, "status", "cannot read the managed destinations")
	c.refused(503, "unavailable", "not known whether", "POST /v1/reminders", `{"id": "posted", "destination": "fresh"}`)
	s.Expect(fresh, 0)
	s.Expect(nobody, 0)

	proxy.Intercept(kmsg.ListOffsets, nil)
	s.Expect(fresh, 1, delivered)
	s.Expect(nobody, 0, rejectedByContract)
	blind.Ready()
}

func TestOnlyAProcessorNeedsRightsOnTheDestinations(t *testing.T) {
	t.Parallel()
	s, all := adminStack(t), documentedPermissions(t)
	s.Configure(securedSettings(withSASL("PLAIN", broker.Admin, broker.Password)) + managedSettings(""))
	s.CreateTopics()
	grant(s, all, func(p permission) bool { return !p.toCreate })
	s.Configure(securedSettings(withSASL("PLAIN", broker.Restricted, broker.Password)) + managedSettings(""))
	s.Router()
	assert.Contains(t, refusesToStart(s, "a"), s.Names.Destinations())
	var acls []stack.ACL
	for _, operation := range []string{"Read", "Write", "DescribeConfigs"} {
		acls = append(acls, stack.ACL{Resource: "Topic", Name: "reminders_destinations", Operation: operation})
	}
	s.Grant(acls)
	c := newDescribedAPI(s, s.Processor("a").URL())
	c.signUp("acme")
	deliverTo(s, "acme", "allowed")
	expectAudit(c, "create acme by api")
}
