package telemetry

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestProbes(t *testing.T) {
	var stuck, cause error
	mux := http.NewServeMux()
	Probes(mux, NewRegistry(), func() error { return stuck }, func() error { return cause })
	expect := func(path string, status int, text string) {
		t.Helper()
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		if w.Code != status || !strings.Contains(w.Body.String(), text) {
			t.Errorf("%s answered %d %q, want %d with %q", path, w.Code, w.Body, status, text)
		}
	}
	expect("/readyz", http.StatusOK, "ready")
	cause = errors.New("shard 3 is restoring")
	expect("/readyz", http.StatusServiceUnavailable, "shard 3 is restoring")
	expect("/healthz", http.StatusOK, "ok")
	stuck = errors.New("the loop is stuck")
	expect("/healthz", http.StatusServiceUnavailable, "the loop is stuck")
	expect("/metrics", http.StatusOK, "go_goroutines")
}
