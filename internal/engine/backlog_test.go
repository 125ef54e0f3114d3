package engine

import (
	"testing"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/ledger"
)

// BenchmarkBacklog is the ledger's own cost for one reminder: no broker and no HTTP.
func BenchmarkBacklog(b *testing.B) {
	r := newRig(b, "success_topic: true\ndestinations: {sms: {}}")
	// The whole backlog is taken in before the first call, so that it is read back from the store.
	r.open().Ahead.Looked(ledger.Unread{Input: map[int32][]ledger.Warning{0: {{Subject: ledger.Everything, Offset: int64(b.N - 1)}}}})
	b.ReportAllocs()
	b.ResetTimer()
	r.send(b.N, `{"id":"pay_%[1]x:overdue:2027-03-01","key":"account_%[1]x","type":"payment_overdue","schema_version":1,`+
		`"payload":{"account":"a_%[1]x","template":"v3","amount":"129.00","currency":"EUR"}}`)
	if delivered := r.count(delivery.Delivered); delivered != int64(b.N) {
		b.Fatalf("%d of %d were delivered", delivered, b.N)
	}
}
