package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/managed"
	"github.com/duebell/duebell/internal/query"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/units"
	"github.com/duebell/duebell/internal/wire"
)

// Changes are what an operator, or a program of theirs, does to managed destinations.
type Changes struct {
	Destinations
	by query.Signature
}

// By checks who is about to make changes. Without a name it is "api".
func (d Destinations) By(by query.Signature) (Changes, error) {
	by.Actor = cmp.Or(by.Actor, "api")
	if d.fleet.local.Level() < wire.Level2 {
		return Changes{}, ConflictError("managed destinations need format level 2, which comes once every processor is upgraded; duebell status shows the level")
	}
	return Changes{d, by}, by.Check(false)
}

// change makes one. edit returns the kind of action that it is, or "" for none.
func (c Changes) change(ctx context.Context, name string, edit func(*destination.Managed) (kind string, _ error)) (_ *destination.Managed, kind string, _ error) {
	// A caller that leaves must not leave a change half made.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	m, err := c.log.Change(ctx, name, func(m *destination.Managed) (_ *managed.Note, err error) {
		if kind, err = edit(m); kind == "" || err != nil {
			return nil, err
		}
		return &managed.Note{Kind: kind, Actor: c.by.Actor, Text: c.by.Note}, nil
	})
	if bad, ok := errors.AsType[*destination.Error](err); ok {
		err = query.Invalid(bad.Error())
	}
	return m, kind, err
}

// update changes one that exists.
func (c Changes) update(ctx context.Context, name string, edit func(*destination.Managed) (kind string, _ error)) (query.DestinationChanged, error) {
	return c.answer(c.change(ctx, name, func(m *destination.Managed) (string, error) {
		if !m.Exists() {
			return "", c.notFound(name)
		}
		return edit(m)
	}))
}

func (c Changes) answer(m *destination.Managed, kind string, err error) (query.DestinationChanged, error) {
	if err != nil {
		return query.DestinationChanged{}, err
	}
	return query.DestinationChanged{Destination: c.describe(m), Result: cmp.Or(map[string]string{"": query.Unchanged, query.KindCreate: query.Created}[kind], query.Changed)}, nil
}

// Condition is what a put expects to find.
type Condition uint8

// The conditions.
const (
	Always Condition = iota
	OnlyNew
	OnlyExisting
)

// Put creates a destination, or replaces its settings. Its state stays.
func (c Changes) Put(ctx context.Context, name string, data destination.Data, when Condition) (query.DestinationChanged, error) {
	if err := destination.CheckManagedName(name); err != nil {
		return query.DestinationChanged{}, query.Invalid(err.Error())
	}
	if c.catalogue().InFile(name) {
		return query.DestinationChanged{}, ConflictError(fmt.Sprintf("name: %.64q is a destination in the configuration; choose another", name))
	}
	if err := c.awaitPredecessor(ctx, name); err != nil {
		return query.DestinationChanged{}, err
	}
	var secret string
	changed, err := c.answer(c.change(ctx, name, func(m *destination.Managed) (kind string, err error) {
		var present, next destination.Settings
		switch {
		case !m.Exists() && when == OnlyExisting:
			return "", c.notFound(name)
		case !m.Exists():
			kind, m.Switch, m.Created, m.Reused = query.KindCreate, delivery.On, contract.At(time.Now()), m.Version > 1
		case when == OnlyNew:
			return "", ConflictError(fmt.Sprintf("name: there is already a destination named %.64q; choose another, or edit that", m.Name))
		default:
			kind = query.KindReplace
			if present, err = m.Open(); err != nil && len(data.SigningSecrets) == 0 {
				return "", ConflictError(fmt.Sprintf("nothing was changed, since its signing secret would be lost: %v. To replace it all the same, give signing_secrets", err))
			}
		}
		if next, secret, err = data.Over(present); err == nil {
			_, err = c.catalogue().Template.Compile(m.Name, next)
		}
		if err != nil || next.Equal(present) {
			return "", err
		}
		m.Edition, m.FailingSince = m.Version, 0
		c.log.Keys.Seal(m, next)
		return kind, nil
	}))
	if err == nil {
		changed.Secret = secret
	}
	return changed, err
}

// Enable switches a destination on. Its dead letters stay until they are replayed.
func (c Changes) Enable(ctx context.Context, name string) (query.DestinationChanged, error) {
	return c.update(ctx, name, func(m *destination.Managed) (string, error) {
		if m.Switch == delivery.On {
			return "", nil
		}
		m.Switch, m.Disabling, m.Edition, m.FailingSince = delivery.On, nil, m.Version, 0
		return query.KindEnable, nil
	})
}

// Disable switches a destination off.
func (c Changes) Disable(ctx context.Context, name string) (query.DestinationChanged, error) {
	return c.update(ctx, name, func(m *destination.Managed) (string, error) { return c.disable(m, false), nil })
}

func (c Changes) disable(m *destination.Managed, automatic bool) (kind string) {
	if m.Switch != delivery.On {
		return ""
	}
	m.Switch = delivery.Disabled
	m.Disabling = &destination.Disabling{At: contract.At(time.Now()).Time(), Actor: c.by.Actor, Note: c.by.Note, Automatic: automatic}
	return query.KindDisable
}

// The old secrets go on signing for defaultOverlap, unless a rotation says otherwise.
const defaultOverlap, longestOverlap = "24h", 30 * 24 * time.Hour

// Rotate makes a new signing secret. Unless seen is zero, it is when the destination must last have Changed.
func (c Changes) Rotate(ctx context.Context, name, overlapText string, seen time.Time) (query.DestinationChanged, error) {
	overlap, ok := units.Duration(cmp.Or(strings.TrimSpace(overlapText), defaultOverlap))
	if !ok || overlap > longestOverlap {
		return query.DestinationChanged{}, query.Invalid("overlap: it is a duration from 0s to 30d")
	}
	var settings destination.Settings
	changed, err := c.update(ctx, name, func(m *destination.Managed) (_ string, err error) {
		if !seen.IsZero() && m.Changed != contract.At(seen) {
			return "", ConflictError("it has changed since this form was shown, or the form was sent twice, so nothing more was done; rotate again only if you mean to")
		}
		if settings, err = m.Open(); err != nil {
			return "", ConflictError("nothing was changed: " + err.Error())
		}
		settings, err = settings.Rotated(overlap, time.Now())
		c.log.Keys.Seal(m, settings)
		return query.KindRotate, err
	})
	if err == nil {
		changed.Secret = settings.Secrets[0].Text
	}
	return changed, err
}

// Test sends a reminder by way of the inbox, so that an input topic which others read gets no record of another form.
func (c Changes) Test(ctx context.Context, name string, test query.Test) (query.Tested, error) {
	m, err := c.find(ctx, name)
	switch {
	case err != nil:
		return query.Tested{}, err
	case c.catalogue().InFile(name):
		return query.Tested{}, ConflictError(shadowed)
	case m.Switch != delivery.On:
		return query.Tested{}, ConflictError(fmt.Sprintf("%s is disabled, so no call would be made; enable it first", m.Name))
	case len(test.Payload) == 0:
		test.Payload, _ = json.Marshal(map[string]string{"destination": m.Name}) // it is all strings
	}
	now := time.Now().UTC()
	own := ownReminder{
		ID: query.KindTest + ":" + m.Name + ":" + strings.ToLower(rand.Text()[:8]), Type: cmp.Or(test.Type, query.KindTest), Destination: m.Name, Region: test.Region, Payload: test.Payload,
	}
	source := contract.Source{Topic: c.fleet.Config().Topics.Inbox(), Partition: c.fleet.home(own.ID)}
	asking, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if source.Offset, err = stream.End(asking, c.fleet.writer, source.Topic, source.Partition); err != nil {
		return query.Tested{}, fmt.Errorf("finding the end of %s: %w", source.Topic, err)
	}
	event, err := own.encode(c.fleet.Config(), source, now)
	if err != nil {
		return query.Tested{}, err
	}
	command := c.action(query.KindTest, m.Name, now)
	command.Events = [][]byte{event}
	return query.Tested{ID: own.ID}, c.fleet.write(ctx, map[int32]*query.Command{source.Partition: command})
}

func (c Changes) action(kind, name string, at time.Time) *query.Command {
	return &query.Command{
		Operation: query.OperationID(at), Number: 1, At: at,
		Order: query.Order{Kind: kind, Scope: query.Scope{Destination: name}, Actor: c.by.Actor, Note: c.by.Note},
	}
}

// quietly makes a change that has no entry of its own in the audit log.
func (d Destinations) quietly(ctx context.Context, name string, edit func(*destination.Managed) (changed bool)) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := d.log.Change(ctx, name, func(m *destination.Managed) (*managed.Note, error) {
		if edit(m) {
			return new(managed.Note), nil
		}
		return nil, nil
	})
	return err
}
