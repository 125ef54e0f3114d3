package intake

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

var now = time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)

func decode(t *testing.T, r *kgo.Record) Item {
	t.Helper()
	cfg, err := config.Parse("test.yaml", []byte("destinations: {default: {url: 'http://receiver.invalid'}}"))
	if err != nil {
		t.Fatal(err)
	}
	item, _ := Decode(t.Context(), cfg, 7, r, now)
	return item
}

func TestInputRecords(t *testing.T) {
	for value, home := range map[string]int32{
		`{"id": "a", "key": "account"}`:   stream.Home([]byte("account"), 7),
		`{"id": "a"}`:                     stream.Home([]byte("a"), 7),
		`{"id": "a", "action": "cancel"}`: EveryShard,
	} {
		item := decode(t, &kgo.Record{Topic: "reminders", Offset: 5, Value: []byte(value)})
		if item.Inbox || item.Offset != 5 || item.Refusal != nil || item.Arrival.ID != "a" || item.Home != home {
			t.Errorf("%s gave %+v, want home %d", value, item, home)
		}
	}
	if item := decode(t, &kgo.Record{Topic: "reminders", Value: []byte("{")}); item.Refusal == nil || string(item.Arrival.Message.Value) != "{" {
		t.Errorf("broken JSON gave %+v", item)
	}
}

func TestInboxRecordsThatCannotBeRead(t *testing.T) {
	command := func(kind string) string { return string(query.Encode(query.Command{Order: query.Order{Kind: kind}})) }
	for _, c := range []struct {
		kind, value string
		// newer records stop the shard; the rest are junk.
		newer bool
	}{
		{"rumour", "{}", true},
		{contract.InboxCommand, command("archive"), true},
		{contract.InboxCommand, `{"version": 2}`, true},
		{contract.InboxEvent, "\xc8", true},
		{contract.InboxCommand, command(""), false},
		{contract.InboxEvent, "\x01\x00\xc8", false},
		{contract.InboxTicket, "hello", false},
		{"", "hello", false},
	} {
		item := decode(t, &kgo.Record{Topic: "reminders_inbox", Value: []byte(c.value), Headers: []kgo.RecordHeader{{Key: contract.HeaderInboxKind, Value: []byte(c.kind)}}})
		if item.Fault == nil || errors.Is(item.Fault, wire.ErrNewer) != c.newer || item.Arrival != nil || item.Ticket != nil || item.Command != nil {
			t.Errorf("%s %q gave %+v", c.kind, c.value, item)
		}
	}
	for _, kind := range []string{query.KindReplay, query.KindResolve, query.KindCancel, query.KindPause, query.KindResume, query.KindStop} {
		if c, err := decodeCommand([]byte(command(kind))); err != nil || c.Kind != kind {
			t.Errorf("%s gave %v", kind, err)
		}
	}
}
