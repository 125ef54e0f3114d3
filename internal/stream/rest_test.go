package stream

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAStreamOfSmallTransactionsIsSpaced(t *testing.T) {
	inASecond := func(records int) (commits int) {
		var r rest
		began := time.Unix(1_800_000_000, 0)
		for now := began; now.Sub(began) < time.Second; now = r.until {
			r.after(records, time.Millisecond, now.Add(2*time.Millisecond))
			if commits++; commits == 5 {
				assert.Equal(t, began.Add(20*time.Millisecond), r.until, "the first few are spaced")
			}
		}
		return commits
	}
	assert.InDelta(t, 58, inASecond(2), 2)
	assert.Equal(t, 250, inASecond(1000))
}
