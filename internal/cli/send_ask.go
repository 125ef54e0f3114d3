package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/query"
)

// inquirer asks the processors what a send cannot tell from the settings. It looks for one of
// them only when it first must. A dry run asks nobody.
type inquirer struct {
	ctx    context.Context
	cfg    *config.Config
	dryRun bool
	notes  *screen

	connect func() error
	api     *client
	// managed has the spelling of each folded name that has been learnt, or "". unchecked is set once that has failed.
	managed   map[string]string
	unchecked bool
}

func (f *sendRun) inquirer(ctx context.Context, cfg *config.Config, notes *screen) *inquirer {
	q := &inquirer{ctx: ctx, cfg: cfg, dryRun: f.dryRun, notes: notes, managed: map[string]string{}}
	q.connect = sync.OnceValue(func() (err error) {
		q.api, err = f.connect(ctx, cfg)
		return err
	})
	return q
}

func (q *inquirer) close() {
	if q.api != nil {
		q.api.http.CloseIdleConnections()
	}
}

// get keeps only the first line of an error.
func (q *inquirer) get(path string, answer any) error {
	err := q.connect()
	if err == nil {
		err = q.api.get(q.ctx, path, answer)
	}
	if err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		return exitError{exitCode(err), errors.New(first)}
	}
	return nil
}

// keyOf is the contract.KeyFinder for a reschedule that has no key.
func (q *inquirer) keyOf(id string) (string, error) {
	if q.dryRun {
		q.notes.line("note: %q has no key; a real send takes the one that the ledger has", id)
		return id, nil
	}
	var found query.Found
	if err := q.get("/v1/reminders/"+segment(id), &found); err != nil && exitCode(err) != exitNotFound {
		return "", fmt.Errorf("it cannot be looked up (%w)", err)
	}
	key, err := found.Key()
	if key == "" && err == nil && !q.cfg.Strict {
		q.notes.line("note: %q: %s", id, query.UnknownToReschedule)
	}
	return key, err
}

// parser returns one that knows the managed destinations, if there are any.
func (q *inquirer) parser() *contract.Parser {
	if q.cfg.Destinations.Table == nil {
		return q.cfg.Parser
	}
	return q.cfg.Parser.WithManaged(q.spelling)
}

// spelling learns a page of names at a time. A name that cannot be checked passes, since a processor checks it again.
func (q *inquirer) spelling(name string) string {
	folded := contract.FoldName(name)
	if _, known := q.managed[folded]; !known && !q.unchecked && len(name) <= contract.MaxKeyBytes {
		var page query.Destinations
		err := errors.New("a dry run asks no processor")
		if !q.dryRun {
			err = q.get("/v1/destinations?"+url.Values{"cursor": {name}, "limit": {strconv.Itoa(query.MaxLimit)}}.Encode(), &page)
		}
		if q.unchecked = err != nil; q.unchecked {
			q.notes.line("note: the names of managed destinations are not checked: %v", err)
		}
		q.managed[folded] = ""
		for _, d := range page.Destinations {
			q.managed[contract.FoldName(d.Name)] = d.Name
		}
	}
	if q.unchecked {
		return name
	}
	return q.managed[folded]
}
