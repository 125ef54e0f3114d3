package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
)

const (
	firstPoll, slowestPoll = 20 * time.Millisecond, 250 * time.Millisecond
	// logProgressEvery paces progress lines where they cannot be redrawn.
	logProgressEvery = 2 * time.Second
	// maxMissedPolls rides out a dropped connection.
	maxMissedPolls = 8
)

// follow shows an operation's progress until it ends, and then its result. If ctx
// ends first, it stops an operation that it owns and leaves any other running.
func (r remote) follow(ctx context.Context, op query.Operation, owns bool) error {
	path, meter := "/v1/operations/"+segment(op.ID), &liveLine{screen: r.notes}
	defer meter.clear()
	for pause, missed := firstPoll, 0; op.State == query.Running; pause = min(2*pause, slowestPoll) {
		if !stream.Sleep(ctx, pause) {
			if !owns {
				return fmt.Errorf("%s %s goes on; to stop it, run: %s", op.Request.Kind, op.ID, r.commandLine("operations", "stop", op.ID))
			}
			ctx = context.WithoutCancel(ctx)
			if err := r.api.post(ctx, path+"/stop", query.Signature{Actor: r.who(), Note: "the command was interrupted"}, nil); err != nil {
				return fmt.Errorf("could not stop it: %w\ntry again with: %s", err, r.commandLine("operations", "stop", op.ID))
			}
		}
		var latest query.Operation
		switch err := r.api.get(ctx, path, &latest); {
		case err == nil:
			op, missed = latest, 0
			if op.State == query.Running && (op.Total > 1 || op.Cause != "") {
				meter.show(op.Request.Kind + " " + op.ID + ": " + joined("; ", progressOf(op), op.Cause))
			}
		case ctx.Err() != nil:
		case missed < maxMissedPolls && exitCode(err) != exitNotFound:
			missed++
		default:
			return fmt.Errorf("lost sight of %s %s at %s: %s\nit has stopped if its processor has; %s shows whether it runs, and %s what it did",
				op.Request.Kind, op.ID, progressOf(op), err.Error(), r.commandLine("operations"), r.commandLine("actions"))
		}
	}
	meter.clear()
	return r.conclude(op)
}

var pastTense = map[string]string{
	query.KindReplay: "replayed", query.KindResolve: "resolved", query.KindCancel: "cancelled", query.KindPause: "paused", query.KindResume: "resumed",
}

func progressOf(op query.Operation) string {
	if op.Request.Input() == nil {
		return op.Request.String()
	}
	text := fmt.Sprintf("%d of %d %s", op.Applied, op.Total, pastTense[op.Request.Kind])
	if op.Request.Kind == query.KindReplay {
		text += fmt.Sprintf(" (%d delivered, %d throttled, %d failed, %d waiting)", op.Delivered, op.Throttled, op.Failed, op.Waiting)
	}
	return text
}

func (r remote) conclude(op query.Operation) error {
	switch {
	case r.json:
		r.out.json(op)
	case op.Request.Input() == nil && op.State == query.Done:
		r.out.line("Done: %s is %s.", op.Request.Scope, pastTense[op.Request.Kind])
	case op.State == query.Done:
		r.out.line("Done: %s.", progressOf(op))
	default:
		r.out.line("Ended early: %s.", progressOf(op))
	}
	if !r.json {
		r.out.skipped("Skipped", op.Skipped)
	}
	switch {
	case op.State == query.Stopped:
		return exitError{exitUnhealthy, fmt.Errorf("the %s stopped: %s", op.Request.Kind, op.Cause)}
	case op.State == query.Failed:
		return fmt.Errorf("the %s failed: %s", op.Request.Kind, op.Cause)
	case op.Request.ID != "" && op.Applied == 0:
		return errors.New("nothing was changed; duebell show says what state the reminder is in")
	}
	return nil
}

// liveLine is progress: one line that is redrawn on a terminal, and an occasional
// new line elsewhere.
type liveLine struct {
	*screen
	last string
	at   time.Time
}

func (l *liveLine) show(text string) {
	switch {
	case text == l.last:
		return
	case canDraw(l.w):
		// Wrapping is off meanwhile, since only the last row of a wrapped line is redrawn.
		l.write("\r\x1b[K\x1b[?7l" + printable(text) + "\x1b[?7h")
	case time.Since(l.at) < logProgressEvery:
		return
	default:
		l.line("%s", text)
	}
	l.last, l.at = text, time.Now()
}

func (l *liveLine) clear() {
	if l.last != "" && canDraw(l.w) {
		l.write("\r\x1b[K")
	}
	l.last = ""
}
