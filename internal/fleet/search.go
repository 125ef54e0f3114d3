package fleet

import (
	"context"
	"fmt"
	"strings"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/query"
)

// Matches is what a text stands for: an id, a key or a provider's id.
type Matches struct {
	query.Found
	// Text is what was found: as it was typed, or else without the space around it.
	Text              string
	ByKey, ByProvider query.Page
}

// Any reports whether anything was found.
func (m Matches) Any() bool {
	return len(m.Reminders) > 0 || m.CancelledAhead || m.ByKey.Count+m.ByProvider.Count > 0
}

// Search looks a text up in every way.
func (f *Fleet) Search(ctx context.Context, text string) (m Matches, err error) {
	trimmed := unpadded(text)
	if len(text) <= contract.MaxKeyBytes && trimmed != text {
		if m, err = f.lookUp(ctx, text); err != nil || m.Any() || trimmed == "" {
			return m, err
		}
	}
	return f.lookUp(ctx, trimmed)
}

func (f *Fleet) lookUp(ctx context.Context, text string) (m Matches, err error) {
	m.Text = text
	if m.Found, err = f.Show(ctx, text, false); err != nil {
		return m, err
	}
	m.ByKey, m.ByProvider = f.page(ctx, query.Select{Filter: query.Filter{Key: text}}, query.DefaultLimit), f.page(ctx, query.Select{Filter: query.Filter{ProviderMessageID: text}}, query.DefaultLimit)
	m.Coverage = m.With(m.ByKey.Coverage).With(m.ByProvider.Coverage)
	return m, nil
}

// unpadded drops what a copy from a ticket or a sheet brings along.
func unpadded(text string) string { return strings.Trim(text, " \t\r\n\u00a0\u200b\ufeff") }

// NoSuchID is the error for an id that no shard has. It says what else the text is, if anything.
func (f *Fleet) NoSuchID(ctx context.Context, id string, c query.Coverage) error {
	hint := ""
	if c.Complete() {
		switch m, _ := f.Search(ctx, id); { // without an answer there is no hint
		case len(m.Reminders) > 0 && m.Text != id:
			hint = fmt.Sprintf(", but one has %q, without the space around it", m.Text)
		case m.ByKey.Count > 0 && len(m.Reminders) == 0:
			hint = fmt.Sprintf(", but it is the key of %d; duebell list --key finds them", m.ByKey.Count)
		case m.ByProvider.Count > 0:
			hint = ", but it is a provider's id; duebell list --provider-id finds its reminder"
		default:
			hint = f.unreadHint(ctx, c)
		}
	}
	return NotFound(c, "no reminder has the id %q%s", id, hint)
}

// unreadHint ends the sentence that an id was not found. If a shard was missing, that is not said.
func (f *Fleet) unreadHint(ctx context.Context, c query.Coverage) string {
	if !c.Complete() {
		return ""
	}
	return f.ask(ctx, query.Question{}).unread(", but %s")
}

// unread is query.UnreadIn all shards, within a format. Without a backlog it is empty.
func (all answers) unread(format string) string {
	var shards []query.Shard
	for _, reply := range all.shards {
		shards = append(shards, reply.Shard)
	}
	if unread := query.UnreadIn(shards); unread != "" {
		return fmt.Sprintf(format, unread)
	}
	return ""
}

// unpad takes the space off a key or a provider's id, unless some reminder has it with the space.
func (f *Fleet) unpad(ctx context.Context, text *string, only query.Filter) {
	if trimmed := unpadded(*text); trimmed != *text && trimmed != "" {
		if page := f.page(ctx, query.Select{Filter: only}, 1); page.Complete() && page.Count == 0 {
			*text = trimmed
		}
	}
}
