package delivery

import (
	"bytes"
	"math"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/wire"
)

// Append adds the body's stored form to b.
func (body *Body) Append(b []byte) []byte {
	w := wire.Writer(append(b, bodyVersion))
	body.write(&w)
	return w
}

// DecodeBody reads what Append wrote. The result does not share b.
func DecodeBody(b []byte) (Body, error) {
	in := wire.NewReader("reminder body", bodyVersion, b)
	body := readBody(&in)
	return body, in.Done()
}

// write stores the payload as a place in the original when it stands there,
// which halves the largest thing in the ledger.
func (body *Body) write(w *wire.Writer) {
	w.Bytes(body.Original.Key)
	w.Bytes(body.Original.Value)
	w.Uint(uint64(len(body.Original.Headers)))
	for _, h := range body.Original.Headers {
		w.String(h.Key)
		w.Bytes(h.Value)
	}
	at := body.payloadAt()
	w.Int(int64(at))
	if at < 0 {
		w.Bytes(body.Payload)
	} else {
		w.Int(int64(len(body.Payload)))
	}
}

// payloadAt returns the first place where the payload stands in the original, or -1.
func (body *Body) payloadAt() int {
	if len(body.Payload) == 0 {
		return -1
	}
	return bytes.Index(body.Original.Value, body.Payload)
}

func readBody(in *wire.Reader) Body {
	body := Body{Original: contract.Message{Key: in.Bytes(), Value: in.Bytes()}}
	for range in.Count(math.MaxInt32) {
		body.Original.Headers = append(body.Original.Headers, contract.Header{Key: in.String(), Value: in.Bytes()})
	}
	at := in.Int()
	if at < 0 {
		body.Payload = in.Bytes()
		return body
	}
	size, length := int64(len(body.Original.Value)), in.Int()
	if at > size || length < 1 || length > size-at {
		in.Fail()
		return body
	}
	body.Payload = body.Original.Value[at : at+length]
	return body
}

// Append adds the arrival's form in the inbox to b. A forwarded event travels
// parsed, so its home shard takes it even under another configuration.
func (a *Arrival) Append(b []byte) []byte {
	version := byte(plainArrival)
	if len(a.Others) > 0 || a.BareHash != (contract.Hash{}) {
		version = arrivalVersion
	}
	w := wire.Writer(append(b, version, byte(a.Action)))
	for _, s := range [...]string{a.ID, a.Key, a.Type, a.Destination, a.Region, a.Reason} {
		w.String(s)
	}
	for _, n := range [...]int64{int64(a.SchemaVersion), int64(a.NotBefore), int64(a.Deadline), int64(a.Timestamp)} {
		w.Int(n)
	}
	w = append(w, a.Hash[:]...)
	writeSource(&w, a.Source)
	(&Body{Original: a.Message, Payload: a.Payload}).write(&w)
	if version > plainArrival {
		w = append(w, a.BareHash[:]...)
		writeOthers(&w, a.Others)
	}
	return w
}

// DecodeArrival reads what Append wrote. The result does not share b.
func DecodeArrival(b []byte) (*Arrival, error) {
	in := wire.NewReader("forwarded event", arrivalVersion, b)
	a := &Arrival{}
	a.Action = contract.Action(in.Below(byte(contract.ImportReview) + 1))
	a.ID, a.Key, a.Type, a.Destination, a.Region, a.Reason = in.String(), in.String(), in.String(), in.String(), in.String(), in.String()
	a.SchemaVersion, a.NotBefore, a.Deadline, a.Timestamp = int(in.Int()), readInstant(&in), readInstant(&in), readInstant(&in)
	in.Fill(a.Hash[:])
	a.Source = readSource(&in)
	body := readBody(&in)
	a.Message, a.Payload = body.Original, body.Payload
	if len(b) > 0 && b[0] > plainArrival {
		in.Fill(a.BareHash[:])
		a.Others = readOthers(&in)
	}
	return a, in.Done()
}
