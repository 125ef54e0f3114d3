// Package contract defines what crosses Duebell's topics: the events that
// producers write, the outcomes that they read, and retry tickets.
package contract

import "strings"

// Record headers that Duebell reads or writes.
const (
	HeaderTraceparent   = "traceparent"
	HeaderTracestate    = "tracestate"
	HeaderDeployment    = "duebell-deployment"
	HeaderCorrelationID = "correlation-id"
	HeaderOutcome       = "duebell-outcome"
	HeaderReason        = "duebell-reason"
	// HeaderFormat with the value FormatEvent marks a record that is in Duebell's
	// own event form, so that no mapping is applied to it.
	HeaderFormat = "duebell-format"
)

// FormatEvent is the value of HeaderFormat on a native event.
const FormatEvent = "event"

// Header is one Kafka record header.
type Header struct {
	Key   string
	Value []byte
}

// Source is where a record stands in the input topic.
type Source struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Message is a Kafka record as its producer wrote it.
type Message struct {
	Key     []byte
	Value   []byte
	Headers []Header
}

// Size is the bytes of its key, value and headers.
func (m Message) Size() int {
	size := len(m.Key) + len(m.Value)
	for _, h := range m.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

// Header returns the last header with that name, in any case, or "".
func (m Message) Header(name string) string {
	for i := len(m.Headers) - 1; i >= 0; i-- {
		if strings.EqualFold(m.Headers[i].Key, name) {
			return string(m.Headers[i].Value)
		}
	}
	return ""
}

// maxTracestateBytes is what W3C Trace Context asks to be passed on.
const maxTracestateBytes = 512

// Tracestate returns that header if it can travel: beside a traceparent, and in an HTTP header.
func (m Message) Tracestate() string {
	state := m.Header(HeaderTracestate)
	if state == "" || len(state) > maxTracestateBytes || m.Header(HeaderTraceparent) == "" ||
		strings.ContainsFunc(state, func(r rune) bool { return r < ' ' || r > '~' }) {
		return ""
	}
	return state
}

// Action is what an event asks for. The numbers are stored; never reuse one.
type Action uint8

// The actions.
const (
	Schedule Action = iota
	Cancel
	Reschedule
	// ImportDelivered and ImportReview record another system's history and
	// make no call.
	ImportDelivered
	ImportReview
)

var actionNames = []string{
	Schedule: "schedule", Cancel: "cancel", Reschedule: "reschedule", ImportDelivered: "import_delivered", ImportReview: "import_review",
}

// Name returns the action as an event spells it.
func (a Action) Name() string { return actionNames[a] }

// Hash identifies a payload by its JSON value: member order, white space,
// escapes and the spelling of numbers do not change it.
type Hash [16]byte

// Event is a record that passed the contract.
type Event struct {
	Action Action
	// ID is empty only in a cancel for a whole key.
	ID string
	// Key is the event's key field, else the record key, else the id. It is
	// empty only in a cancel by id that has neither, which goes to every shard.
	Key           string
	Type          string
	SchemaVersion int
	// Destination and Region are spelt as in the configuration.
	Destination string
	Region      string
	// Others are the destinations after the first, each of which gets a copy of its own.
	Others    []string
	NotBefore Instant
	Deadline  Instant
	// Reason is the producer's reason for a cancel.
	Reason string
	// Payload is the producer's bytes, or nil if it gave none. Hash is set
	// either way; no payload hashes as null.
	Payload []byte
	Hash    Hash
	// BareHash is what Hash would be if the record's schema had none of the fields
	// that are at their defaults. It is zero if that changes nothing.
	BareHash Hash
}

// Destinations lists them all.
func (e *Event) Destinations() []string { return append([]string{e.Destination}, e.Others...) }

// Refusal says why a record breaks the contract.
type Refusal struct {
	// Reason is ReasonContractViolation or ReasonTooLarge.
	Reason string
	// Detail names the field and the cause, in under 1 KiB of valid UTF-8.
	Detail string
	// ID is the record's id, if one could be read and is within its limit.
	ID string
	// UnknownDestination says that it would not stand if a managed destination had been added.
	UnknownDestination bool
}

func (r *Refusal) Error() string { return r.Detail }
