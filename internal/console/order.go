package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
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

// choose takes the boxes that were ticked in a list. Their values are escaped, since
// browsers change the line breaks in a form's fields.
func (*console) choose(_ http.ResponseWriter, r *http.Request) (page, error) {
	var chosen query.Filter
	for _, box := range r.Form["pick"] {
		id, err := url.QueryUnescape(box)
		if err != nil {
			return page{}, query.Invalid("pick: it did not come from a list")
		}
		chosen.IDs = append(chosen.IDs, id)
	}
	if len(chosen.IDs) == 0 {
		return page{}, query.Invalid("no reminder was ticked; go back, and tick some first")
	}
	return page{redirect: filtered("/preview", chosen, "kind", r.Form.Get("kind"))}, nil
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
	case o.Rejected:
		p.Section = "/rejected"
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
			o.Shown, p.Coverage = &preview, preview.Coverage
		}
	}
	if failure != nil {
		p.status, _ = api.Classify(failure)
		o.Problem = failure.Error()
	}
	p.Data = o
	return p
}

// start takes exactly the reminders that the operator was shown.
func (c *console) start(w http.ResponseWriter, r *http.Request) (page, error) {
	o, err := readOrder(r)
	if err != nil {
		return page{}, err
	}
	request := o.Request
	if !o.Scoped() {
		request.Preview = o.Get("preview")
		o.Changed = request.Preview == "" || o.Get("previewed") != o.Previewed()
	}
	if o.Changed || o.Problem != "" {
		return c.orderPage(r.Context(), o, nil), nil
	}
	op, err := c.fleet.Start(r.Context(), request)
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

func signatureOf(r *http.Request) query.Signature {
	return query.Signature{Actor: strings.TrimSpace(r.PostForm.Get("actor")), Note: strings.TrimSpace(r.PostForm.Get("note"))}
}

func (c *console) stop(w http.ResponseWriter, r *http.Request) (page, error) {
	id := r.Form.Get("id")
	if id == "" {
		return page{}, fleet.NotFoundError("no operation was named")
	}
	by := signatureOf(r)
	op, err := c.fleet.Stop(r.Context(), id, by)
	if err != nil {
		return page{}, err
	}
	rememberName(w, r, by.Actor)
	c.settle(r.Context(), op.ID)
	return page{redirect: link("/operation", "id", op.ID)}, nil
}

func (c *console) reload(_ http.ResponseWriter, r *http.Request) (page, error) {
	return page{template: "reload", Title: "Reload", Section: "/", Data: c.fleet.Reload(r.Context())}, nil
}
