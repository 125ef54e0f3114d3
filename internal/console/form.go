package console

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/units"
)

// orderForm is an operation as it is being filled in. What it acts on stays in the
// address, because browsers change the line breaks in a form's fields.
type orderForm struct {
	query.Request
	url.Values
	// target is the address's parameters, with its times made absolute.
	target  url.Values
	Shown   *query.Preview
	Problem string
	// Changed means that a start was asked for with options that were not previewed.
	Changed bool
}

func (o orderForm) Action(path string) string { return path + "?" + o.target.Encode() }
func (o orderForm) Previewed() string         { return o.Get("limit") + " " + o.Get("new_deadline") }

// HasOptions reports whether there is anything to choose besides who and why.
func (o orderForm) HasOptions() bool {
	return o.Kind == query.KindReplay || o.Kind == query.KindResolve || o.Kind == query.KindCancel && o.ID == ""
}

// readOrder returns an error if there is no form to show. A field that can be
// mended is reported in Problem.
func readOrder(r *http.Request) (o orderForm, err error) {
	o.target, o.Values = r.URL.Query(), r.PostForm
	o.Kind, o.ID = o.target.Get("kind"), o.target.Get("id")
	switch {
	case o.Scoped():
		o.Scope, o.Clear = query.Scope{Destination: o.target.Get("destination"), Region: o.target.Get("region")}, o.target.Has("clear")
	case o.Input() != nil:
		o.Rejected = o.target.Has("rejected")
		o.Filter, err = query.ParseFilter(o.target, "kind", "id", "rejected")
		if err == nil && o.ID == "" && o.Filter.Empty() && !o.Rejected {
			err = query.Invalid("choose a reminder or filter the list first; a " + o.Kind + " of everything is refused")
		}
		maps.Copy(o.target, o.Filter.Values())
	default:
		err = query.Invalid("kind: it is one of replay, resolve, cancel, erase, pause, resume, limit")
	}
	if r.Method != http.MethodPost {
		o.Values = url.Values{"actor": {rememberedName(r)}}
	}
	o.Actor, o.Note, o.As = strings.TrimSpace(o.Get("actor")), strings.TrimSpace(o.Get("note")), o.Get("as")
	if problem := cmp.Or(o.readOptions(), o.readLimit()); problem != nil {
		o.Problem = problem.Error()
	}
	return o, err
}

func (o *orderForm) readOptions() error {
	limit, limitErr := o.amount("limit", 1e12)
	pace, paceErr := o.amount("rate", 1e9)
	deadline, deadlineErr := query.ParseTime("new_deadline", o.Get("new_deadline"), time.Now())
	if o.Get("limit") != "" && limitErr == nil && (limit < 1 || limit != math.Trunc(limit)) {
		limitErr = query.Invalid("limit: it is a whole number from 1, or empty for all")
	}
	o.Limit, o.Rate, o.NewDeadline = int64(limit), pace, deadline
	return cmp.Or(limitErr, paceErr, o.percent("stop_on_429", &o.StopOn429), o.percent("stop_on_failure", &o.StopOnFailure), deadlineErr)
}

// readLimit reads the fields of an override.
func (o *orderForm) readLimit() error {
	if text := strings.TrimSpace(o.Get("allowed")); text != "" {
		var ok bool
		if o.Rate, ok = units.Rate(text); !ok {
			return query.Invalid(fmt.Sprintf("rate: %.64q is not one such as 9/s or 100/m", text))
		}
	}
	if text := strings.TrimSpace(o.Get("for")); text != "" {
		length, ok := units.Duration(text)
		if !ok {
			return query.Invalid(fmt.Sprintf("for: %.64q is not a duration such as 30m, 2h or 1d", text))
		}
		o.Until = time.Now().Add(length).UTC().Truncate(time.Millisecond)
	}
	return nil
}

func (o *orderForm) percent(name string, fraction **float64) error {
	n, err := o.amount(name, 100)
	if o.Get(name) != "" {
		*fraction = new(n / 100)
	}
	return err
}

func (o *orderForm) amount(name string, most float64) (float64, error) {
	n, err := strconv.ParseFloat(cmp.Or(o.Get(name), "0"), 64)
	if err != nil || math.IsNaN(n) || n < 0 || n > most {
		return 0, query.Invalid(fmt.Sprintf("%s: %.64q is not a number from 0 to %.0f", name, o.Get(name), most))
	}
	return n, nil
}
