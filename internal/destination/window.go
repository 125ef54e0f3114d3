package destination

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/sender"
	"github.com/duebell/duebell/internal/setting"
)

// String describes the window to a person. It is empty for nil.
func (w *Window) String() string {
	if w == nil {
		return ""
	}
	var hours string
	if w.From != "" || w.Until != "" {
		hours = fmt.Sprintf("%s to %s", w.From, w.Until)
	}
	return strings.Join(strings.Fields(hours+" "+strings.Join(w.Days, ", ")+" "+w.Timezone), " ")
}

func (cc *Compiler) window(c *check, w *Window) *delivery.Window {
	if w == nil {
		return nil
	}
	window := &delivery.Window{Zone: cc.zoneFinder(c.at("window.timezone", Scalar(w.Timezone)))}
	from, until := c.at("window.from", w.From), c.at("window.until", w.Until)
	window.From, window.Until = timeOfDay(from), timeOfDay(until)
	switch {
	case from.Given() != until.Given():
		c.at("window", "").Fail("needs both from and until, or neither; write them as in {from: \"08:00\", until: \"21:00\"}")
	case !from.Given() && len(w.Days) == 0:
		c.at("window", "").Fail("names neither hours nor days; give from and until, or remove it")
	case window.From == 24*time.Hour:
		from.Refuse("is the end of a day; write 00:00")
	case window.From == window.Until:
		until.Refuse("is the same as from; for whole days, leave both out")
	}
	if len(w.Days) == 0 {
		window.Days = [7]bool{true, true, true, true, true, true, true}
		return window
	}
	for name := range strings.SplitSeq(strings.Join(w.Days, ","), ",") {
		name = strings.ToLower(strings.TrimSpace(name))
		day := slices.IndexFunc(weekdays, func(full string) bool { return len(name) >= 3 && strings.HasPrefix(full, name) })
		if day < 0 {
			c.at("window.days", "").Fail("has one that is not a day; list each of mon, tue, wed, thu, fri, sat and sun that is wanted")
			break
		}
		window.Days[day] = true
	}
	return window
}

var weekdays = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}

func timeOfDay(f field) time.Duration {
	text, _ := f.Text()
	text = strings.TrimSpace(text)
	if text == "24:00" {
		return 24 * time.Hour
	}
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Sub(t.Truncate(24 * time.Hour)).Truncate(time.Second)
		}
	}
	f.Refuse("is not a time of day; write it on the 24-hour clock, such as \"08:00\"")
	return 0
}

type zoneFinder = func(*delivery.Record, func() []byte) (*time.Location, error)

func (cc *Compiler) zoneFinder(f field) zoneFinder {
	text := strings.TrimSpace(f.text)
	source, opened := strings.CutPrefix(text, "{{")
	source, closed := strings.CutSuffix(source, "}}")
	switch regions := cc.options.Zones; {
	case text == "":
		return func(r *delivery.Record, _ func() []byte) (*time.Location, error) {
			return cmp.Or(regions[r.Region], time.UTC), nil
		}
	case !opened || !closed:
		zone, ok := setting.Zone(text)
		if !ok {
			f.Refuse("is not a time zone; write its IANA name, such as Europe/Berlin, or a placeholder, such as \"{{payload.tz}}\"")
		}
		return func(*delivery.Record, func() []byte) (*time.Location, error) { return zone, nil }
	}
	placeholder, err := contract.Expressions.Compile(source, sender.EventVariables...)
	if err != nil {
		f.Fail("%v", err)
	}
	return func(r *delivery.Record, payload func() []byte) (*time.Location, error) {
		reminder := sender.ReminderOf(r, payload())
		env, err := reminder.Variables(placeholder.Uses("payload"))
		if err != nil {
			return nil, err
		}
		value, err := placeholder.Eval(env)
		name, _ := value.(string)
		switch zone, ok := setting.Zone(strings.TrimSpace(name)); {
		case err != nil:
			return nil, err
		case value == nil:
			return nil, errors.New("window.timezone: the value is missing")
		case !ok:
			return nil, errors.New("window.timezone: the value is not an IANA name such as Europe/Berlin")
		default:
			return zone, nil
		}
	}
}
