package dispatch

import (
	"time"

	"github.com/duebell/duebell/internal/credential"
	"github.com/duebell/duebell/internal/sender"
	"github.com/duebell/duebell/internal/wire"
)

// tokensByKind has nil for a kind of request that needs no token.
func tokensByKind(e *sender.Endpoint) [3]*credential.Source {
	call, precheck, lookup := e.Tokens()
	return [...]*credential.Source{Call: call, Precheck: precheck, Lookup: lookup}
}

// ready reports whether a receiver has the credentials for a call and its precheck, or else for a
// lookup. Asking is what has them fetched, so no lease is taken that would wait for one.
func (r *receiver) ready(call bool, again *revisit, now time.Time) bool {
	forCall, forPrecheck, forLookup := r.endpoint.Tokens()
	needed := [2]*credential.Source{forLookup}
	if call {
		needed = [2]*credential.Source{forCall, forPrecheck}
	}
	all := r.waitsForLevel == ""
	for _, source := range needed {
		if source != nil {
			ready, at := source.Ready(now)
			all = all && ready
			again.by(at)
		}
	}
	return all
}

// unready says what keeps a lane's work from starting on this processor's side, and the fix. It is empty if nothing does.
func (l *lane) unready(now time.Time) string {
	r := l.receiver
	switch {
	case len(l.calls)+len(l.lookups) == 0:
		return ""
	case r.managed.fault != nil:
		return r.managed.fault.Error()
	case r.endpoint == nil:
		return ""
	case r.waitsForLevel != "":
		return r.waitsForLevel + " needs format level 2; finish the upgrade, and start no processor with --max-format-level"
	}
	for i, source := range tokensByKind(r.endpoint) {
		if source == nil || Kind(i) == Lookup && len(l.lookups) == 0 || Kind(i) != Lookup && len(l.calls) == 0 {
			continue
		}
		if err := source.Failure(now); err != nil {
			return "no token can be had (" + err.Error() + "); check " + [...]string{"auth", "precheck.auth", "lookup.auth"}[i] + " and the service that issues it"
		}
	}
	return ""
}

// needsLevel names a receiver's setting whose effects the ledger cannot store yet, if any.
func (s *Scheduler) needsLevel(r *receiver) string {
	switch {
	case s.limits.Level >= wire.Level2:
	case s.limits.DryRun:
		return "dry_run"
	case r.policy.Window != nil:
		return "its window"
	}
	return ""
}
