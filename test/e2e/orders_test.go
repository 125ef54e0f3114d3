package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

func TestSupportFindsRemindersByKeyProvidersIDAndCause(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "destination_defaults: {provider_message_id: body.sid, error_code: body.code, keep_response: false}")
	o := operatorOf(s, s.Processor("a"))
	s.Receiver.Script("paid", receiver.JSON(200, `{"sid":"SM 1"}`))
	for id, code := range map[string]int{"number": 21211, "template": 63016} {
		s.Receiver.Script(id, receiver.JSON(400, fmt.Sprintf(`{"code":%d}`, code)), receiver.OK())
	}
	s.Send(event{"id": "paid", "key": "acct"}, event{"id": "number", "key": "acct"}, event{"id": "template"})
	o.sees(exitOK, "list --key acct --state delivered,dead_lettered", "2 of 2", "paid", "number")
	o.does(exitNotFound, "show acct", "the key of 2")
	for _, c := range []struct {
		code int
		args []string
		text string
	}{
		{exitOK, []string{"list", "--provider-id", "SM 1\u00a0"}, "paid"}, {exitNotFound, []string{"show", "SM 1"}, "a provider's id"},
		{exitNotFound, []string{"show", " paid "}, `one has "paid"`},
		{exitOK, []string{"replay", "--cause", `400, error code "63016"`, "--yes"}, "1 of 1 replayed"},
	} {
		o.Eventually(func() error { _, err := o.try(c.code, c.args, []string{c.text}); return err })
	}
	s.Expect("template", 2, deadLettered, delivered)
	s.Expect("number", 1, deadLettered)

	ids := filepath.Join(s.Dir, "ids.txt")
	s.Must(os.WriteFile(ids, []byte("\ufeffnumber \r\n\r\npaid\r\nnobody\r\nnumber"), 0o600))
	o.does(exitOK, "list --ids "+ids, "2 of 2")
	o.does(exitUnhealthy, "replay --status 400 --yes --ids "+ids, "Partly done: 1 of 3 replayed", "Skipped 2: it is not in the ledger, or another filter")
	s.Expect("number", 2, deadLettered, delivered)

	s.Must(os.WriteFile(ids, []byte("id,name\npaid,Ann\n"), 0o600))
	o.does(exitOK, "list --ids "+ids, `such as "id,name"`, "save only its column of ids")
}

func TestThePrintedCommandTakesWhatWasPreviewedThroughAnyProcessor(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	a, b := s.Processor("a"), s.Processor("b")
	s.WaitMembers(2)
	first, second := operatorAt(s, a.URL()), operatorAt(s, b.URL())
	s.Receiver.Default(func(receiver.Call) receiver.Reply { return receiver.Status(504) })
	s.Send(stack.Events("seen", 4, nil)...)
	first.sees(exitOK, "list --state review", "4 of 4")
	const resolve = "resolve --state review --as delivered --note checked"
	printed := answerTo[struct{ Preview, Command string }](first, exitOK, resolve)
	require.Contains(t, printed.Command, "--preview "+printed.Preview+" --yes")

	// A colleague sends one again, and it comes back to review after a call that nobody has checked.
	second.does(exitOK, "resolve seen0 --as resend --note lost")
	s.Send(stack.Events("unseen", 3, nil)...)
	s.Expect("seen0", 2, inReview, inReview)
	second.sees(exitOK, "list --state review", "7 of 7")
	start := resolve + " --yes --preview " + printed.Preview
	second.does(exitUsage, start+" --limit 2", "another kind, selection or limit")
	op := answerTo[query.Operation](second, exitUnhealthy, start)
	assert.Equal(t, "partial: 3 of 4 resolved; 1 skipped; 3 more match but were not in the preview, and left alone", op.Result+": "+op.Summary)
	assert.Equal(t, op.ID, answerTo[query.Operation](first, exitUnhealthy, start).ID)
	s.ExpectAll(stack.Events("seen", 4, nil)[1:], 1, inReview, "delivered resolved_by_operator")
	s.ExpectAll(stack.Events("unseen", 3, nil), 1, inReview)

	token := answerTo[query.Preview](first, exitOK, "cancel --state review").Token
	second.does(exitUnhealthy, "cancel --state review --yes --preview "+token, "0 of 4 cancelled", "may have taken effect")
	token = answerTo[query.Preview](first, exitOK, resolve).Token
	a.Stop()
	second.sees(exitNotFound, resolve+" --yes --preview "+token, "nothing was done; preview again")
}

func TestAPreviewedResendStopsWhenItsCallsFailAgain(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "destination_defaults: {breaker: {failures: 0}}")
	o := operatorOf(s, s.Processor("a"))
	s.Receiver.Default(func(receiver.Call) receiver.Reply { return receiver.Status(504) })
	s.Send(stack.Events("r", 30, nil)...)
	o.sees(exitOK, "list --state review", "30 of 30")
	const resend = "resolve --state review --as resend --note lost"
	o.does(exitUnhealthy, resend+" --yes --preview "+answerTo[query.Preview](o, exitOK, resend).Token, "Ended early: 10 of 30 resolved", "20 not reached")
	o.sees(exitOK, "list --state review", "30 of 30")
	assert.Equal(t, 40, s.Receiver.Total())
}

func TestAnErasedKeysRejectedRecordIsNotReplayed(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	o := operatorOf(s, s.Processor("a"))
	s.Send(event{"id": "gone", "key": "a&b c", "destination": "push"}, event{"id": "kept", "destination": "push"})
	o.sees(exitOK, "list --rejected", "2 of 2")
	_, err := o.try(exitOK, []string{"erase", "--key", "a&b c", "--yes"}, nil)
	s.Must(err)
	s.Configure("destinations: {default: {}, push: {}}")
	s.WriteConfig("a")
	o.does(exitOK, "reload")
	o.does(exitOK, "replay --rejected", "Would replay 1 of 1", "Would skip 1: its key has been erased since")
	o.does(exitOK, "replay --rejected --yes")
	s.Expect("kept", 1, rejectedByContract, delivered)
	s.Expect("gone", 0, rejectedByContract)
}

// A scan may take most of a minute, but not that of a processor which answers nothing.
func TestAFrozenProcessorIsGivenUpOnBeforeAScansTime(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "kafka: {session_timeout: 5m}")
	a, b := s.Processor("a"), s.Processor("b")
	s.WaitMembers(2)
	o := operatorAt(s, a.URL())
	o.sees(exitOK, "status", b.URL())
	b.Signal(syscall.SIGSTOP)
	defer b.Signal(syscall.SIGCONT)
	o.does(exitUnhealthy, "reload", "it has stopped answering")
}

func TestALimitOutlastsARestartAndThenRunsOut(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "destinations: {sms: {}, email: {rate: 1/h}}")
	a := s.Processor("a")
	s.Processor("b")
	s.WaitMembers(2)
	o := operatorOf(s, a)
	o.does(exitOK, "limit --destination sms --rate 1/h --actor ann", "sms is limited to 1/h until it is cleared")
	o.does(exitOK, "limit --destination email --rate 500/s --for 1h")
	a.Stop()
	s.Processor("a")
	s.WaitMembers(2)
	held, raised := stack.Events("sms", 30, event{"destination": "sms"}), stack.Events("email", 30, event{"destination": "email"})
	s.Send(slices.Concat(held, raised)...)
	s.ExpectAll(raised, 1, delivered)
	s.WaitConsumed()
	assert.LessOrEqual(t, s.Receiver.Total(), len(raised)+3, "the burst, and one for each processor")
	o.finds("limit", "by ann")
	o.does(exitOK, "actions", "limit (at 1/h)")

	o.does(exitOK, "limit --destination sms --rate 1/h --for 2s")
	s.ExpectAll(held, 1, delivered)
	o.does(exitUsage, "limit --clear --destination sms", "has no limit")
	o.does(exitOK, "limit --clear")
	assert.Empty(t, answerTo[query.Status](o, anyExit, "status").Overrides)
}

func TestAPauseHoldsItsRegionInAnyCaseAndBeyondTheIndexedOnes(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	o := operatorOf(s, s.Processor("a"))
	var first []event
	for i := range 1002 {
		first = append(first, event{"id": fmt.Sprint("first", i), "region": fmt.Sprint("r", i), "not_before": stack.In(time.Hour)})
	}
	s.Send(first...)
	o.sees(exitOK, "list --limit 1", "of 1002")
	o.does(exitOK, "pause --region r1")
	o.does(exitOK, "pause --region r1001")
	s.Send(event{"id": "case", "region": "R1"}, event{"id": "beyond", "region": "r1001"}, event{"id": "free", "region": "r1000"})
	s.Expect("free", 1, delivered)
	o.sees(exitOK, "list --reason paused", "2 of 2")
	assert.Equal(t, 1, s.Receiver.Total())
	for _, region := range []string{"r1", "r1001"} {
		o.does(exitOK, "resume --region "+strings.ToUpper(region))
	}
	s.Expect("case", 1, delivered)
	s.Expect("beyond", 1, delivered)
}
