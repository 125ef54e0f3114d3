package cli

import (
	"cmp"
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
				meter.show(op.Request.Kind + " " + op.ID + ": " + joined("; ", op.Describe(), op.Cause))
			}
		case ctx.Err() != nil:
		case missed < maxMissedPolls && exitCode(err) != exitNotFound:
			missed++
		default:
			return fmt.Errorf("lost sight of %s %s at %s: %s\nit has stopped if its processor has; %s shows whether it runs, and %s what it did",
				op.Request.Kind, op.ID, op.Describe(), err.Error(), r.commandLine("operations"), r.commandLine("actions"))
		}
	}
	meter.clear()
	return r.conclude(op)
}

var standingWords = map[string]string{query.Done: "Done", query.PartlyDone: "Partly done", query.NothingDone: "Nothing was done"}

func (r remote) conclude(op query.Operation) error {
	op.Conclude() // an older processor has not
	r.print(op, func() {
		r.out.line("%s: %s.", cmp.Or(standingWords[op.Standing()], "Ended early"), op.Summary)
		r.out.skipped("For", op.Caveats)
		r.out.skipped("Skipped", op.Skipped)
		r.out.copies(op.Copies)
		r.out.warning(op.Warning)
	})
	kind := op.Request.Kind
	switch {
	case op.State == query.Stopped:
		return exitError{exitUnhealthy, fmt.Errorf("the %s stopped: %s", kind, op.Cause)}
	case op.State == query.Failed:
		return fmt.Errorf("the %s failed: %s", kind, op.Cause)
	case op.Request.ID != "" && op.Result == query.Nothing:
		return errors.New("nothing was changed; duebell show says what state the reminder is in")
	// Scripts that give a plain filter or an id count on 0 for an operation that has run to its end.
	case op.Request.Preview == "" && len(op.Request.Filter.IDs) == 0:
	case op.Failed > 0:
		return exitError{exitUnhealthy, fmt.Errorf("%s failed again; duebell causes or duebell show says why", count(op.Failed, "reminder"))}
	case len(op.Skipped) > 0:
		return exitError{exitUnhealthy, fmt.Errorf("the %s did not do all that was asked", kind)}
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
