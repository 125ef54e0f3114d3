package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/fleet"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/wire"
)

// find picks the first of the group's members to answer, else the file's own address.
func (c *client) find(ctx context.Context, cfg *config.Config) error {
	members, canProve, err := membersOf(ctx, cfg)
	if err == nil && len(members) == 0 {
		err = fmt.Errorf("group %s has no members", cfg.Group)
	}
	probe := c.alive
	if canProve && c.tokens != (config.Tokens{}) {
		probe = c.proven
	}
	base, fromMembers := firstToPass(ctx, members, probe)
	var fromFile error
	if base == "" {
		base, fromFile = firstToPass(ctx, []string{cfg.URL(cfg.Listen)}, c.alive)
	}
	if base != "" {
		c.base = base
		return nil
	}
	if errors.Is(fromMembers, fleet.ErrUnproven) {
		return fmt.Errorf("no processor knows this token; give the right one with --token or %s\n%w", tokenVariable, fromMembers)
	}
	return fmt.Errorf("no processor answers; start one, or pass --server URL\n%w", errors.Join(err, fromMembers, fromFile))
}

// membersOf also says whether the fleet has a processor that can prove itself. Then
// one that does not is either needless or an impostor.
func membersOf(ctx context.Context, cfg *config.Config) (urls []string, canProve bool, _ error) {
	broker, err := cfg.Cluster.Client()
	if err != nil {
		return nil, false, err
	}
	defer broker.Close()
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	members, err := stream.Members(ctx, broker, cfg.Group)
	level := wire.FirstLevel
	for _, m := range members {
		urls, level = append(urls, m.URL), max(level, m.Level)
	}
	// The offsets show the level during a rebalance too, and when no processor runs.
	if level < wire.Level2 && len(members) > 0 {
		var progress stream.Progress
		progress, err = stream.Committed(ctx, broker, cfg.Group, cfg.Topics.Input)
		if err != nil {
			return nil, false, err
		}
		level = progress.Level
	}
	return urls, level >= wire.Level2, err
}

func (c *client) alive(ctx context.Context, base string) error {
	candidate := client{base: base, http: c.http}
	return candidate.do(ctx, http.MethodGet, "/healthz", "", nil, nil)
}

// proven uses the stronger token, since one who may only read must not be sent it.
func (c *client) proven(ctx context.Context, base string) error {
	err := fleet.Prove(ctx, c.http, base, cmp.Or(c.tokens.Operate, c.tokens.Read))
	if errors.Is(err, fleet.ErrUnproven) {
		return fmt.Errorf("%s: %w", base, err)
	}
	if err != nil {
		return (&client{base: base}).unreachable(err)
	}
	return nil
}

func firstToPass(ctx context.Context, bases []string, probe func(context.Context, string) error) (_ string, failures error) {
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	type result struct {
		base string
		err  error
	}
	results := make(chan result, len(bases))
	for _, base := range bases {
		go func() { results <- result{base, probe(ctx, base)} }()
	}
	for range bases {
		r := <-results
		if r.err == nil {
			return r.base, nil
		}
		failures = errors.Join(failures, r.err)
	}
	return "", failures
}
