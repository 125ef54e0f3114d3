package fleet

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// ProofRoute is where a processor shows that it knows a token. Its URL comes from
// the consumer group, which anyone with Read on it can join, so it is sent no token
// until it has.
const ProofRoute = "/internal/v1/prove"

// MaxProofBytes bounds a Challenge and a Proof.
const MaxProofBytes = 1 << 10

// Challenge is signed too, so that a stranger gets nothing to guess a token from.
type Challenge struct {
	Nonce     string `json:"nonce"`
	Signature []byte `json:"signature"`
}

// Proof answers a Challenge.
type Proof struct {
	Signature []byte `json:"signature"`
}

// sign covers the URL, so that an impostor cannot pass a challenge on to a real processor.
func sign(token, role, url, nonce string) []byte {
	mac := hmac.New(sha256.New, []byte(token))
	fmt.Fprintf(mac, "duebell %s %q %q", role, url, nonce)
	return mac.Sum(nil)
}

// Answer returns the proof of the processor at url, if the challenge is for one of its tokens.
func (c Challenge) Answer(url string, tokens ...string) (Proof, bool) {
	for _, token := range tokens {
		if token != "" && hmac.Equal(c.Signature, sign(token, "challenge", url, c.Nonce)) {
			return Proof{sign(token, "proof", url, c.Nonce)}, true
		}
	}
	return Proof{}, false
}

// ErrUnproven means that a member answered, but not as one that knows the token.
var ErrUnproven = errors.New("it did not prove that it knows the token, so it was not sent it; " +
	"check that all processors have the same tokens, and who else may join the group")

// Prove returns nil if the processor at url knows token.
func Prove(ctx context.Context, client *http.Client, url, token string) error {
	nonce := rand.Text()
	resp, err := Send(ctx, client, http.MethodPost, url+ProofRoute, "", Challenge{nonce, sign(token, "challenge", url, nonce)})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, MaxProofBytes))
	if err != nil {
		return err
	}
	var proof Proof
	if json.Unmarshal(answer, &proof) != nil || !hmac.Equal(proof.Signature, sign(token, "proof", url, nonce)) {
		return ErrUnproven
	}
	return nil
}
