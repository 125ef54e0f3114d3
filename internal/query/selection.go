package query

import (
	"net/url"
	"strconv"
)

const (
	maxSelectionBytes = 2048
	// listedIDs is how many of a chosen set a selection names.
	listedIDs = 3
)

// Selection returns the request's id or filter as the audit log keeps it.
func (r Request) Selection() string {
	if r.ID != "" && r.Filter.Empty() {
		return r.ID
	}
	v := r.Target().Values()
	if ids := v["ids"]; len(ids) > listedIDs {
		v["ids"] = ids[:listedIDs]
		v.Set("more_ids", strconv.Itoa(len(ids)-listedIDs))
	}
	text := v.Encode()
	return text[:min(len(text), maxSelectionBytes)]
}

// ParseSelection reads what Selection wrote. moreIDs counts those of a chosen set that it has left out.
func ParseSelection(text string) (id string, f Filter, moreIDs int) {
	v, err := url.ParseQuery(text)
	if err != nil || v.Encode() != text {
		return text, Filter{}, 0
	}
	moreIDs, _ = strconv.Atoi(v.Get("more_ids")) // there is none, or it is a number
	if f, err = ParseFilter(v, "more_ids"); err != nil || f.Empty() {
		return text, Filter{}, 0
	}
	return "", f, moreIDs
}
