package query

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSumGroups(t *testing.T) {
	group := func(state, region string, count, oldest int64) Group {
		return Group{Labels{State: state, Region: region}, count, time.Unix(oldest, 0)}
	}
	byState := func(l Labels) Labels { return Labels{State: l.State} }
	groups := []Group{group("review", "eu", 1, 20), group("expired", "eu", 2, 5), group("review", "us", 4, 10), group("review", "in", 8, 30)}
	assert.Equal(t, []Group{group("review", "", 13, 10), group("expired", "", 2, 5)}, SumGroups(groups, byState))
	assert.NotNil(t, SumGroups(nil, byState), "the API's list would be null")
}
