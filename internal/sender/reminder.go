package sender

import (
	"fmt"
	"net/http"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/rule"
)

// Reminder is what a request is built from. A call does not change or keep it.
type Reminder struct {
	ID, Key, Type, Destination, Region string
	SchemaVersion                      int
	NotBefore, Deadline                contract.Instant
	// Payload is valid JSON, or nil for null.
	Payload                 []byte
	Traceparent, Tracestate string
	Attempt                 int
	// AfterUnknown makes a 409 unknown: the conflict may be with an earlier call.
	AfterUnknown bool
	// AfterRefusal says that its last call's credential was refused.
	AfterRefusal bool
	// Details is the precheck's parsed reply.
	Details any
}

// ReminderOf describes a record's next request.
func ReminderOf(r *delivery.Record, payload []byte) Reminder {
	return Reminder{
		ID: r.EventID(), Key: r.Key, Type: r.Type, Destination: r.Destination, Region: r.Region, SchemaVersion: r.SchemaVersion,
		NotBefore: r.NotBefore, Deadline: r.Deadline, Payload: payload, Traceparent: r.Asker.Traceparent, Tracestate: r.Asker.Tracestate,
		Attempt: r.Attempts + 1, AfterUnknown: r.Unknown != delivery.NoReason,
		AfterRefusal: r.Throttles > 0 && (r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden),
	}
}

// Variables returns what expressions see of a reminder. A field that the event lacks is nil.
func (rem *Reminder) Variables(withPayload bool) (map[string]any, error) {
	env := map[string]any{"id": rem.ID, "schema_version": rem.SchemaVersion, "details": rem.Details}
	for _, field := range [...][2]string{{"key", rem.Key}, {"type", rem.Type}, {"destination", rem.Destination}, {"region", rem.Region}} {
		if field[1] != "" {
			env[field[0]] = field[1]
		}
	}
	if rem.NotBefore != 0 {
		env["not_before"] = rem.NotBefore.String()
	}
	if rem.Deadline != 0 {
		env["business_deadline"] = rem.Deadline.String()
	}
	if withPayload && len(rem.Payload) > 0 {
		payload, err := rule.ParseJSON(rem.Payload)
		if err != nil {
			return nil, fmt.Errorf("payload: %w", err)
		}
		env["payload"] = payload
	}
	return env, nil
}
