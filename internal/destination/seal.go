package destination

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/duebell/duebell/internal/contract"
)

// KeyBytes is the length of an encryption key.
const KeyBytes = 32

// Key seals a managed destination's settings with AES-256-GCM.
type Key struct {
	// ID tells keys apart, and gives none away.
	ID   string
	aead cipher.AEAD
}

// NewKey makes one of its bytes.
func NewKey(secret [KeyBytes]byte) *Key {
	block, _ := aes.NewCipher(secret[:])           // the length is one of AES's
	aead, _ := cipher.NewGCMWithRandomNonce(block) // and so is the block
	sum := sha256.Sum256(append([]byte("duebell key id\x00"), secret[:]...))
	return &Key{hex.EncodeToString(sum[:4]), aead}
}

// Keys are encryption_keys. The first seals, and any opens.
type Keys []*Key

// IDs returns those of the keys, in order.
func (keys Keys) IDs() (ids []string) {
	for _, key := range keys {
		ids = append(ids, key.ID)
	}
	return ids
}

// boundTo keeps settings that are copied under another name from opening.
func boundTo(name string) []byte { return []byte("duebell destination\x00" + contract.FoldName(name)) }

// Seal gives a destination that is not yet in a Table its settings.
func (keys Keys) Seal(m *Managed, s Settings) {
	m.KeyID, m.Sealed = keys[0].ID, keys[0].aead.Seal(nil, nil, s.encode(), boundTo(m.Name))
	keys.Unlock(m)
}

// Unlock lets a destination that is not yet in a Table be opened, or sets its Fault.
func (keys Keys) Unlock(m *Managed) {
	i := slices.IndexFunc(keys, func(k *Key) bool { return k.ID == m.KeyID })
	if i < 0 {
		m.key, m.Fault = nil, fmt.Errorf("it is sealed with the key %.16s, which is not in managed_destinations.encryption_keys; add that key, and restart", m.KeyID)
		return
	}
	m.key, m.KeyID, m.Fault = keys[i], keys[i].ID, nil
	s, err := m.Open()
	m.tuning, m.Host, m.Fault = s.key(), siteOf(s.URL).Host, err
}

var errTampered = errors.New("its sealed settings are damaged, or were sealed under another name; put it again, with its signing_secrets")

// Open returns the destination's settings.
func (m *Managed) Open() (s Settings, _ error) {
	if m.Fault != nil {
		return s, m.Fault
	}
	plain, err := m.key.aead.Open(nil, nil, m.Sealed, boundTo(m.Name))
	if err != nil || json.Unmarshal(plain, &s) != nil {
		return s, errTampered
	}
	return s, nil
}
