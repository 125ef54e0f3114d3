package managed

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
	"github.com/duebell/duebell/internal/wire"
	"github.com/duebell/duebell/test/broker"
)

var (
	keys = destination.Keys{destination.NewKey([destination.KeyBytes]byte{1})}
	plan = topics.Plan{Names: topics.Names{Name: "reminders"}, Create: true}
)

type world struct {
	*testing.T
	broker *broker.Broker
	client *kgo.Client
}

func newWorld(t *testing.T) world {
	t.Parallel()
	w := world{T: t, broker: broker.Embedded(t)}
	var err error
	w.client, err = stream.Cluster{Brokers: w.broker.Addrs}.Client()
	require.NoError(t, err)
	t.Cleanup(w.client.Close)
	require.NoError(t, topics.EnsureDestinations(t.Context(), w.client, plan))
	return w
}

func (w world) open() *Log {
	w.Helper()
	l, err := Open(w.Context(), Options{Cluster: stream.Cluster{Brokers: w.broker.Addrs}, Topic: plan.Destinations(), Keys: keys, Table: destination.NewTable(), Log: slog.New(slog.DiscardHandler)})
	require.NoError(w, err)
	w.Cleanup(l.Close)
	return l
}

// extend adds to the URL's path, so that a change that is lost or made twice shows.
func extend(text string) Edit {
	return func(m *destination.Managed) (*Note, error) {
		var s destination.Settings
		if m.Exists() {
			s, _ = m.Open()
		}
		s.URL, m.Switch = s.URL+"/"+text, delivery.On
		keys.Seal(m, s)
		return &Note{Kind: "extend", Actor: text}, nil
	}
}

func (w world) change(l *Log, name string, edit Edit) {
	w.Helper()
	_, err := l.Change(w.Context(), name, edit)
	assert.NoError(w, err)
}

func (w world) urlOf(l *Log, name string) string {
	w.Helper()
	require.NoError(w, l.Sync(w.Context()))
	s, err := l.Table.Get(name).Open()
	require.NoError(w, err)
	return s.URL
}

// doChores returns the actors of the changes that are announced. With late, it also does those of others.
func (w world) doChores(l *Log, late bool) (actors []string) {
	w.Helper()
	require.NoError(w, l.Sync(w.Context()))
	for _, chore := range l.Chores.byKey {
		if late {
			chore.due = time.Time{}
		}
	}
	require.NoError(w, l.Chores.Do(w.Context(), func(_ context.Context, changes []Chore) error {
		for _, c := range changes {
			actors = append(actors, c.Note.Actor)
		}
		return nil
	}))
	return actors
}

// compact returns the keys that have a value afterwards.
func (w world) compact(l *Log) (left []string) {
	w.Helper()
	require.NoError(w, l.write(w.Context(), &kgo.Record{Key: []byte("nothing")}))
	w.broker.Fake.Compact()
	log, err := stream.FindLog(w.Context(), w.client, l.Topic)
	require.NoError(w, err)
	require.NoError(w, stream.Scan(w.Context(), w.client, stream.Range{Topic: l.Topic, From: log.Partitions[0].Start, To: log.Partitions[0].End}, func(records []*kgo.Record, _ int64) error {
		for _, r := range records {
			if r.Value != nil {
				left = append(left, string(r.Key))
			}
		}
		return nil
	}))
	return left
}

func TestNoChangeIsLostOrRepeatedAmongWriters(t *testing.T) {
	w := newWorld(t)
	logs, away := []*Log{w.open(), w.open(), w.open()}, w.open()
	var (
		writers sync.WaitGroup
		want    []string
	)
	for i := range 60 {
		want = append(want, fmt.Sprint(i))
		writers.Go(func() { w.change(logs[i%3], []string{"acme", "ACME"}[i%2], extend(fmt.Sprint(i))) })
	}
	writers.Wait()
	url := w.urlOf(logs[0], "acme")
	assert.ElementsMatch(t, want, strings.Split(url[1:], "/"))
	var announced []string
	for _, l := range logs {
		assert.Equal(t, url, w.urlOf(l, "acme"))
		announced = append(announced, w.doChores(l, false)...)
	}
	assert.ElementsMatch(t, want, announced)
	assert.Empty(t, w.doChores(logs[0], true), "a try that lost is not announced")
	assert.Len(t, w.compact(logs[0]), 1, "only the latest version is left")
	require.NoError(t, away.Verify(t.Context()))
	assert.Equal(t, url, w.urlOf(away, "acme"))
	assert.Equal(t, url, w.urlOf(w.open(), "acme"))
}

func TestAWriterThatDiesLeavesNothingWrong(t *testing.T) {
	w := newWorld(t)
	dead, other := w.open(), w.open()
	w.change(dead, "acme", extend("won"))
	// Its second version was made on nothing too, and is the topic's last.
	loser := &destination.Managed{Name: "acme", Version: 1, ChangeID: "late", Switch: delivery.Deleted}
	note, _ := extend("lost")(loser)
	won, err := dead.propose(t.Context(), loser, *note)
	require.NoError(t, err)
	assert.False(t, won)

	w.compact(other)
	assert.Equal(t, "/won", w.urlOf(w.open(), "acme"))
	assert.Empty(t, w.doChores(other, false), "they are left to their writer for a while")
	assert.Equal(t, []string{"won"}, w.doChores(w.open(), true))
	assert.Empty(t, w.doChores(other, true))
	assert.Len(t, w.compact(other), 1)
}

func TestAFailedAnnouncementIsMadeAgain(t *testing.T) {
	w := newWorld(t)
	l := w.open()
	w.change(l, "acme", extend("a"))
	assert.ErrorIs(t, l.Chores.Do(t.Context(), func(context.Context, []Chore) error { return os.ErrClosed }), os.ErrClosed)
	assert.Equal(t, []string{"a"}, w.doChores(l, false))
}

func TestATopicThatIsReplacedIsNotTakenForEmpty(t *testing.T) {
	w := newWorld(t)
	l := w.open()
	w.change(l, "acme", extend("a"))
	exported, err := l.Export()
	require.NoError(t, err)
	_, err = kadm.NewClient(w.client).DeleteTopic(t.Context(), l.Topic)
	require.NoError(t, err)
	assert.ErrorIs(t, l.Verify(t.Context()), errLost)

	w.client.PurgeTopicsFromClient(l.Topic)
	require.NoError(t, topics.EnsureDestinations(t.Context(), w.client, plan))
	_, err = l.Change(t.Context(), "globex", extend("b"))
	assert.ErrorIs(t, err, errLost)
	assert.True(t, l.Table.Get("acme").Exists())

	fresh := w.open()
	require.NoError(t, fresh.Import(t.Context(), fresh.Missing(exported)))
	assert.Equal(t, "/a", w.urlOf(fresh, "acme"))
	assert.Empty(t, fresh.Missing(exported))
}

func TestStoredRecords(t *testing.T) {
	w := newWorld(t)
	l := w.open()
	text, err := os.ReadFile("testdata/format1.txt")
	require.NoError(t, err)
	var golden []contract.Message
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "\t")
		golden = append(golden, contract.Message{Key: []byte(key), Value: []byte(value)})
	}
	require.NoError(t, l.Import(t.Context(), append(slices.Clone(golden),
		contract.Message{Key: []byte("version/x/junk"), Value: []byte("junk")}, contract.Message{Value: []byte(`{"format": 1}`)})))
	require.NoError(t, l.Sync(t.Context()))

	settings, err := l.Table.Get("a/b").Open()
	require.NoError(t, err)
	plain, _ := json.Marshal(settings)
	assert.JSONEq(t, `{"url": "https://acme.example/", "headers": {"A": "b"}, "rate": "5/s", "burst": "2", "concurrency": "3", "timeout": "4s",
		"secrets": [{"secret": "whsec_bmV3"}, {"secret": "whsec_b2xk", "until": "2027-03-02T09:00:00Z"}],
		"window": {"from": "08:00", "until": "21:00", "days": ["mon"], "timezone": "UTC"}}`, string(plain))
	exported, err := l.Export()
	require.NoError(t, err)
	assert.Equal(t, golden[1:], exported, "they are written as they were read")
	assert.Equal(t, Note{1, "destination.disable", "duebell", "why"}, l.Chores.byKey[string(golden[0].Key)].Note)
	assert.Equal(t, []string{"duebell"}, w.doChores(l, true))

	require.NoError(t, l.write(t.Context(), &kgo.Record{Key: []byte("version/y/A/b"), Value: []byte(`{"format": 2, "name": "A/b", "version": 9, "state": {}}`)}))
	_, err = l.Change(t.Context(), "a/b", extend("a"))
	assert.ErrorIs(t, err, wire.ErrNewer)
	assert.Equal(t, 1, l.Table.Count(destination.Faulty))
}
