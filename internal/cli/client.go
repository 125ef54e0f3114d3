package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/duebell/duebell/internal/api"
	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/fleet"
	"github.com/duebell/duebell/internal/query"
)

const (
	tokenVariable = "DUEBELL_TOKEN"
	// findTimeout bounds each step of finding a processor.
	findTimeout = 5 * time.Second
	// readTimeout outlasts the fleet's longest scan. startTimeout allows several,
	// since an older processor fixes an operation's whole cohort before it answers.
	readTimeout  = time.Minute
	startTimeout = 10 * time.Minute
	// maxAnswerBytes is far above the largest page.
	maxAnswerBytes = 256 << 20
)

// client speaks to one processor's API.
type client struct {
	base   string
	tokens config.Tokens
	http   *http.Client
}

// remote is a command's work through the API.
type remote struct {
	*app
	api *client
}

// withRemote adapts a command that needs the API.
func (a *app) withRemote(do func(ctx context.Context, r remote, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		cfg, err := a.apiConfig()
		if err != nil {
			return err
		}
		c, err := a.connect(cmd.Context(), cfg)
		if err != nil {
			return err
		}
		defer c.http.CloseIdleConnections()
		return cmp.Or(do(cmd.Context(), remote{a, c}, args), a.out.failed())
	}
}

// report fetches an answer and prints it, through text unless JSON is wanted. It fails
// if the answer lacks a shard. coverage is the one inside answer.
func (r remote) report(ctx context.Context, path string, answer any, coverage *query.Coverage, text func()) error {
	if err := r.api.get(ctx, path, answer); err != nil {
		return err
	}
	r.print(answer, text)
	return covered(*coverage)
}

// apiConfig returns nil for --server alone. It then takes nothing from a file that
// was merely found, so that its tokens go to no other deployment.
func (a *app) apiConfig() (*config.Config, error) {
	if a.server != "" && a.configPath == "" {
		return nil, nil
	}
	cfg, err := a.config()
	if errors.Is(err, errNoConfig) {
		err = fmt.Errorf("%w, or pass --server URL", err)
	}
	return cfg, err
}

func (a *app) connect(ctx context.Context, cfg *config.Config) (*client, error) {
	c := &client{http: fleet.NewClient(nil)}
	if cfg != nil {
		c.tokens, c.http = cfg.Tokens, fleet.NewClient(cfg.PeerTLS())
	}
	if token := strings.TrimSpace(cmp.Or(a.token, os.Getenv(tokenVariable))); token != "" {
		c.tokens = config.Tokens{Read: token, Operate: token}
	}
	if a.server == "" {
		return c, c.find(ctx, cfg)
	}
	c.base = strings.TrimRight(a.server, "/")
	if !strings.Contains(c.base, "://") {
		c.base = "http://" + c.base
	}
	if u, err := url.Parse(c.base); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(c.base, "?#") {
		return nil, usage("--server: write a processor's address, such as http://127.0.0.1:8080, and give a token with --token")
	}
	return c, nil
}

// segment escapes an id for a path. Dots are escaped too, or "." and ".." would
// be cleaned away.
func segment(id string) string { return strings.ReplaceAll(url.PathEscape(id), ".", "%2E") }

func (c *client) get(ctx context.Context, path string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return c.do(ctx, http.MethodGet, path, cmp.Or(c.tokens.Read, c.tokens.Operate), nil, answer)
}

func (c *client) post(ctx context.Context, path string, body, answer any) error {
	return c.act(ctx, http.MethodPost, path, body, answer)
}

func (c *client) act(ctx context.Context, method, path string, body, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return c.do(ctx, method, path, cmp.Or(c.tokens.Operate, c.tokens.Read), body, answer)
}

// errNoAnswer marks a request that may or may not have been acted on.
var errNoAnswer = errors.New("no answer")

func (c *client) do(ctx context.Context, method, path, token string, body, answer any) error {
	resp, err := fleet.Send(ctx, c.http, method, c.base+path, token, body)
	if err != nil {
		return c.unreachable(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes))
	if err != nil {
		return c.unreachable(err)
	}
	var p api.Problem
	switch success := resp.StatusCode/100 == 2; {
	case success && (answer == nil || json.Unmarshal(text, answer) == nil):
		return nil
	case !success && json.Unmarshal(text, &p) == nil && p.Detail != "":
		return refusal(p, resp.StatusCode)
	}
	return fmt.Errorf("%s answered %s, but not as Duebell's API does; check that this is a processor's listen address", c.base, resp.Status)
}

func (c *client) unreachable(err error) error {
	fix := "check that a processor listens there"
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		fix = "pass --config with tls.ca set to the authority that signed its certificate"
	}
	return fmt.Errorf("%w from %s: %w; %s", errNoAnswer, c.base, err, fix)
}

// apiError is a refusal by the API.
type apiError struct{ problem api.Problem }

func (e apiError) Error() string { return e.problem.Detail }

func refusal(p api.Problem, status int) error {
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		p.Detail += "; give it with --token or " + tokenVariable
	}
	codes := map[string]int{"invalid": exitUsage, "incomplete": exitIncomplete, "not_found": exitNotFound}
	return exitError{cmp.Or(codes[p.Error], exitFailed), apiError{p}}
}
