package config

import (
	"encoding/base64"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/sender"
	"github.com/duebell/duebell/internal/setting"
)

const makeAKey = "make one with: openssl rand -base64 32"

// readManaged gives the catalogue, which has the file's destinations, a template and an empty table.
func (c *Config) readManaged(s, defaults section, compiler *destination.Compiler, r specReader) {
	c.EncryptionKeys = readEncryptionKeys(s.holdingSecrets().get("encryption_keys"))
	m := destination.Management{Guard: readGuard(s.get("allow_private")), Notify: c.readNotify(s.get("notify"))}
	when := s.get("disable_when")
	if !setting.Is(when, "none") {
		m.DisableWhen = when.filled()
	}
	if after := s.get("disable_after"); !setting.Is(after, "none") {
		m.DisableAfter = setting.Duration(after, time.Second)
		if m.DisableAfter > c.Retention {
			after.warn("is longer than retention, so a delivery that should keep a destination enabled may have been forgotten; shorten it, or raise retention")
		}
	}
	s.get("inherit_headers").eachWord(func(_ value, name string) { m.InheritHeaders = append(m.InheritHeaders, name) })

	spec := r.read(defaults)
	checkInherited(r, spec, m)
	template, err := compiler.Template(spec, m)
	r.values["disable_when"] = when
	if bad, ok := errors.AsType[*destination.Error](err); ok && bad.Key != "disable_when" {
		bad.Problem += ", since managed destinations take this setting"
	}
	r.report(defaults, err)
	c.Destinations.Template, c.Destinations.Table = template, destination.NewTable()
}

// checkInherited keeps a credential from reaching every customer by another way than a header, and says which headers do not.
func checkInherited(r specReader, spec destination.Spec, m destination.Management) {
	for _, key := range slices.Sorted(maps.Keys(r.values)) {
		v := r.values[key]
		ofEvent, isOfEvent := strings.CutPrefix(key, "event_headers.")
		switch header, isHeader := strings.CutPrefix(key, "headers."); {
		case (key == "body" || isOfEvent) && v.substituted():
			v.Fail("reads a ${…}, which every managed destination would be sent; write the text out if it is no secret, or move this to the destinations that need it")
		case isHeader && !m.Inherits(header) && !strings.EqualFold(header, "Authorization") && !v.substituted(),
			isOfEvent && m.WithholdsEventHeader(ofEvent, spec.EventHeaders[ofEvent]):
			v.warn("is not sent to managed destinations, since it may be a credential; if it is none, list it in managed_destinations.inherit_headers")
		}
	}
}

// readEncryptionKeys never quotes one.
func readEncryptionKeys(v value) (keys destination.Keys) {
	v.eachWord(func(item value, word string) {
		secret, err := base64.StdEncoding.DecodeString(word)
		if err != nil || len(secret) != destination.KeyBytes {
			item.Fail("key %d is not %d bytes in base64; %s", len(keys)+1, destination.KeyBytes, makeAKey)
			return
		}
		keys = append(keys, destination.NewKey([destination.KeyBytes]byte(secret)))
	})
	if len(keys) == 0 && !v.withheld() {
		v.Fail("missing; %s", makeAKey)
	}
	return keys
}

func readGuard(v value) *sender.Guard {
	guard, all := new(sender.Guard), false
	v.eachWord(func(item value, word string) {
		prefix, err := netip.ParsePrefix(word)
		if addr, addrErr := netip.ParseAddr(word); addrErr == nil {
			prefix, err = addr.Prefix(addr.BitLen())
		}
		switch word = strings.ToLower(word); {
		case word == "true" || word == "false":
			all = all || word == "true"
		case err != nil || prefix.Addr().Is4In6():
			item.Refuse("is neither true, false nor a range; write one such as 10.2.0.0/16 or fd12::/32")
		default:
			guard.Allowed = append(guard.Allowed, prefix)
		}
	})
	if all {
		return nil
	}
	return guard
}

func (c *Config) readNotify(v value) string {
	if !v.Given() {
		return ""
	}
	name := strings.TrimSpace(v.filled())
	if !c.Destinations.InFile(name) {
		v.Refuse("is not under destinations; name one of those%s", contract.Hint(", such as %s", name, c.Destinations.Names()))
	}
	return name
}
