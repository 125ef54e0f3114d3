package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

// The exit codes of docs/cli.md. anyExit matches all.
const (
	anyExit = iota - 1
	exitOK
	exitFailed
	exitUsage
	exitIncomplete
	exitNotFound
	exitUnhealthy
)

const (
	deadLettered = "dead_lettered permanently_rejected"
	inReview     = "review unconfirmed_response"
)

// operator runs duebell against one deployment.
type operator struct {
	*stack.Stack
	target []string
}

func operatorOf(s *stack.Stack, p *stack.Process) operator {
	return operator{s, []string{"--config", p.Config}}
}

func operatorAt(s *stack.Stack, url string) operator { return operator{s, []string{"--server", url}} }

func (o operator) try(code int, args, texts []string) (stdout string, _ error) {
	stdout, stderr, got := o.Run("", "duebell", append(o.target[:2:2], args...)...)
	if code != anyExit && got != code {
		return stdout, fmt.Errorf("%q exited with %d, want %d:\n%.4000s%s", args, got, code, stdout, stderr)
	}
	for _, text := range texts {
		if !strings.Contains(stdout+stderr, text) {
			return stdout, fmt.Errorf("%q did not print %q:\n%.4000s%s", args, text, stdout, stderr)
		}
	}
	return stdout, nil
}

// does runs a command, split at spaces, and checks its exit code and what it prints.
func (o operator) does(code int, command string, texts ...string) string {
	o.T.Helper()
	stdout, err := o.try(code, strings.Split(command, " "), texts)
	o.Must(err)
	return stdout
}

// sees repeats a command that only reads until does would pass.
func (o operator) sees(code int, command string, texts ...string) (stdout string) {
	o.T.Helper()
	o.Eventually(func() (err error) {
		stdout, err = o.try(code, strings.Split(command, " "), texts)
		return err
	})
	return stdout
}

func answerTo[T any](o operator, code int, command string) (answer T) {
	o.T.Helper()
	o.Must(json.Unmarshal([]byte(o.does(code, command+" --json")), &answer))
	return answer
}

func TestCommandsOnAnEmptyLedger(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	o := operatorOf(s, s.Processor("a"))
	o.sees(exitOK, "status", "HEALTHY", "The ledger is empty")
	o.does(exitOK, "list --all", "No reminder matches")
	o.does(exitOK, "actions", "No operator")
	o.does(exitOK, "operations", "No operation")
	o.does(exitOK, "replay --rejected", "Would replay 0")
	o.does(exitUsage, "list --state dead", "dead_lettered")
	for _, command := range []string{"show nobody", "cancel nobody", "replay nobody", "operations stop nothing"} {
		o.does(exitNotFound, command)
	}
}

func TestListPagesAndFilters(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	o := operatorOf(s, s.Processor("a"))
	later := stack.Events("later", 25, event{"type": "t", "not_before": stack.In(time.Hour), "business_deadline": stack.In(2 * time.Hour)})
	s.Send(append(later, event{"id": "now"})...)
	s.Expect("now", 1, delivered)
	o.sees(exitOK, "list --type t --limit 10", "10 of 25 reminders", "--cursor")
	seen := map[string]int{}
	for cursor, more := "", true; more; {
		page := answerTo[query.Page](o, exitOK, "list --state scheduled --limit 7"+cursor)
		for _, row := range page.Reminders {
			seen[row.ID]++
		}
		cursor, more = " --cursor "+page.Next, page.Next != ""
	}
	for _, e := range later {
		if n := seen[e["id"].(string)]; n != 1 {
			t.Errorf("%s was listed %d times", e["id"], n)
		}
	}
	for filter, want := range map[string]int64{
		"--since 1h": 26, "--until 1h": 0, "--late": 0, "--type t --deadline-before +3h": 25, "--type t --deadline-before +1h": 0,
		"--time-field not_before --since +30m": 25,
	} {
		if got := answerTo[query.Page](o, exitOK, "list "+filter).Count; got != want {
			t.Errorf("%s counts %d, want %d", filter, got, want)
		}
	}
	s.ExpectAll(later, 0)
}

func TestResolveAndCancelAreKeptWithWhoWhenAndWhy(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	began, p := time.Now(), s.Processor("a")
	o := operatorOf(s, p)
	for _, as := range []string{"delivered", "resend", "suppressed"} {
		s.Receiver.Script(as, receiver.Status(504), receiver.OK())
		s.Send(event{"id": as})
		s.Expect(as, 1, inReview)
		o.sees(exitOK, "show "+as, "review", "may have taken effect")
		o.does(exitOK, "resolve "+as+" --as "+as+" --actor ann --note asked", "1 of 1 resolved")
	}
	s.Expect("delivered", 1, inReview, "delivered resolved_by_operator")
	s.Expect("resend", 2, inReview, delivered)
	s.Expect("suppressed", 1, inReview, "suppressed resolved_by_operator")
	o.does(exitOK, "show resend", "resolve by ann", "asked", "call 2")

	campaign := stack.Events("spring", 20, event{"type": "spring", "not_before": stack.In(time.Hour)})
	s.Send(append(campaign, stack.Events("other", 2, event{"not_before": stack.In(time.Hour)})...)...)
	o.sees(exitOK, "list --state scheduled", "22 of 22")
	if text := o.does(exitOK, "show other0 --payload"); strings.Contains(text, "--payload shows it") {
		t.Error(text)
	}
	o.does(exitOK, "cancel other0", "1 of 1 cancelled")
	o.does(exitFailed, "cancel delivered", "it is delivered")
	o.does(exitOK, "cancel --type spring", "Would cancel 20 of 20", "--type spring --preview ", " --yes")
	o.does(exitOK, "list --state scheduled", "21 of 21")
	o.does(exitOK, "cancel --type spring --yes --actor bob --note withdrawn", "20 of 20 cancelled")
	s.ExpectAll(campaign, 0, cancelled)
	s.Expect("other0", 0, cancelled)
	s.Expect("other1", 0)

	p.Stop()
	p.Wipe()
	s.Processor("a")
	t.Log("\n" + o.sees(exitOK, "actions", "resolve as resend", "type=spring"))
	actions := answerTo[query.Actions](o, exitOK, "actions").Actions
	if a := actions[0]; len(actions) != 6 || a.Actor != "bob" || a.Note != "withdrawn" || a.Applied != 20 || a.At.Before(began) || actions[1].Actor == "" {
		t.Errorf("the actions are %+v", actions)
	}
}

func TestPauseSurvivesAWipedDisk(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "destinations: {sms: {}, mail: {}}")
	p := s.Processor("a")
	o := operatorOf(s, p)
	o.does(exitUsage, "pause --destination smss", "neither in the configuration")
	o.does(exitOK, "pause --destination SMS --actor ann --note incident", "sms is paused")
	held := stack.Events("held", 10, event{"destination": "sms"})
	s.Send(held...)
	s.WaitConsumed()
	p.Stop()
	p.Wipe()
	s.Processor("a")
	s.Send(event{"id": "free", "destination": "mail"})
	s.Expect("free", 1, delivered)
	o.sees(exitOK, "list --state deferred --reason paused", "10 of 10")
	o.sees(exitOK, "status", "sms was paused by ann (incident)")
	s.ExpectAll(held, 0)
	o.does(exitOK, "resume --destination sms")
	s.ExpectAll(held, 1, delivered)
}

func TestMisspeltFilterNeverReadsAsZero(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "destinations: {sms: {}, mail: {}}\nregions: {eu: {}, us: {}}")
	o := operatorOf(s, s.Processor("a"))
	s.Send(event{"id": "waiting", "destination": "sms", "region": "eu", "not_before": stack.In(time.Hour)})
	s.WaitState("waiting", delivery.Scheduled)
	for _, command := range []string{"list", "cancel", "cancel --yes", "replay --yes"} {
		o.does(exitUsage, command+" --destination mail --destination smss", `destination: "smss"`, `the nearest is "sms"`)
		o.does(exitUsage, command+" --region eur", `region: "eur"`, `the nearest is "eu"`)
	}
	if n := answerTo[query.Page](o, exitOK, "list --destination MAIL --region US").Count; n != 0 {
		t.Errorf("names that are configured and unused match %d", n)
	}
	o.does(exitOK, "cancel --destination SMS --region EU --yes")
	s.Expect("waiting", 0, "suppressed cancelled")
}

func TestRemovedDestinationIsHeldAndShown(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "destinations: {sms: {}, mail: {}}")
	p := s.Processor("a")
	o := operatorOf(s, p)
	o.does(exitOK, "pause --destination sms")
	s.Send(event{"id": "orphan", "destination": "sms"})
	s.WaitConsumed()
	s.Configure("destinations: {mail: {}}")
	p.Reload()
	o.does(exitOK, "resume --destination sms")
	o.sees(exitUnhealthy, "status", "sms is not in the configuration")
	o.does(exitOK, "show orphan", "put back in the configuration")
	o.does(exitOK, "list --destination sms", "orphan")
	s.Expect("orphan", 0)
	s.Configure("destinations: {sms: {}, mail: {}}")
	p.Reload()
	s.Expect("orphan", 1, delivered)
}

func TestMissingShardNeverReadsAsZero(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	s.CreateTopics()
	open := writeInTransaction(s, delivery.Record{ID: "aborted"})
	s.Send(event{"id": "r"})
	p := s.Start("processor", "a")
	o := operatorAt(s, p.URL())
	t.Log("\n" + o.sees(exitIncomplete, "status", "INCOMPLETE", "waiting for an open transaction"))
	for _, command := range []string{"list", "list --json", "show r", "actions", "replay --late", "cancel r", "cancel --late --yes", "doctor"} {
		o.does(exitIncomplete, command, "shards [0] did not answer")
	}
	s.Must(open.EndTransaction(s.Context(), kgo.TryAbort))
	s.Expect("r", 1, delivered)
	o.sees(exitOK, "status", "HEALTHY")
}

func TestStopSaysThatAWrittenCommandStillApplies(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	s.CreateTopics()
	open := writeInTransaction(s, delivery.Record{ID: "aborted"})
	o := operatorAt(s, s.Start("processor", "a").URL())
	o.sees(exitIncomplete, "status", "waiting for an open transaction")
	pause := inBackground(o, "pause --destination default --actor ann")
	o.sees(exitIncomplete, "operations", "waiting for shards [0]")
	id := answerTo[query.Operations](o, exitIncomplete, "operations").Operations[0].ID
	const warning = "shards [0] have its last command and apply it when they are served"
	o.does(exitOK, "operations stop --actor bob "+id, warning)
	pause.ends(exitUnhealthy, warning)
	s.Must(open.EndTransaction(s.Context(), kgo.TryAbort))
	o.sees(exitOK, "status", "default was paused by ann")
	o.sees(exitOK, "actions", "bob  stop")
}

func TestStatusNamesARefusedTopic(t *testing.T) {
	t.Parallel()
	s := stack.On(t, broker.Embedded(t), "partitions: 1")
	o := operatorAt(s, s.Processor("a").URL())
	fault := s.Broker.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: s.Names.Error(), Err: kerr.TopicAuthorizationFailed, Count: -1})
	s.Send(event{"id": "bad", "nonsense": 1})
	if verdict, _, _ := strings.Cut(o.sees(anyExit, "status", s.Names.Error()), "\n"); !strings.Contains(verdict, s.Names.Error()) {
		t.Errorf("the first line is %q", verdict)
	}
	fault.Remove()
	s.Expect("bad", 0, rejectedByContract)
	s.Until("the rejection was all that was left to say", func() bool {
		findings := answerTo[query.Status](o, anyExit, "status").Findings
		return len(findings) == 1 && findings[0].Kind == query.Rejected
	})
}

func TestAwkwardIDsAndEscapesShowAsText(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	s.Receiver.Default(func(receiver.Call) receiver.Reply { return receiver.Status(400).WithBody("\x1b[2Jreply\r\n") })
	o := operatorOf(s, s.Processor("a"))
	const loud = "\x1b]0;id\x07"
	for _, id := range []string{".", "..", "/", "a/b", "a//../b/", "50%?x#y", loud} {
		s.Send(event{"id": id, "type": "\x1b[31m", "payload": event{"text": "private\u009b\u202e"}})
		s.Expect(id, 1, deadLettered)
		o.sees(exitOK, "show "+id, "dead_lettered")
		if found := answerTo[query.Found](o, exitOK, "show "+id); found.Reminders[0].ID != id || found.Reminders[0].Payload != nil {
			t.Errorf("%q gives %+v", id, found)
		}
	}
	printed := o.does(exitOK, "show --payload "+loud, `\u001b]0;id\u0007`, `\u001b[2Jreply`, `private\u009b\u202e`)
	t.Log("\n" + printed)
	printed += o.does(exitOK, "replay "+loud, `$'\x1b]0;id\x07'`)
	for _, command := range []string{"cancel " + loud + " --note \x1b[1m", "list", "list --json", "status --all", "actions", "operations"} {
		printed += o.does(exitOK, command)
	}
	if strings.ContainsAny(printed, "\x1b\x07\r\u009b\u202e") {
		t.Errorf("an escape reached the terminal: %q", printed)
	}
	s.Expect(loud, 1, deadLettered, cancelled)
}

func TestCommandsNeedTokensButNoReceiversSecret(t *testing.T) {
	t.Parallel()
	s := stack.New(t, `{tokens: {read: look, operate: touch}, destination_defaults: {headers: {Authorization: "${file:secret}"}}}`)
	putFile(s, "secret", "hunter2")
	p := s.Processor("a")
	s.Configure(`{tokens: {read: look, operate: touch}, destination_defaults: {headers: {Authorization: "${file:absent}"}}}`)
	operator{s, []string{"--config", s.WriteConfig("laptop")}}.does(exitOK, "pause --destination default")
	o := operatorAt(s, p.URL())
	o.does(exitFailed, "status", "DUEBELL_TOKEN")
	o.does(exitOK, "list --token look")
	o.does(exitFailed, "resume --destination default --token look", "tokens.operate")
	o.does(exitOK, "resume --destination default --token touch")
}
