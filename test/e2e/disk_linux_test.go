package e2e

import (
	"crypto/rand"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/duebell/duebell/test/stack"
)

func TestFullDiskStopsTheProcessorAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1\n"+heldByRate).SpendBursts()
	p := s.Processor("a")
	// A limit on its files' size fails its writes as a full disk would, and needs
	// no privileges. The events are more than it keeps in memory.
	s.Must(unix.Prlimit(p.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 256 << 10, Max: 256 << 10}, nil))
	events := stack.Events("r", 300, nil)
	for _, e := range events {
		noise := make([]byte, 150_000)
		rand.Read(noise)
		e["payload"] = noise
	}
	s.Send(events...)
	if said := p.Fails(); !strings.Contains(said, p.StateDir+" is full; free some space") {
		t.Errorf("it exited with %q", said)
	}
	s.Configure("partitions: 1")
	s.Processor("a")
	s.ExpectAll(events, 1, delivered)
}
