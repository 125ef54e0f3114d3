package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/query"
)

const (
	// resealFor keeps one request within the listener's time.
	resealFor = 20 * time.Second
	// changesAtOnce share their round trips to the broker.
	changesAtOnce = 32
)

// Reseal seals with the first encryption key those that have another, for as long as one request may take.
func (c Changes) Reseal(ctx context.Context) (query.Resealed, error) {
	key, began := c.log.Keys[0].ID, time.Now().UTC()
	all := c.fleet.ask(ctx, query.Question{})
	if len(all.silent) > 0 {
		return query.Resealed{}, fmt.Errorf("nothing was changed, since it is not known that every processor has the key: %s", all.silent[0])
	}
	for _, reply := range all.replies {
		if p := reply.Processor; slices.Index(p.Keys, key) != 0 {
			return query.Resealed{}, ConflictError(fmt.Sprintf("nothing was changed, since the processor at %s does not have the key %s first in encryption_keys; restart it with that", p.URL, key))
		}
	}
	if err := c.sync(ctx); err != nil {
		return query.Resealed{}, err
	}
	var (
		resealed atomic.Int64
		changing errgroup.Group
	)
	changing.SetLimit(changesAtOnce)
	for m := range c.log.Table.From(destination.All, "") {
		if ctx.Err() != nil || time.Since(began) > resealFor {
			break
		}
		if m.KeyID == key || m.Fault != nil {
			continue
		}
		changing.Go(func() error {
			return c.quietly(ctx, m.Name, func(m *destination.Managed) bool {
				if !m.Exists() || m.KeyID == key {
					return false
				}
				settings, err := m.Open()
				if err == nil {
					c.log.Keys.Seal(m, settings)
					resealed.Add(1)
				}
				return err == nil
			})
		})
	}
	err, census := changing.Wait(), c.census()
	result := query.Resealed{Key: key, Resealed: int(resealed.Load()), Left: census.Total - census.SealedWith[key]}
	if result.Resealed > 0 {
		action := c.action(query.KindReseal, "", began)
		action.Selection = fmt.Sprintf("%d, with the key %s", result.Resealed, key)
		err = errors.Join(err, c.fleet.write(context.WithoutCancel(ctx), map[int32]*query.Command{0: action}))
	}
	return result, err
}
