package sender

import (
	"errors"
	"net/http"
	"unicode/utf8"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/rule"
)

// verdict is a reply's class, and the note that its Detail ends with.
type verdict struct {
	class  delivery.Class
	reason delivery.Reason
	note   string
}

var (
	delivered   = verdict{class: delivery.ClassDelivered, reason: delivery.Accepted}
	temporary   = verdict{class: delivery.ClassTemporary, reason: delivery.TemporaryProviderError}
	permanent   = verdict{class: delivery.ClassPermanent, reason: delivery.PermanentlyRejected}
	unconfirmed = verdict{class: delivery.ClassUnknown, reason: delivery.UnconfirmedResponse}
)

func (v verdict) noting(note string) verdict { return verdict{v.class, v.reason, note} }

// match is a rule's result on one reply.
type match uint8

const (
	doesNotHold match = iota
	holds
	// undecided means that the rule needs a body that did not arrive whole.
	undecided
)

// try treats a rule that is not set, or cannot be evaluated, as not holding.
func try(e *rule.Expr, env map[string]any) match {
	if e == nil {
		return doesNotHold
	}
	value, err := e.Eval(env)
	if errors.Is(err, rule.ErrUnavailable) {
		return undecided
	}
	if ok, _ := value.(bool); ok {
		return holds
	}
	return doesNotHold
}

const noteBodyMissing = ", but the body that the rules need did not arrive whole"

// judge tries the rules in order, then the status table. An undecided rule
// does not hold, but the reply is unknown wherever passing over that rule could
// end the reminder wrongly or send it twice.
func (e *Endpoint) judge(r *reply, env map[string]any, afterUnknown bool) verdict {
	success := try(e.successWhen, env)
	if success == holds {
		return delivered
	}
	v := e.judgeWithoutSuccess(r, env, afterUnknown)
	if success == undecided && (r.succeeded() || v.class == delivery.ClassPermanent) {
		return unconfirmed.noting(noteBodyMissing)
	}
	return v
}

func (e *Endpoint) judgeWithoutSuccess(r *reply, env map[string]any, afterUnknown bool) verdict {
	for _, step := range [...]struct {
		rule    *rule.Expr
		verdict verdict
	}{
		{e.rejectWhen, permanent.noting(", and reject_when holds")},
		{e.retryWhen, temporary.noting(", and retry_when holds")},
		{e.unknownWhen, unconfirmed.noting(", and unknown_when holds")},
	} {
		switch m := try(step.rule, env); {
		case m == holds:
			return step.verdict
		case m == undecided && (r.succeeded() || step.verdict.class == delivery.ClassUnknown):
			return unconfirmed.noting(noteBodyMissing)
		}
	}
	if r.succeeded() && e.successWhen != nil {
		return unconfirmed.noting(", but success_when does not hold")
	}
	return judgeStatus(r.status, afterUnknown)
}

func judgeStatus(status int, afterUnknown bool) verdict {
	switch status {
	case http.StatusTooManyRequests:
		return verdict{delivery.ClassThrottled, delivery.RateLimited, ""}
	case http.StatusUnauthorized:
		return verdict{delivery.ClassThrottled, delivery.DestinationUnavailable, "; check the destination's credentials"}
	case http.StatusRequestTimeout, http.StatusTooEarly:
		return temporary
	case http.StatusGatewayTimeout:
		return unconfirmed
	case http.StatusConflict:
		if afterUnknown {
			return unconfirmed.noting(" after a call with an unknown outcome")
		}
	}
	switch status / 100 {
	case 2:
		return delivered
	case 3:
		return permanent.noting("; redirects are not followed")
	case 4:
		return permanent
	case 5:
		return temporary
	}
	return unconfirmed.noting(", which says nothing about the request")
}

// maxCodeBytes keeps an error_code that is really a message out of the log and the outcome.
const maxCodeBytes = 64

// messageID is empty rather than shortened: part of an id finds nothing.
func messageID(e *rule.Expr, env map[string]any) string {
	if e == nil {
		return ""
	}
	value, _ := e.Eval(env)
	text, _ := rule.Text(value)
	if len(text) > contract.MaxKeyBytes || !utf8.ValidString(text) {
		return ""
	}
	return text
}

// recorded leaves out a field that has no value or no longer fits.
func recorded(fields []recordField, env map[string]any) string {
	var object []byte
	for _, field := range fields {
		value, err := field.value.Eval(env)
		if err != nil || value == nil {
			continue
		}
		member, _ := appendJSON([]byte{','}, field.name)
		member, err = appendJSON(append(member, ':'), value)
		if err == nil && len(object)+len(member) < maxRecordedBytes {
			object = append(object, member...)
		}
	}
	if object == nil {
		return ""
	}
	return "{" + string(object[1:]) + "}"
}
