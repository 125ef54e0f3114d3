package contract

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Values of an outcome's "outcome" field.
const (
	OutcomeDelivered    = "delivered"
	OutcomeSuppressed   = "suppressed"
	OutcomeDeadLettered = "dead_lettered"
	OutcomeExpired      = "expired"
	OutcomeReview       = "review"
	OutcomeRejected     = "rejected"
)

// Reasons of a rejected outcome.
const (
	ReasonContractViolation = "contract_violation"
	ReasonTooLarge          = "too_large"
	ReasonPayloadConflict   = "payload_conflict"
	ReasonCancelTooLate     = "cancel_too_late"
	ReasonAlreadyFinished   = "already_finished"
)

// MaxResponseBytes is how much of a receiver's reply an outcome keeps.
const MaxResponseBytes = 1024

// Outcome is the answer to a producer, on the success or the error topic.
type Outcome struct {
	ID, Outcome, Reason, Detail string
	At                          Instant
	Type, Destination, Region   string
	Attempts                    int
	ProviderMessageID           string
	// Status is zero if the receiver gave no reply. Body is left out if empty.
	Status    int
	Body      string
	Duplicate bool
	Source    Source
	// Original is set for failures only. With Withheld, only its digest is published.
	Original *Message
	Withheld bool

	Key                                                []byte
	Traceparent, Tracestate, CorrelationID, Deployment string
}

// IsFailure reports whether an outcome of this kind carries its original.
func IsFailure(outcome string) bool {
	return outcome != OutcomeDelivered && outcome != OutcomeSuppressed
}

// outcomeOverhead is room for a record batch's own framing.
const outcomeOverhead = 512

// Size is about how many bytes its Message takes.
func (o *Outcome) Size() int {
	const fixed = 320
	size := fixed + len(o.Key) + len(o.ID) + len(o.Detail) + len(o.Body)
	if m := o.Original; m != nil && !o.Withheld {
		size += m.Size() * 4 / 3 // as base64, or with its quotes escaped
	}
	return size
}

// Message encodes the outcome as a record of at most limit bytes. An original
// that does not fit is replaced by its length and SHA-256; a key or header
// that is itself over the contract's limit is left out.
func (o *Outcome) Message(limit int) Message {
	m := Message{Headers: make([]Header, 2, 4)}
	m.Headers[0] = Header{HeaderOutcome, []byte(o.Outcome)}
	m.Headers[1] = Header{HeaderReason, []byte(o.Reason)}
	if len(o.Key) <= MaxKeyBytes {
		m.Key = o.Key
	}
	room := limit - outcomeOverhead - len(m.Key)
	for _, h := range [...][2]string{
		{HeaderTraceparent, o.Traceparent}, {HeaderTracestate, o.Tracestate}, {HeaderCorrelationID, o.CorrelationID}, {HeaderDeployment, o.Deployment},
	} {
		if h[1] != "" && len(h[1]) <= MaxHeaderBytes {
			m.Headers = append(m.Headers, Header{h[0], []byte(h[1])})
			room -= len(h[1])
		}
	}
	value := o.addFields(OpenObject(make([]byte, 0, o.Size())))
	if o.Withheld {
		room = 0
	}
	if o.Original != nil {
		value = addOriginal(value, o.Original, room)
	}
	m.Value = value.Close()
	return m
}

func (o *Outcome) addFields(v Object) Object {
	v = v.Int("schema_version", 1).TextOrNull("id", o.ID)
	v = v.Text("outcome", o.Outcome).Text("reason", o.Reason).Text("detail", o.Detail)
	v = append(appendMillis(append(v.Name("at"), '"'), o.At.Time()), '"')
	v = v.TextOrNull("type", o.Type).TextOrNull("destination", o.Destination).TextOrNull("region", o.Region)
	v = v.Int("attempts", int64(o.Attempts)).TextOrNull("provider_message_id", o.ProviderMessageID)
	if o.Status == 0 {
		v = v.Raw("response", nil)
	} else {
		response := OpenObject(v.Name("response")).Int("status", int64(o.Status))
		if o.Body != "" {
			response = response.Text("body", o.Body)
		}
		v = response.Close()
	}
	if o.Duplicate {
		v = v.Raw("duplicate", []byte("true"))
	}
	source := OpenObject(v.Name("source")).Text("topic", o.Source.Topic)
	return source.Int("partition", int64(o.Source.Partition)).Int("offset", o.Source.Offset).Close()
}

// addOriginal adds m, or its digest if the object would not stay under room bytes.
func addOriginal(v Object, m *Message, room int) Object {
	list := append(openPair(v.Name("original"), m.Key, m.Value).Name("headers"), '[')
	for _, h := range m.Headers {
		list = openPair(separate(list), append([]byte{}, h.Key...), h.Value).Close()
	}
	if whole := Object(append(list, ']')).Close(); len(whole) < room {
		return whole
	}
	sum := sha256.Sum256(m.Value)
	return OpenObject(v.Name("original")).Int("length", int64(len(m.Value))).Text("sha256", hex.EncodeToString(sum[:])).Close()
}

func openPair(dst, key, value []byte) Object {
	return addBytes(addBytes(OpenObject(dst), "key", key), "value", value)
}

func addBytes(v Object, name string, b []byte) Object {
	switch {
	case b == nil:
		return v.Raw(name, nil)
	case !utf8.Valid(b):
		return v.Text(name+"_base64", base64.StdEncoding.EncodeToString(b))
	}
	v, _ = jsontext.AppendQuote(v.Name(name), b) // b is valid, and Text would copy it
	return v
}
