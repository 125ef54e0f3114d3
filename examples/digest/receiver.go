package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/duebell/duebell/examples/kit"
)

// receiver stands in for every customer's endpoint, and for the product's own. Each
// customer checks the signature with the one secret that it has installed.
type receiver struct {
	secrets                         sync.Map
	accepted, forged, gone, notices kit.Tally
}

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	customer := strings.TrimPrefix(r.URL.Path, "/")
	switch customer {
	case "ops":
		var notice struct{ Data struct{ Destination string } }
		if err := json.NewDecoder(r.Body).Decode(&notice); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		rc.notices.Add(notice.Data.Destination)
		return
	case "umbrella":
		rc.gone.Add(customer)
		w.WriteHeader(http.StatusGone)
		return
	}
	secret, _ := rc.secrets.Load(customer)
	if err := verify(r, fmt.Sprint(secret)); err != nil {
		rc.forged.Add(customer)
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	rc.accepted.Add(r.Header.Get("Webhook-Id"))
}

func verify(r *http.Request, secret string) error {
	hook, err := webhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	return hook.Verify(body, r.Header)
}
