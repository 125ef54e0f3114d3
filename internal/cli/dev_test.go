package cli

import (
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
)

func startDev(t *testing.T, args ...string) *command {
	t.Helper()
	cmd := start(t, nil, append([]string{"dev", "--broker-port", "0", "--http-port", "0"}, args...)...)
	cmd.await("Outcomes")
	return cmd
}

func TestDemo(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for timers")
	}
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	out := run(t, "", "dev", "--demo").expect(0, "reminders_retry-2s", "dropped 1 repeat", "dead_lettered", "rejected", "review")
	if n := strings.Count(out.stdout.String(), "✓"); n != 6 {
		t.Errorf("%d scenes passed, want 6:\n%s", n, out.printed())
	}
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("the demo left %v behind", left)
	}
}

func TestDevIsFoundAndKeepsItsData(t *testing.T) {
	t.Chdir(t.TempDir())
	first := startDev(t)
	run(t, "", "send", "--id", "hello", "--payload", "1").expect(0)
	first.await("delivered      hello")
	run(t, "", "dev", "--broker-port", "0", "--http-port", "0").expect(1, "another `duebell dev`")
	first.interrupt()
	first.expect(0)

	second := startDev(t)
	run(t, "", "send", "--id", "hello", "--payload", "2").expect(0)
	second.await("payload_conflict")
	run(t, "", "tail", "--no-follow").expect(0, "delivered", "payload_conflict")
}

func TestDevWithOwnSettings(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "duebell.yaml", `kafka: {brokers: ["127.0.0.1:1"]}
topic: payments
partitions: 1
destinations:
  sms:
    url: ${DUEBELL_SAMPLE_RECEIVER}/messages
`)
	dev := startDev(t, "--config", "duebell.yaml")
	dev.await("duebell send --config .duebell/duebell.yaml")
	run(t, "", "send", "--config", ".duebell/duebell.yaml", "--id", "invalid-1").expect(0, "to payments")
	dev.await("dead_lettered  invalid-1")
}

func TestDevRefusesWhatIsNotItsOwn(t *testing.T) {
	t.Chdir(t.TempDir())
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	port := strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)
	run(t, "", "dev", "--broker-port", port, "--http-port", "0").expect(1, "port "+port+" is already in use", "--broker-port")
	run(t, "", "dev", "--broker-port", "0", "--http-port", port).expect(1, "--http-port")
	run(t, "", "dev", "--broker-port", "0", "--http-port", "0", "--dir", ".").expect(1, "did not make")
}
