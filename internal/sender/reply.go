package sender

import (
	"bytes"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/rule"
)

// reply is a receiver's final answer.
type reply struct {
	status int
	header http.Header
	// body is all that arrived if the route reads it, and otherwise its start.
	body []byte
	// whole is false for a body that was cut off, too long, too slow or compressed.
	whole bool
	// endedByClose means that a cut would have looked like the body's end.
	endedByClose bool
	reusable     bool
}

var headRequest = &http.Request{Method: http.MethodHead}

// readReply fails only if no status and headers arrived. Its error may quote
// the reply.
func (c *conn) readReply(to *route, b *buffers) (reply, error) {
	var request *http.Request
	if to.method == http.MethodHead {
		request = headRequest
	}
	c.allowance = maxHeaderBytes
	for {
		response, err := http.ReadResponse(c.reader, request) //nolint:bodyclose // Close would drain a body that may never end.
		if err != nil {
			return reply{}, err
		}
		if response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols {
			return c.finishReply(response, to, b), nil
		}
	}
}

func (c *conn) finishReply(response *http.Response, to *route, b *buffers) reply {
	c.allowance = math.MaxInt64
	keep := contract.MaxResponseBytes + utf8.UTFMax
	if to.readsBody {
		keep = maxBodyBytes
	}
	var complete bool
	b.body, complete = readBody(b.body[:0], response.Body, keep)

	idle := idleTime(response.Header.Get("Keep-Alive"))
	c.expires = time.Now().Add(idle)
	encoding := response.Header.Get("Content-Encoding")
	return reply{
		status:       response.StatusCode,
		header:       response.Header,
		body:         b.body,
		whole:        complete && (len(b.body) == 0 || encoding == "" || strings.EqualFold(encoding, "identity")),
		endedByClose: response.ContentLength < 0 && len(response.TransferEncoding) == 0,
		reusable:     complete && !response.Close && response.StatusCode >= http.StatusOK && idle > 0,
	}
}

// readBody keeps the first keep bytes, and reports whether it saw the body's
// end within maxBodyBytes.
func readBody(out []byte, body io.Reader, keep int) ([]byte, bool) {
	const minRead = 4 << 10
	for total := 0; ; {
		out = slices.Grow(out, minRead)
		n, err := body.Read(out[len(out):cap(out)])
		out = out[:min(len(out)+n, keep)]
		total += n
		if total > maxBodyBytes {
			return out, false
		}
		if err != nil {
			return out, errors.Is(err, io.EOF)
		}
	}
}

// idleTime is how long a connection may wait for its next request, given the
// reply's Keep-Alive header.
func idleTime(keepAlive string) time.Duration {
	for parameter := range strings.SplitSeq(keepAlive, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(parameter), "=")
		if !strings.EqualFold(name, "timeout") {
			continue
		}
		if seconds, err := strconv.ParseUint(value, 10, 16); err == nil {
			announced := time.Duration(seconds) * time.Second
			return min(max(announced-keepAliveMargin, announced/2), maxIdleTime)
		}
	}
	return maxIdleTime
}

func (r *reply) succeeded() bool { return r.status/100 == 2 }

func (r *reply) retryAfter() time.Duration {
	return delay.RetryAfter(r.header.Get("Retry-After"), time.Now())
}

// env holds the variables that the route's rules read.
func (r *reply) env(from *route) map[string]any {
	if !from.hasRules && !from.readsBody {
		return nil
	}
	env := map[string]any{"status": r.status}
	if from.readsHeaders {
		headers := make(map[string]any, len(r.header))
		for name, values := range r.header {
			headers[strings.ToLower(name)] = strings.Join(values, ", ")
		}
		env["headers"] = headers
	}
	if from.readsBody {
		env["body"] = r.bodyValue()
	}
	return env
}

// bodyValue is parsed JSON, else text. The start of a body is never offered in
// its place: `not (body contains "error")` would hold on it.
func (r *reply) bodyValue() any {
	if !r.whole {
		return rule.Unavailable{}
	}
	if value, err := rule.ParseJSON(r.body); err == nil {
		return value
	}
	if r.endedByClose && strings.Contains(strings.ToLower(r.header.Get("Content-Type")), "json") {
		return rule.Unavailable{}
	}
	return string(r.body)
}

// excerpt is the body's start as valid UTF-8.
func (r *reply) excerpt() string {
	start := r.body[:min(len(r.body), contract.MaxResponseBytes+utf8.UTFMax)]
	return clip(string(bytes.ToValidUTF8(start, []byte("\uFFFD"))), contract.MaxResponseBytes)
}

// oneLine makes text fit to be a Detail.
func oneLine(text string) string {
	return clip(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text), maxDetailBytes)
}

// clip shortens valid UTF-8 to at most limit bytes, between characters.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}
