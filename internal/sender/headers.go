package sender

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const crlf = "\r\n"

// managedHeaders decide how a message is framed or read, or change with each
// request. A configured one would contradict Duebell's own.
var managedHeaders = []string{
	"accept-encoding", "connection", "content-length", "expect", "keep-alive", "te", "trailer",
	"transfer-encoding", "upgrade", "traceparent", "duebell-attempt",
}

// fixedHeaders renders the end of the request line and every header that is
// the same in all of a route's requests.
func (b *builder) fixedHeaders(spec routeSpec, u *urlTemplate, body *bodyTemplate) string {
	type header struct{ name, value string }
	headers := []header{{"Host", u.host}, {"User-Agent", "duebell"}, {"Accept-Encoding", "identity"}}
	if body != nil {
		headers = append(headers, header{"Content-Type", body.contentType()})
	}
	if u.user != nil {
		password, _ := u.user.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(u.user.Username() + ":" + password))
		headers = append(headers, header{"Authorization", "Basic " + credentials})
	}

	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(spec.headers)) {
		key, lower := spec.prefix+"headers."+name, strings.ToLower(name)
		value := strings.TrimSpace(spec.headers[name])
		switch {
		case !validHeaderName(name):
			b.refuse(key, "is not a valid header name; use letters, digits and hyphens")
		case strings.ContainsFunc(value, isControl):
			b.refuse(key, "the value has a line break or a control character; remove it")
		case strings.Contains(value, "{{") && strings.Contains(value, "}}"):
			b.refuse(key, "{{…}} is allowed in a URL's path and query only; a header's value is fixed")
		case slices.Contains(managedHeaders, lower) || spec.identity != nil && spec.identity.sets(lower):
			b.refuse(key, "Duebell manages this header; remove it")
		case lower == "authorization" && u.user != nil:
			b.refuse(key, "the url has a user name, which also sets this header; keep one of them")
		case seen[lower]:
			b.refuse(key, "is given twice, in different case; keep one")
		}
		seen[lower] = true
		if i := slices.IndexFunc(headers, func(h header) bool { return strings.EqualFold(h.name, name) }); i >= 0 {
			headers[i].value = value
		} else {
			headers = append(headers, header{name, value})
		}
	}

	out := []byte(" HTTP/1.1" + crlf)
	for _, h := range headers {
		out = appendHeader(out, h.name, h.value)
	}
	return string(out)
}

func appendHeader(out []byte, name, value string) []byte {
	out = append(append(out, name...), ": "...)
	return append(append(out, value...), crlf...)
}

var headerName = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")

func validHeaderName(name string) bool { return headerName.MatchString(name) }

func isControl(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }

var traceparentShape = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// validTraceparent reports whether text is version-trace-parent-flags as in W3C
// Trace Context. It comes from a producer, so nothing else may reach a header.
func validTraceparent(text string) bool {
	if !traceparentShape.MatchString(text) {
		return false
	}
	version, trace, parent := text[:2], text[3:35], text[36:52]
	return version != "ff" && strings.Trim(trace, "0") != "" && strings.Trim(parent, "0") != ""
}
