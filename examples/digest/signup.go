package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
)

// product is the sender's own backend, which speaks to Duebell's API.
type product struct{ api string }

// signUp adds a customer's endpoint, and returns the secret to show them.
func (p product) signUp(customer string, settings map[string]string) (secret string, _ error) {
	return p.change(http.MethodPut, url.PathEscape(customer), settings)
}

// rotate returns a customer's new secret. The old one goes on signing for a day.
func (p product) rotate(customer string) (secret string, _ error) {
	return p.change(http.MethodPost, url.PathEscape(customer)+"/rotate", struct{}{})
}

func (p product) change(method, path string, body any) (secret string, _ error) {
	text, err := json.Marshal(body)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequest(method, p.api+"/v1/destinations/"+path+"?actor=product", bytes.NewReader(text))
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct {
		Secret string `json:"signing_secret"`
		Detail string `json:"detail"`
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return "", err
	}
	if response.StatusCode >= http.StatusBadRequest {
		return "", fmt.Errorf("%s: %s", response.Status, answer.Detail)
	}
	return answer.Secret, nil
}
