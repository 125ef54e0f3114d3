package managed

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/wire"
)

// A key is one of these, the id of a change, a slash and the destination's name.
const (
	versionPrefix = "version/"
	notePrefix    = "note/"
)

func versionKey(m *destination.Managed) string { return versionPrefix + m.ChangeID + "/" + m.Name }

func noteKey(m *destination.Managed) string { return notePrefix + m.ChangeID + "/" + m.Name }

const format = 1

// version is the value of a destination's record. Every later format keeps the first three fields.
type version struct {
	Format  int    `json:"format"`
	Name    string `json:"name"`
	Version int64  `json:"version"`

	Edition      int64                  `json:"edition"`
	State        string                 `json:"state"`
	Reused       bool                   `json:"reused,omitempty"`
	Created      time.Time              `json:"created,omitzero"`
	Changed      time.Time              `json:"changed"`
	FailingSince time.Time              `json:"failing_since,omitzero"`
	Disabling    *destination.Disabling `json:"disabled,omitempty"`
	Key          string                 `json:"key,omitempty"`
	Sealed       []byte                 `json:"sealed,omitempty"`
}

// States has the name of each position of a destination's switch.
var States = []string{delivery.On: "enabled", delivery.Disabled: "disabled", delivery.Deleted: "deleted"}

func recordOf(m *destination.Managed) *kgo.Record {
	value, _ := json.Marshal(version{ // its times are near the present
		Format: format, Name: m.Name, Version: m.Version, Edition: m.Edition, State: States[m.Switch], Reused: m.Reused,
		Created: m.Created.Time(), Changed: m.Changed.Time(), FailingSince: m.FailingSince.Time(), Disabling: m.Disabling, Key: m.KeyID, Sealed: m.Sealed,
	})
	return &kgo.Record{Key: []byte(versionKey(m)), Value: value}
}

var errNewer = fmt.Errorf("it was %w", wire.ErrNewer)

// decode returns nil for a record that is no version. One of a newer format has that as its Fault.
func decode(r *kgo.Record, keys destination.Keys) *destination.Managed {
	var v version
	err := json.Unmarshal(r.Value, &v)
	id, name, _ := strings.Cut(strings.TrimPrefix(string(r.Key), versionPrefix), "/")
	m := &destination.Managed{Name: name, Version: v.Version, ChangeID: id}
	state := slices.Index(States, v.State)
	switch {
	case v.Format < 1 || v.Name != name || versionKey(m) != string(r.Key):
		return nil
	case v.Format > format:
		m.Fault = errNewer
		return m
	case err != nil || state < 0:
		return nil
	}
	m.Edition, m.Reused, m.Switch, m.Disabling, m.KeyID, m.Sealed = v.Edition, v.Reused, delivery.Switch(state), v.Disabling, v.Key, v.Sealed
	m.Created, m.Changed, m.FailingSince = contract.At(v.Created), contract.At(v.Changed), contract.At(v.FailingSince)
	if m.Exists() {
		keys.Unlock(m)
	}
	return m
}

// Note is what the audit log is to say of a change. It is written with the change and stays in the topic
// until that is done, so that another processor can do it if the writer dies.
type Note struct {
	Format int    `json:"format"`
	Kind   string `json:"kind"`
	Actor  string `json:"actor"`
	Text   string `json:"note,omitempty"`
}
