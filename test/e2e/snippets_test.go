package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/receiver"
	"github.com/duebell/duebell/test/stack"
)

// A runner returns the command that runs a program from the manual.
type runner func(t *testing.T, source string) *exec.Cmd

func saved(t *testing.T, name, source string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(source), 0o600))
	return path
}

// runGo builds with this module's libraries.
func runGo(t *testing.T, source string) *exec.Cmd {
	path := saved(t, "main.go", source)
	program := strings.TrimSuffix(path, ".go")
	mustOutput(t, exec.Command("go", "build", "-ldflags=-s -w", "-o", program, path))
	return exec.Command(program)
}

func runNode(t *testing.T, source string) *exec.Cmd {
	needTools(t, "node", "npm")
	modules, err := kafkaJSModules()
	require.NoError(t, err)
	path := saved(t, "main.mjs", source)
	require.NoError(t, os.Symlink(modules, filepath.Join(filepath.Dir(path), "node_modules")))
	return exec.Command("node", path)
}

func runPython(t *testing.T, source string) *exec.Cmd {
	return exec.Command(pythonWithConfluent(t), saved(t, "main.py", source))
}

func TestProducersInTheManualSendAndReadOutcomes(t *testing.T) {
	t.Parallel()
	for language, c := range map[string]struct {
		run runner
		id  string
	}{
		"go":     {runGo, "pay_81:overdue:2027-03-01"},
		"js":     {runNode, "pay_82:overdue:2027-03-01"},
		"python": {runPython, "pay_83:overdue:2027-03-01"},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, "")
			here := strings.NewReplacer("127.0.0.1:9092", s.Broker.Addrs[0], `"reminders`, `"`+s.Names.Input)
			programs := codeBlocks(t, "docs/producers.md", language)
			require.Len(t, programs, 2)
			producer, consumer := c.run(t, here.Replace(programs[0])), c.run(t, here.Replace(programs[1]))

			s.CreateTopics()
			abortOutcomes(s, s.Names.Error(), s.Names.Success())
			s.Receiver.Script("refused", receiver.Status(400))
			s.Processor("a")
			s.Send(event{"id": "refused"})
			s.Expect("refused", 1, permanentlyRejected)
			mustOutput(t, producer)
			outcomes := leaveRunning(s, consumer)

			s.Expect(c.id, 1, delivered)
			assert.Regexp(t, `"payload":\{"account": ?"a_7f31"\}`, string(s.Receiver.Calls(c.id)[0].Body))
			outcomes.waitFor(c.id + " " + delivered)
			outcomes.waitFor("refused " + permanentlyRejected)
			assert.NotContains(t, outcomes.output(), "aborted")
		})
	}
}

// onFreePort moves the manual's receiver off the port that it has there.
func onFreePort(t *testing.T) *strings.Replacer {
	address, err := broker.FreeAddress()
	require.NoError(t, err)
	return strings.NewReplacer("127.0.0.1:8700", address)
}

func TestReceiverInTheManualChecksSignaturesAndAnswersLookups(t *testing.T) {
	t.Parallel()
	const secret, another = "whsec_c2VjcmV0IG9mIGFjbWU=", "whsec_YW5vdGhlciBzZWNyZXQ="
	here, s := onFreePort(t), stack.New(t, "")
	program := runGo(t, here.Replace(codeBlocks(t, "docs/receivers.md", "go")[0]))
	program.Env = []string{"SIGNING_SECRET=" + secret}
	billing := leaveRunning(s, program)

	settings := strings.Replace(here.Replace(codeBlocks(t, "docs/receivers.md", "yaml")[0]), "${SIGNING_SECRET}", another, 1)
	settings = "retry: {max_attempts: 1000}\n" + settings + "      settle: 100ms\n" // the receiver may not listen yet
	s.Configure(settings)
	p := s.Processor("a")
	const id = "pay 81/ü.overdue"
	s.Send(event{"id": id, "payload": 1})
	assert.Equal(t, 401, s.WaitState(id, delivery.Deferred).Status)
	assert.Empty(t, billing.output())

	// With this rule every reply counts as lost, so only the lookup can deliver it.
	s.Configure(strings.Replace(settings, another, secret, 1) + "    unknown_when: status == 200\n")
	p.Reload()
	s.Expect(id, 0, "delivered confirmed_by_lookup")
	assert.Equal(t, []string{"# handling " + id + ": 1"}, steadyLines(billing.output()))
}

func TestTutorial(t *testing.T) {
	t.Parallel()
	term := terminal{Stack: stack.New(t, "")}
	running := term.follow(onFreePort(t).Replace(projectFile(t, "docs/tutorial.md")))

	texts := steadyLines(running["go run receiver.go"].output())[1:]
	assert.Equal(t, steadyLines(codeBlocks(t, "docs/tutorial.md", "text")[0]), texts)
}

func TestManualsMoveToMoreShardsRepeatsNothing(t *testing.T) {
	t.Parallel()
	needTools(t, "jq")
	const settings = "destinations: {crm: {}, sms: {}}\n"
	old, wider := stack.New(t, settings), stack.New(t, settings+"partitions: 5")
	events := []event{
		{"id": "sent", "key": "a_7f31", "destination": "sms"},
		{"id": "copied", "destinations": []string{"crm", "sms"}},
		{"id": "waiting", "destination": "sms", "not_before": stack.In(time.Hour)},
	}
	old.Processor("a")
	wider.Processor("a")
	old.Send(events...)
	old.Expect("sent", 1, delivered)
	old.Expect("copied", 2, delivered, delivered)
	old.WaitState("waiting", delivery.Scheduled)

	_, section, _ := strings.Cut(projectFile(t, "docs/upgrading.md"), "## Outgrowing the shard count")
	_, commands, _ := strings.Cut(section, "```sh\n")
	commands, _, _ = strings.Cut(commands, "```")
	term := terminal{Stack: old}
	mustOutput(t, term.command(strings.NewReplacer("old.yaml", old.WriteConfig("a"), "new.yaml", wider.WriteConfig("a")).Replace(commands)))
	wider.WaitConsumed()

	delete(events[2], "not_before")
	wider.Send(append(events, event{"id": "new", "destination": "sms"})...)
	wider.Expect("new", 1, delivered)
	for _, e := range events {
		wider.WaitState(e["id"].(string), delivery.Delivered)
	}
	wider.Expect("sent", 0)
	wider.Expect("waiting", 0)
	wider.Expect("copied", 0, "rejected payload_conflict")
}
