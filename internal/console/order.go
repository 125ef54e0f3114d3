package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/duebell/duebell/internal/api"
	"github.com/duebell/duebell/internal/fleet"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

// An operation that is not a replay usually ends at once, so its page waits a
// moment in order to open on the result.
const (
	settleWait = 2 * time.Second
	settlePoll = 50 * time.Millisecond
)

// orderForm is an operation as it is being filled in. What it acts on stays in the
// address, because browsers change the line breaks in a form's fields.
type orderForm struct {
	query.Request
	url.Values
	// target is the address's parameters.
	target  url.Values
	Preview *query.Preview
	Problem string
	// Changed means that a start was asked for with options that were not previewed.
	Changed bool
}

func (o orderForm) Action(path string) string { return path + "?" + o.target.Encode() }
func (o orderForm) Scoped() bool              { return o.Input() == nil }
func (o orderForm) Previewed() string         { return o.Get("limit") + " " + o.Get("new_deadline") }
func (orderForm) Once() string                { return rand.Text() }

// maxStartedForms bounds the forms that are remembered.
const maxStartedForms = 1000

// startedForms knows each form's operation, since a double click or a reload would
// otherwise take a second cohort.
type startedForms struct {
	mu         sync.Mutex
	operations map[string]query.Operation
}

func (s *startedForms) start(ctx context.Context, f *fleet.Fleet, form string, request query.Request) (query.Operation, error) {
	// A pause can be repeated, and must not wait for another form's cohort.
	if form == "" || request.Input() == nil {
		return f.Start(ctx, request)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if op, started := s.operations[form]; started {
		return op, nil
	}
	op, err := f.Start(ctx, request)
	if err != nil {
		return op, err
	}
	if s.operations == nil || len(s.operations) == maxStartedForms {
		s.operations = map[string]query.Operation{}
	}
	s.operations[form] = op
	return op, nil
}

// readOrder returns an error if there is no form to show. A field that can be
// mended is reported in Problem.
func readOrder(r *http.Request) (o orderForm, err error) {
	o.target, o.Values = r.URL.Query(), r.PostForm
	o.Kind, o.ID = o.target.Get("kind"), o.target.Get("id")
	switch o.Kind {
	case query.KindPause, query.KindResume:
		o.Scope = query.Scope{Destination: o.target.Get("destination"), Region: o.target.Get("region")}
	case query.KindReplay, query.KindResolve, query.KindCancel:
		o.Filter, err = query.ParseFilter(o.target, "kind", "id")
		if err == nil && o.ID == "" && o.Filter.Empty() {
			err = query.Invalid("choose a reminder or filter the list first; a " + o.Kind + " of everything is refused")
		}
	default:
		err = query.Invalid("kind: it is one of replay, resolve, cancel, pause, resume")
	}
	if r.Method != http.MethodPost {
		o.Values = url.Values{"actor": {rememberedName(r)}}
	}
	o.Actor, o.Note, o.As = strings.TrimSpace(o.Get("actor")), strings.TrimSpace(o.Get("note")), o.Get("as")
	if problem := o.readOptions(); problem != nil {
		o.Problem = problem.Error()
	}
	return o, err
}

func (o *orderForm) readOptions() error {
	limit, limitErr := o.amount("limit", 1e12)
	pace, paceErr := o.amount("rate", 1e9)
	percent, percentErr := o.amount("stop_on_429", 100)
	deadline, deadlineErr := query.ParseTime("new_deadline", o.Get("new_deadline"), time.Now())
	if o.Get("limit") != "" && limitErr == nil && (limit < 1 || limit != math.Trunc(limit)) {
		limitErr = query.Invalid("limit: it is a whole number from 1, or empty for all")
	}
	o.Limit, o.Rate, o.NewDeadline = int64(limit), pace, deadline
	if o.Get("stop_on_429") != "" {
		o.StopOn429 = new(percent / 100)
	}
	return cmp.Or(limitErr, paceErr, percentErr, deadlineErr)
}

func (o *orderForm) amount(name string, most float64) (float64, error) {
	n, err := strconv.ParseFloat(cmp.Or(o.Get(name), "0"), 64)
	if err != nil || math.IsNaN(n) || n < 0 || n > most {
		return 0, query.Invalid(fmt.Sprintf("%s: %.64q is not a number from 0 to %.0f", name, o.Get(name), most))
	}
	return n, nil
}

func (c *console) preview(_ http.ResponseWriter, r *http.Request) (page, error) {
	o, err := readOrder(r)
	if err != nil {
		return page{}, err
	}
	return c.orderPage(r.Context(), o, nil), nil
}

// orderPage previews an order. failure is why it did not start, if it was asked to.
func (c *console) orderPage(ctx context.Context, o orderForm, failure error) page {
	p := page{template: "order", Title: capital(o.Kind), Section: "/reminders"}
	request := o.Request
	switch {
	case o.Scoped():
		p.Section = "/destinations"
	case o.Kind == query.KindResolve:
		// No answer is chosen for the operator, and each takes every review.
		p.Section, request.As = "/review", cmp.Or(o.As, "delivered")
	}
	if o.Problem != "" {
		failure = query.Invalid(o.Problem)
	} else if !o.Scoped() {
		preview, err := c.fleet.Preview(ctx, request)
		failure = cmp.Or(failure, err)
		if err == nil {
			o.Preview, p.Coverage = &preview, preview.Coverage
		}
	}
	if failure != nil {
		p.status, _ = api.Classify(failure)
		o.Problem = failure.Error()
	}
	p.Data = o
	return p
}

// start takes no more reminders than the operator was shown.
func (c *console) start(w http.ResponseWriter, r *http.Request) (page, error) {
	o, err := readOrder(r)
	if err != nil {
		return page{}, err
	}
	request := o.Request
	if !o.Scoped() {
		request.Limit, err = strconv.ParseInt(o.Get("count"), 10, 64)
		o.Changed = err != nil || request.Limit < 1 || o.Get("previewed") != o.Previewed()
	}
	if o.Changed || o.Problem != "" {
		return c.orderPage(r.Context(), o, nil), nil
	}
	op, err := c.started.start(r.Context(), c.fleet, o.Get("once"), request)
	if err != nil {
		return c.orderPage(r.Context(), o, err), nil
	}
	rememberName(w, r, o.Actor)
	if o.Kind != query.KindReplay {
		c.settle(r.Context(), op.ID)
	}
	return page{redirect: link("/operation", "id", op.ID)}, nil
}

func (c *console) settle(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, settleWait)
	defer cancel()
	for stream.Sleep(ctx, settlePoll) {
		if op, err := c.fleet.Operation(ctx, id); err != nil || op.State != query.Running {
			return
		}
	}
}

func (c *console) stop(w http.ResponseWriter, r *http.Request) (page, error) {
	id := r.Form.Get("id")
	if id == "" {
		return page{}, fleet.NotFoundError("no operation was named")
	}
	by := query.Signature{Actor: strings.TrimSpace(r.PostForm.Get("actor")), Note: strings.TrimSpace(r.PostForm.Get("note"))}
	op, err := c.fleet.Stop(r.Context(), id, by)
	if err != nil {
		return page{}, err
	}
	rememberName(w, r, by.Actor)
	c.settle(r.Context(), op.ID)
	return page{redirect: link("/operation", "id", op.ID)}, nil
}
