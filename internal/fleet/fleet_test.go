package fleet

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProveAndSend(t *testing.T) {
	var tokens []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tokens = append(tokens, r.Header.Get("Authorization"))
		assert.Equal(t, "application/json", r.Header.Get("Content-Type"))
		if r.URL.Path != ProofRoute {
			http.Redirect(w, r, ProofRoute, http.StatusTemporaryRedirect)
			return
		}
		var challenge Challenge
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&challenge))
		proof, _ := challenge.Answer("http://"+r.Host, "right")
		assert.NoError(t, json.NewEncoder(w).Encode(proof))
	}))
	defer server.Close()
	client := NewClient(nil)

	assert.NoError(t, Prove(t.Context(), client, server.URL, "right"))
	assert.ErrorIs(t, Prove(t.Context(), client, server.URL, "wrong"), ErrUnproven)
	resp, err := Send(t.Context(), client, http.MethodPost, server.URL+PeerRoute, "right", struct{}{})
	require.NoError(t, err)
	resp.Body.Close()
	assert.Equal(t, []string{"", "", "Bearer right"}, tokens, "a proof carries no token, and no redirect is followed")
}
