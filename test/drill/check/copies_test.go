package check

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachCopyIsJudgedAlone(t *testing.T) {
	for want, destinations := range map[string][]string{"": {"sms", "email"}, NoneMissing: {"sms"}, NoneTwice: {"sms", "email", "email"}, NoneInvented: {"sms", "email", "fax"}} {
		var s story
		s.event(0, "", fields{"id": "a", "destinations": []string{"sms", "email"}})
		for i, destination := range destinations {
			s.call(float64(10+i), http.StatusOK).Destination = destination
			if i < 2 {
				s.outcome(fields{"id": "a", "destination": destination, "outcome": "delivered", "at": at(20)})
			}
		}
		breached := ""
		for _, c := range Judge(s.Evidence, rules).Checks {
			if len(c.Breaches) > 0 {
				breached += c.Name
			}
		}
		assert.Equal(t, want, breached)
	}
}
