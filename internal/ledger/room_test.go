package ledger

import (
	"testing"
	"time"
)

// Kafka lets eleven seconds of a quota through at full speed, and then makes the producer
// wait for as long as it is over. The transaction after that one is already staged.
func TestTransactionsOvershootAQuotaByLittle(t *testing.T) {
	for _, perSecond := range []int{128 << 10, 256 << 10, 1 << 20} {
		var room Room
		for written := 0; written < 11*perSecond; {
			written += room.bytesEach()
			room.Resize(room.bytesEach(), time.Millisecond, time.Second/2)
		}
		if wait := float64(room.bytesEach()) / float64(perSecond); wait > 1.5 {
			t.Errorf("at %d bytes a second, a transaction is worth a wait of %.1f s", perSecond, wait)
		}
	}
}

func TestTransactionsGrowBackAfterAFailure(t *testing.T) {
	var room Room
	room.Shrink()
	for range 50 {
		room.Resize(room.bytesEach(), time.Millisecond, time.Second/2)
	}
	if room.bytesEach() != mostBytes {
		t.Errorf("each kind has %d bytes", room.bytesEach())
	}
}
