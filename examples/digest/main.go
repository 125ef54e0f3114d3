// Command digest shows signed webhooks to customers who come, change and go while Duebell runs.
package main

import (
	"crypto/rand"
	"embed"
	"encoding/base64"
	"fmt"
	"log"
	"os"

	"github.com/duebell/duebell/examples/kit"
)

//go:embed *.yaml *.jsonl
var files embed.FS

func main() {
	var key [32]byte
	rand.Read(key[:])
	if err := os.Setenv("DUEBELL_KEY", base64.StdEncoding.EncodeToString(key[:])); err != nil {
		log.Fatal(err)
	}
	rc := &receiver{}
	kit.Main(files, rc, func(r *kit.Run) {
		backend := product{r.API()}
		signUp := func(customer, rate string) {
			fmt.Println("PUT /v1/destinations/" + customer)
			secret, err := backend.signUp(customer, map[string]string{"url": os.Getenv("RECEIVER_URL") + "/" + customer, "rate": rate})
			r.Must(err)
			rc.secrets.Store(customer, secret)
		}

		r.Say("Four customers sign up. Each is shown its signing secret, once.")
		for _, customer := range []string{"acme", "globex", "umbrella"} {
			signUp(customer, "")
		}
		signUp("initech", "2/s")

		r.Say("Two dispatchers both believe that this week is theirs. The slow customer holds up nobody.")
		r.Duebell("send week.jsonl", "send week.jsonl")
		r.ExpectMany(3, "2027-W09:acme:", "delivered accepted")
		r.ExpectMany(2, "2027-W09:globex:", "delivered accepted")
		r.ExpectMany(4, "2027-W09:initech:", "delivered accepted")

		r.Say("One customer is gone, and answers 410. It is disabled, and the product is told.")
		r.Expect("2027-W09:umbrella:team_1", "dead_lettered permanently_rejected")
		r.ExpectMany(1, "destination.disabled:umbrella:", "delivered accepted")
		r.Duebell("destinations show umbrella")

		r.Say("One rotates its secret, but has not installed the new one when next week comes. Another signs up just in time.")
		fmt.Println("POST /v1/destinations/globex/rotate")
		next, err := backend.rotate("globex")
		r.Must(err)
		signUp("hooli", "")
		r.Duebell("send next_week.jsonl")
		r.Expect("2027-W10:globex:team_1", "delivered accepted")
		r.Expect("2027-W10:hooli:team_1", "delivered accepted")
		r.Expect("2027-W10:umbrella:team_1", "dead_lettered destination_disabled")

		r.Say("Now it installs the new secret, and asks for a test.")
		rc.secrets.Store("globex", next)
		r.Duebell("destinations test globex --detach")
		r.ExpectMany(1, "destination.test:globex:", "delivered accepted")

		r.Say("A backfill brings up a week that is long past. It is too old to send.")
		r.Duebell("send old_week.jsonl")
		r.Expect("2026-W02:acme:team_1", "expired max_age_reached")

		r.Say("Each digest arrived once, with a good signature.")
		r.AwaitRead()
		r.Duebell("destinations list")
		r.Check("digests and tests accepted", rc.accepted.Total(), 12)
		r.Check("signatures refused", rc.forged.Total(), 0)
		r.Check("calls to the customer who is gone", rc.gone.Total(), 1)
		r.Check("notices of a disabling", rc.notices.Total(), 1)
	})
}
