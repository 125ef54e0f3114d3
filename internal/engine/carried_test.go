package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/statestore"
	"github.com/duebell/duebell/internal/wire"
)

func TestABodyIsInOnePlaceUntilItIsDelivered(t *testing.T) {
	small, large := "secret", strings.Repeat("secret", 100)
	for _, c := range []struct {
		first, second wire.Level
		payloads      [2]string
		apart         [2]bool
	}{
		{wire.Level2, wire.Level2, [2]string{small, small + "2"}, [2]bool{true, true}},
		{wire.Level2, wire.Level3, [2]string{small, small + "2"}, [2]bool{true, false}},
		{wire.Level3, wire.Level3, [2]string{small, small + "2"}, [2]bool{false, false}},
		{wire.Level3, wire.Level3, [2]string{small, large}, [2]bool{false, true}},
		{wire.Level3, wire.Level3, [2]string{large, small}, [2]bool{true, true}}, // the original stays
	} {
		r, compacted := newRig(t, "destinations: {sms: {}}"), map[string]string{}
		r.watch = func(record *kgo.Record) { compacted[string(record.Key)] = string(record.Value) }
		for i, action := range []string{"schedule", "reschedule"} {
			r.RaiseLevel([]wire.Level{c.first, c.second}[i])
			r.stage(fmt.Appendf(nil, `{"id":"a","action":%q,"not_before":"2027-03-01T10:00:00Z","payload":%q}`, action, c.payloads[i]))
			r.rest()
			r.reopen()
			body, err := r.store.Body("a")
			require.NoError(t, err)
			assert.Equal(t, `"`+c.payloads[i]+`"`, string(body.Payload))
			assert.Equal(t, c.apart[i], strings.Contains(compacted[string(statestore.AppendBodyKey(nil, 1))], small), "%+v", c)
			assert.Equal(t, !c.apart[i], strings.Contains(compacted["ra"], small), "%+v", c)
		}
		r.pass(2 * time.Hour)
		assert.Equal(t, 1, r.calls["a"])
		assert.NotContains(t, fmt.Sprint(compacted), small)
	}
}
