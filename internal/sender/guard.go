package sender

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// Guard keeps calls to a URL that a stranger has chosen away from addresses that are not public.
// The zero value allows public ones only, and nil allows all.
type Guard struct {
	// Allowed are let through although they are not public.
	Allowed []netip.Prefix
}

// special has what IANA's registries of special-purpose addresses do not call globally reachable, and
// multicast. IPv6 outside 2000::/3 is refused as a whole, so its entries there only give it a name.
var special = []struct {
	name   string
	ranges []netip.Prefix
}{
	{"a loopback", prefixes("127.0.0.0/8", "::1/128")},
	{"a private", prefixes("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")},
	{"a link-local", prefixes("169.254.0.0/16", "fe80::/10")},
	{"a multicast", prefixes("224.0.0.0/4", "ff00::/8")},
	{reserved, prefixes(
		"0.0.0.0/8", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4",
		"168.63.129.16/32", // it looks public, but is Azure's way into the host
		"2001::/23", "2001:db8::/32", "3fff::/20",
		"2002::/16", // 6to4, which a relay would unwrap to any IPv4 address
	)},
}

const reserved = "a reserved"

var (
	globalUnicast = netip.MustParsePrefix("2000::/3")
	// nat64 is how a network without IPv4 reaches the address in the last four bytes.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

func prefixes(texts ...string) (list []netip.Prefix) {
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

// forbidden is the kind of an address that a guard refuses.
type forbidden string

func (f forbidden) Error() string {
	return fmt.Sprintf("it is at %s address, which managed_destinations.allow_private does not allow", string(f))
}

// Check returns why an address may not be called, or nil.
func (g *Guard) Check(addr netip.Addr) error {
	if g == nil {
		return nil
	}
	addr = addr.WithZone("").Unmap()
	if bytes := addr.As16(); nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(bytes[12:]))
	}
	holds := func(p netip.Prefix) bool { return p.Contains(addr) }
	if slices.ContainsFunc(g.Allowed, holds) {
		return nil
	}
	for _, kind := range special {
		if slices.ContainsFunc(kind.ranges, holds) {
			return forbidden(kind.name)
		}
	}
	if !addr.Is4() && !holds(globalUnicast) {
		return forbidden(reserved)
	}
	return nil
}

// endsInNumber matches such hosts as 2130706433 and 0x7f.1, which some resolvers and proxies take for addresses.
var endsInNumber = regexp.MustCompile(`(?i)(^|\.)(\d+|0x[0-9a-f]*)\.?$`)

// checkHost refuses what can be told of a host without DNS.
func (g *Guard) checkHost(host string) error {
	if addr, err := netip.ParseAddr(host); err == nil {
		return g.Check(addr)
	}
	if endsInNumber.MatchString(host) {
		return errors.New("its host is neither a name nor an address in the usual form")
	}
	return nil
}

// dialer checks each address that a name has given, just before the connection to it.
func (g *Guard) dialer() *net.Dialer {
	if g == nil {
		return new(net.Dialer)
	}
	return &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return g.Check(to.Addr())
	}}
}

// checkBehindProxy is all that can be done where a proxy looks the name up and connects. A name
// that gives nothing here passes, since many networks leave outside names to their proxy.
func (g *Guard) checkBehindProxy(ctx context.Context, address string) error {
	if g == nil {
		return nil
	}
	// A resolver that never answers must leave the call most of its time.
	deadline, _ := ctx.Deadline() // every dial has one
	ctx, cancel := context.WithTimeout(ctx, min(time.Until(deadline)/4, time.Second))
	defer cancel()
	host, _, _ := net.SplitHostPort(address) // it has been joined
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, addr := range addrs {
		if err := g.Check(addr); err != nil {
			return err
		}
	}
	return nil
}

// withoutAddresses returns the cause of a network error. A stranger may be shown why a call has
// failed, and should learn nothing of the network from that.
func withoutAddresses(err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return errors.New("DNS does not know its host")
	} else if ok {
		return errors.New("DNS gave no answer for its host")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "proxyconnect" {
		return fmt.Errorf("the proxy: %w", withoutAddresses(op.Err))
	} else if ok {
		return withoutAddresses(op.Err)
	}
	return err
}
