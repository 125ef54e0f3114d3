package destination

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/sender"
)

// Settings are what is sealed of a managed destination. Its newest secret comes first.
type Settings struct {
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
	Secrets []sender.Secret   `json:"secrets"`
	// RotatedOut has the fingerprints of the first and the last few that a rotation has replaced.
	RotatedOut []string `json:"rotated_out,omitempty"`
	Tuning
}

// Equal reports whether the two would be sealed alike.
func (s Settings) Equal(o Settings) bool { return bytes.Equal(s.encode(), o.encode()) }

func (s Settings) encode() []byte {
	text, _ := json.Marshal(s) // its times are near the present
	return text
}

// Mask stands for a secret in what is shown of a destination.
const Mask = "***"

// Shown returns the settings without whatever may be a secret, short of the URL's path.
func (s Settings) Shown() Data {
	d := Data{URL: maskURL(s.URL), Headers: maps.Clone(s.Headers), Tuning: s.Tuning}
	for name := range d.Headers {
		d.Headers[name] = Mask
	}
	return d
}

// urlParts is a URL cut around what may be a secret. user ends in @, and query starts with ?.
type urlParts struct{ scheme, user, hostAndPath, query string }

const maskedUser, maskedQuery = Mask + "@", "?" + Mask

func cutURL(address string) (p urlParts) {
	if i := strings.IndexByte(address, '?'); i >= 0 {
		address, p.query = address[:i], address[i:]
	}
	if start := origin.FindString(address); strings.Contains(start, "@") {
		from, to := strings.Index(start, "//")+2, strings.LastIndex(start, "@")+1
		p.scheme, p.user, address = address[:from], address[from:to], address[to:]
	}
	p.hostAndPath = address
	return p
}

func (p urlParts) String() string { return p.scheme + p.user + p.hostAndPath + p.query }

func maskURL(address string) string {
	p := cutURL(address)
	if p.user != "" {
		p.user = maskedUser
	}
	if len(p.query) > 1 {
		p.query = maskedQuery
	}
	return p.String()
}

// siteOf returns a URL's scheme and host, in lower case.
func siteOf(address string) (site url.URL) {
	if u, err := url.Parse(originOf(address)); err == nil {
		site.Scheme, site.Host = u.Scheme, strings.Clone(u.Host)
	}
	return site
}

// Over returns the settings that d makes of the present ones, which are zero for a new destination. What
// is sent back as it was Shown keeps its value, and so do the secrets unless d has some. made is a new secret, or empty.
func (d Data) Over(present Settings) (s Settings, made string, _ error) {
	s = Settings{Secrets: present.Secrets, RotatedOut: present.RotatedOut, Tuning: d.Tuning}
	if err := s.unmask(d, present); err != nil {
		return s, "", err
	}
	switch {
	case len(d.SigningSecrets) > maxSecrets:
		return s, "", &Error{Key: "signing_secrets", Problem: fmt.Sprintf("has more than %d; keep those that the receiver checks", maxSecrets)}
	// An import that is run again must not undo a rotation.
	case slices.ContainsFunc(d.SigningSecrets, func(secret string) bool { return slices.Contains(present.RotatedOut, fingerprint(secret)) }):
		return s, "", &Error{Key: "signing_secrets", Problem: "has one that a rotation has replaced; leave them out to keep the present ones"}
	case len(d.SigningSecrets) > 0:
		s.Secrets = lasting(d.SigningSecrets)
	case len(s.Secrets) == 0:
		made = newSecret()
		s.Secrets = lasting([]string{made})
	}
	return s, made, nil
}

// unmask sets the URL and the headers. A value is kept only for the same site, or it could be read by pointing the destination at oneself.
func (s *Settings) unmask(d Data, present Settings) error {
	address, old := cutURL(strings.TrimSpace(d.URL)), cutURL(present.URL)
	sameSite := siteOf(address.String()) == siteOf(present.URL)
	var err error
	keep := func(key string, text *string, mask, kept string) {
		if *text != mask {
			return
		}
		if *text = kept; kept == "" || !sameSite {
			err = &Error{Key: key, Problem: Mask + " keeps a value only where there is one already, and the scheme and the host stay the same; give the value"}
		}
	}
	keep("url", &address.user, maskedUser, old.user)
	keep("url", &address.query, maskedQuery, old.query)
	s.URL = address.String()
	kept := map[string]string{}
	for name, value := range present.Headers {
		kept[strings.ToLower(name)] = value
	}
	for _, name := range slices.Sorted(maps.Keys(d.Headers)) {
		value := d.Headers[name]
		if keep("headers."+name, &value, Mask, kept[strings.ToLower(name)]); value == "" {
			continue // as with null in the file
		}
		if s.Headers == nil {
			s.Headers = map[string]string{}
		}
		s.Headers[name] = value
	}
	return err
}

func fingerprint(secret string) string {
	sum := sha256.Sum256([]byte(strings.TrimPrefix(strings.TrimSpace(secret), "whsec_")))
	return hex.EncodeToString(sum[:8])
}

// Rotated returns the settings with a new secret first. The others sign for at most overlap from now.
func (s Settings) Rotated(overlap time.Duration, now time.Time) (Settings, error) {
	secrets, end := lasting([]string{newSecret()}), now.Add(overlap).UTC().Truncate(time.Millisecond)
	for _, old := range s.Secrets {
		if old.Until.IsZero() {
			s.RotatedOut = append(slices.Clip(s.RotatedOut), fingerprint(old.Text))
		}
		if old.Until = cmp.Or(old.Until, end); old.Until.After(end) {
			old.Until = end
		}
		if old.Until.After(now) {
			secrets = append(secrets, old)
		}
	}
	if len(secrets) > maxSecrets {
		return s, &Error{Key: "signing_secrets", Problem: fmt.Sprintf("%d are signing already; wait until one has run out, or rotate with an overlap of 0s", maxSecrets)}
	}
	// The first are those that a file is likeliest to have.
	if extra := len(s.RotatedOut) - 2*maxSecrets; extra > 0 {
		s.RotatedOut = slices.Delete(s.RotatedOut, maxSecrets, maxSecrets+extra)
	}
	s.Secrets = secrets
	return s, nil
}

func newSecret() string {
	var secret [32]byte
	rand.Read(secret[:])
	return "whsec_" + base64.StdEncoding.EncodeToString(secret[:])
}
