package sender

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/rule"
)

// urlTemplate is a URL with {{…}} in its path and query. No error in this file
// quotes the URL, any part of which may be a credential.
type urlTemplate struct {
	secure         bool
	host           string
	hostname, port string
	user           *url.Userinfo
	// The target is start, then each placeholder with the text after it.
	start        string
	placeholders []placeholder
}

type placeholder struct {
	value *rule.Expr
	// label names it in errors.
	label   string
	inQuery bool
	after   string
}

func parseURL(spec routeSpec) (_ *urlTemplate, err error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(spec.URL), "://")
	scheme = strings.ToLower(scheme)
	if scheme != "http" && scheme != "https" {
		return nil, errors.New("must start with http:// or https://")
	}
	end := strings.IndexAny(rest, "/?#")
	if end < 0 {
		end = len(rest)
	}
	t := &urlTemplate{secure: scheme == "https"}
	if err := t.parseAuthority(rest[:end]); err != nil {
		return nil, err
	}
	target := rest[end:]
	if !strings.HasPrefix(target, "/") {
		target = "/" + target
	}
	if spec.stranger == nil {
		return t, t.parseTarget(target, spec.vars)
	}
	if err := spec.stranger.Guard.checkHost(t.hostname); err != nil {
		return nil, err
	}
	t.start, err = escapeLiteral(target)
	return t, err
}

func (t *urlTemplate) parseAuthority(authority string) error {
	if strings.Contains(authority, "{{") {
		return errors.New("{{…}} is allowed in the path and the query only, so that no event can choose a host")
	}
	u, err := url.Parse("http://" + authority)
	if err != nil || u.Hostname() == "" {
		return errors.New("has no valid host; write it as https://host:port/path, and percent-encode any password")
	}
	if strings.ContainsFunc(u.Host, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the host is not plain ASCII; use its xn-- form")
	}
	t.host, t.hostname, t.port, t.user = strings.TrimSuffix(u.Host, ":"), u.Hostname(), u.Port(), u.User
	switch {
	case t.port == "" && t.secure:
		t.port = "443"
	case t.port == "":
		t.port = "80"
	}
	if port, err := strconv.ParseUint(t.port, 10, 16); err != nil || port == 0 {
		return errors.New("the port must be from 1 to 65535")
	}
	return nil
}

func (t *urlTemplate) parseTarget(target string, vars []string) error {
	literal, rest, more := strings.Cut(target, "{{")
	start, err := escapeLiteral(literal)
	if err != nil {
		return err
	}
	t.start = start
	for inQuery := false; more; {
		inQuery = inQuery || strings.Contains(literal, "?")
		source, after, closed := strings.Cut(rest, "}}")
		if !closed {
			return errors.New("a {{ has no closing }}")
		}
		p := placeholder{label: "{{" + strings.TrimSpace(source) + "}}", inQuery: inQuery}
		if strings.ContainsAny(source, "\"'`") {
			p.label = fmt.Sprintf("placeholder %d", len(t.placeholders)+1)
		}
		p.value, err = contract.Expressions.Compile(source, vars...)
		if err != nil {
			return fmt.Errorf("%s: %w", p.label, err)
		}
		literal, rest, more = strings.Cut(after, "{{")
		p.after, err = escapeLiteral(literal)
		if err != nil {
			return err
		}
		t.placeholders = append(t.placeholders, p)
	}
	return nil
}

// escapeLiteral keeps the escapes that the author wrote, and adds those
// without which the request line would be malformed.
func escapeLiteral(literal string) (string, error) {
	if strings.Contains(literal, "#") {
		return "", errors.New("a # and what follows it is never sent; remove it or write %23")
	}
	if _, err := url.PathUnescape(literal); err != nil {
		return "", errors.New("a % is not followed by two hex digits; write %25")
	}
	return string(appendEscaped(nil, literal, func(c byte) bool {
		return isVisible(c) && !strings.ContainsRune("\"<>\\^`{|}", rune(c))
	})), nil
}

// onlyFilters reports whether it has placeholders, and all are in the query.
func (t *urlTemplate) onlyFilters() bool { return len(t.placeholders) > 0 && t.placeholders[0].inQuery }

func scheme(secure bool) string {
	if secure {
		return "https"
	}
	return "http"
}

func (t *urlTemplate) appendTarget(out []byte, env map[string]any) ([]byte, error) {
	limit := len(out) + maxTargetBytes
	out = append(out, t.start...)
	for _, p := range t.placeholders {
		text, err := p.text(env)
		if err != nil {
			return nil, fmt.Errorf("url: %s: %w", p.label, err)
		}
		out = append(appendEscaped(out, text, isUnreserved), p.after...)
		if len(out) > limit {
			return nil, fmt.Errorf("url: %s makes it longer than %d bytes", p.label, maxTargetBytes)
		}
	}
	return out, nil
}

func (p placeholder) text(env map[string]any) (string, error) {
	value, err := p.value.Eval(env)
	if err != nil {
		return "", err
	}
	if value == nil {
		return "", errors.New("the value is missing")
	}
	text, ok := rule.Text(value)
	switch {
	case !ok:
		return "", errors.New("the value is not text, a number or a boolean")
	case p.inQuery:
		return text, nil
	case text == "":
		return "", errors.New("the value is empty, which would name another path")
	}
	// Escaping cannot protect a dot segment: servers decode %2E, and some
	// decode %2F and %5C, before they resolve the path.
	for segment := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '/' || r == '\\' }) {
		if segment == "." || segment == ".." {
			return "", errors.New("the value has a dot segment, which would name another path")
		}
	}
	return text, nil
}

// appendEscaped percent-encodes every byte that keep refuses. It is injective
// if keep refuses '%'.
func appendEscaped(out []byte, text string, keep func(byte) bool) []byte {
	const hex = "0123456789ABCDEF"
	for i := range len(text) {
		if c := text[i]; keep(c) {
			out = append(out, c)
		} else {
			out = append(out, '%', hex[c>>4], hex[c&0xf])
		}
	}
	return out
}

func isVisible(c byte) bool { return c > ' ' && c <= '~' }

func isUnreserved(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' ||
		c == '-' || c == '.' || c == '_' || c == '~'
}
