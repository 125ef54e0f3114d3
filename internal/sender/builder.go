package sender

import (
	"fmt"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/rule"
)

// builder compiles the parts of an endpoint, and keeps the first setting that it
// refuses. It goes on after that, and what it then returns must not be used.
type builder struct {
	settings Settings
	err      error
	warnings []*SettingError
}

func (b *builder) refuse(key, format string, args ...any) {
	if b.err == nil {
		b.err = &SettingError{Key: key, Err: fmt.Errorf(format, args...)}
	}
}

func (b *builder) warn(key, format string, args ...any) {
	b.warnings = append(b.warnings, &SettingError{Key: key, Err: fmt.Errorf(format, args...)})
}

// expression returns nil for a setting that is not set.
func (b *builder) expression(strict bool, key, source string, vars []string) *rule.Expr {
	if source == "" {
		return nil
	}
	stranger := b.settings.Stranger
	if stranger != nil {
		if known, ok := stranger.compiled.Load(key); ok {
			return known.(*rule.Expr)
		}
	}
	dialect := contract.Expressions
	dialect.Strict = strict
	compiled, err := dialect.Compile(source, vars...)
	switch {
	case err != nil:
		b.refuse(key, "%w", err)
	case compiled.Slip() != "":
		b.warn(key, "%s", compiled.Slip())
	}
	if stranger != nil && err == nil {
		stranger.compiled.Store(key, compiled)
	}
	return compiled
}

// content compiles an expression whose result is sent, and tells the route what it reads.
func (b *builder) content(r *route, key, source string, vars []string) *rule.Expr {
	compiled := b.expression(b.settings.Strict, key, source, vars)
	r.noteReads(compiled)
	return compiled
}

// replyRule does so for one over a route's replies.
func (b *builder) replyRule(r *route, key, source string) replyRule {
	compiled := b.expression(false, key, source, replyVars)
	if compiled != nil {
		r.noteReads(compiled)
		r.hasRules = true
		r.readsBody = r.readsBody || compiled.Uses("body") || compiled.Uses("text")
		r.readsHeaders = r.readsHeaders || compiled.Uses("headers")
	}
	return replyRule{key, compiled}
}
