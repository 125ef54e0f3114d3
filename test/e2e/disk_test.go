package e2e

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/test/stack"
)

// compactAway waits until the changelog has no trace of a purged reminder. No
// processor may be running.
func compactAway(s *stack.Stack, id string) {
	s.T.Helper()
	changelog, key := s.Names.Changelog(), statestore.Key(statestore.KindRecord, id)
	s.Eventually(func() error {
		// A broker compacts only what a later record has pushed out of the active segment.
		s.Produce(stack.To(0, &kgo.Record{Topic: changelog, Key: statestore.Key(statestore.KindRecord, "filler")}))
		if s.Broker.Fake != nil {
			s.Broker.Fake.Compact()
		}
		bounds, err := stream.LogBounds(s.Context(), s.Client, changelog)
		s.Must(err)
		whole := stream.Range{Topic: changelog, From: bounds[0].Start, To: bounds[0].End}
		return stream.Scan(s.Context(), s.Client, whole, func(records []*kgo.Record, _ int64) error {
			if slices.ContainsFunc(records, func(r *kgo.Record) bool { return bytes.Equal(r.Key, key) }) {
				return errors.New("the changelog still has " + id)
			}
			return nil
		})
	})
}

func TestOldDiskDoesNotBringAPurgedReminderBack(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1\n"+heldByRate).SpendBursts()
	s.CreateTopics()
	var eager []kadm.AlterConfig
	for name, value := range map[string]string{"delete.retention.ms": "1000", "segment.ms": "500", "min.cleanable.dirty.ratio": "0"} {
		eager = append(eager, kadm.AlterConfig{Name: name, Value: &value})
	}
	altered, err := s.Admin.AlterTopicConfigs(s.Context(), eager, s.Names.Changelog())
	s.Must(err)
	s.Must(altered[0].Err)

	a := s.Processor("a")
	s.Send(event{"id": "purged"})
	s.WaitState("purged", delivery.Eligible)
	a.Stop()

	s.Configure("partitions: 1\nretention: 1s")
	b := s.Processor("b")
	s.Expect("purged", 1, delivered)
	s.Until("the reminder was purged", func() bool { return len(s.Ledger()) == 0 })
	b.Stop()
	compactAway(s, "purged")

	s.Processor("a").WaitLog("rebuilding from the changelog")
	s.Send(event{"id": "afterwards"})
	s.Expect("afterwards", 1, delivered)
}

func TestSecondProcessorOnAStateDirIsRefused(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "partitions: 1")
	first := s.Processor("a")
	if said := s.Start("processor", "a").Fails(); !strings.Contains(said, first.StateDir+" is in use by another processor") {
		t.Errorf("the second exited with %q", said)
	}
	s.Send(event{"id": "afterwards"})
	s.Expect("afterwards", 1, delivered)
	if n := first.Metric("duebell_commit_failures_total"); n != 0 {
		t.Errorf("the second cost the first %v commits", n)
	}
}

func TestDamagedStoreIsRebuilt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		files string
		spoil func([]byte) []byte
	}{
		"table overwritten": {"*.sst", func(b []byte) []byte { clear(b[len(b)/10 : len(b)/2]); return b }},
		"table cut short":   {"*.sst", func(b []byte) []byte { return b[:len(b)/2] }},
		"manifest":          {"MANIFEST-*", func(b []byte) []byte { return bytes.Repeat([]byte("x"), len(b)) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const settings = "partitions: 1\nkafka: {session_timeout: 3s}\n"
			s := stack.New(t, settings+"destinations: {default: {}, slow: {rate: 1/d}}").SpendBursts()
			p := s.Processor("a")
			done, waiting := stack.Events("done", 100, nil), stack.Events("waiting", 100, event{"destination": "slow"})
			s.Send(slices.Concat(done, waiting)...)
			s.ExpectAll(done, 1, delivered)
			s.WaitConsumed()
			p.Stop()

			files, err := filepath.Glob(filepath.Join(p.StateDir, "ledger", c.files))
			if err != nil || len(files) == 0 {
				t.Fatalf("found no %s: %v", c.files, err)
			}
			for _, file := range files {
				content, err := os.ReadFile(file)
				s.Must(err)
				s.Must(os.WriteFile(file, c.spoil(content), 0o600))
			}

			// The repeats make it read every row. Damage that the start does not see
			// stops the processor, and the next start rebuilds.
			s.Send(slices.Concat(done, waiting)...)
			p = s.Start("processor", "a")
			if p.ExitsBeforeLogging("the local store is damaged; rebuilding it") {
				if said := p.Fails(); !strings.Contains(said, "start again and it is rebuilt from the changelog") {
					t.Errorf("it exited with %q", said)
				}
			} else {
				p.Ready().Stop()
			}
			s.Configure(settings + "destinations: {default: {}, slow: {}}")
			s.Processor("a")
			s.ExpectAll(waiting, 1, delivered)
		})
	}
}
