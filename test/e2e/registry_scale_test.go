//go:build scale

package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/duebell/duebell/test/schemas"
)

func TestRegistryIsDownForAMinute(t *testing.T) {
	t.Parallel()
	registryOutage(t, func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }, "was not reached", time.Minute+time.Second)
}

func TestRegistryHangsForAMinute(t *testing.T) {
	t.Parallel()
	registryOutage(t, schemas.Hangs, "did not answer within 5s", time.Minute+time.Second)
}
