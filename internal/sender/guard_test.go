package sender

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/test/receiver"
)

// Nothing is dialled here.
func TestTheGuardsRanges(t *testing.T) {
	for kind, addresses := range map[string]string{
		"": `1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0
			192.0.1.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255 168.63.129.17
			::ffff:8.8.8.8 64:ff9b::808:808 2000::1 2001:200::1 2001:4860:4860::8888 2003::1 2606:4700::1111%eth0 3ffe:ffff::1`,
		"a loopback":   `127.0.0.0 127.0.0.1 127.255.255.255 ::1 ::1%lo ::ffff:127.0.0.1 ::ffff:7f00:1 64:ff9b::7f00:1`,
		"a private":    `10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 100.64.0.0 100.100.100.200 100.127.255.255 fc00:: fd00:ec2::254 fdff::1 ::ffff:10.1.2.3 64:ff9b::c0a8:1`,
		"a link-local": `169.254.0.0 169.254.169.254 169.254.170.2 fe80::1 fe80::1%eth0 febf::1 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe`,
		"a multicast":  `224.0.0.1 239.255.255.255 ff02::1 ::ffff:224.0.0.1`,
		"a reserved": `0.0.0.0 0.1.2.3 192.0.0.192 192.0.2.1 192.88.99.1 198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 240.0.0.0 255.255.255.255 168.63.129.16
			:: ::ffff:0.0.0.0 ::7f00:1 ::ffff:0:7f00:1 64:ff9b:1::a00:1 100::1 2001::1 2001:1ff::1 2001:db8::1 2002:7f00:1:: 2002:808:808:: 3fff::1 5f00::1 fec0::1`,
	} {
		for text := range strings.FieldsSeq(addresses) {
			got, _ := new(Guard).Check(netip.MustParseAddr(text)).(forbidden) //nolint:errorlint // it is not wrapped
			assert.Equal(t, kind, string(got), text)
			assert.NoError(t, (*Guard)(nil).Check(netip.MustParseAddr(text)), text)
		}
	}
	assert.Error(t, new(Guard).Check(netip.Addr{}))

	some := &Guard{Allowed: prefixes("10.2.0.0/16", "fd12::/32")}
	for text, allowed := range map[string]bool{"10.2.3.4": true, "::ffff:10.2.3.4": true, "fd12::1%eth0": true, "8.8.8.8": true, "10.3.0.0": false, "fd13::1": false, "127.0.0.1": false} {
		assert.Equal(t, allowed, some.Check(netip.MustParseAddr(text)) == nil, text)
	}
}

func TestAStrangersURLIsRefusedForWhatItsHostShows(t *testing.T) {
	for host, says := range map[string]string{
		"127.0.0.1": "loopback", "[::ffff:a00:1]": "private", "[fe80::1%25eth0]:80": "link-local", "user@169.254.169.254": "link-local",
		"2130706433": "usual form", "0x7f.1": "usual form", "0177.0.0.1": "usual form", "127.0.0.1.": "usual form", "0X7F000001": "usual form",
		"8.8.8.8": "", "1e100.net": "", "0x.example": "",
	} {
		_, err := NewEndpoint(Settings{Request: Request{URL: "http://" + host + "/", Timeout: time.Second}, Stranger: &Stranger{Guard: new(Guard)}})
		if says == "" {
			assert.NoError(t, err, host)
		} else {
			assert.ErrorContains(t, err, says, host)
		}
	}
}

func TestTheGuardStopsANameThatLeadsToLoopback(t *testing.T) {
	rx, proxy, c := receiver.Start(t), receiver.Start(t), newClient(t)
	address, loopback := strings.Replace(rx.URL, "127.0.0.1", "localhost", 1), &Guard{Allowed: prefixes("127.0.0.1/32", "::1/128")}
	proxyURL, _ := url.Parse(proxy.URL)
	try := func(r Request, guard *Guard, want delivery.Reason) delivery.Result {
		t.Helper()
		r.URL = address
		result := c.Call(t.Context(), endpoint(t, Settings{Request: r, Stranger: &Stranger{Guard: guard}}), reminder("a"), nil)
		expect(t, result, want)
		return result
	}
	// The connection that this leaves open must not serve a call that is guarded.
	expect(t, c.Call(t.Context(), endpoint(t, Settings{Request: Request{URL: address}}), reminder("own"), nil), delivery.Accepted)
	for _, r := range []Request{{}, {HTTP2: true}, {Proxy: http.ProxyURL(proxyURL)}} {
		assert.Equal(t, "sms was not reached: it is at a loopback address, which managed_destinations.allow_private does not allow",
			try(r, new(Guard), delivery.ConnectBeforeSend).Detail)
	}
	assert.Equal(t, [2]int{0, 0}, [2]int{rx.Count("a"), proxy.Total()})

	try(Request{}, loopback, delivery.Accepted)
	try(Request{Proxy: http.ProxyURL(proxyURL)}, loopback, delivery.Accepted)
	assert.Equal(t, [2]int{1, 1}, [2]int{rx.Count("a"), proxy.Total()})

	// The proxy's own address is not judged. It stands in for the receiver too, so the public address is never dialled.
	address = "http://8.8.8.8/"
	try(Request{Proxy: http.ProxyURL(proxyURL)}, new(Guard), delivery.Accepted)
}

func TestAStrangersTextIsPlainAndItsSecretsAreNotKept(t *testing.T) {
	rx := receiver.Start(t)
	rx.Script("a", receiver.Status(410).WithBody("you sent tok-123456 and ${file:/etc/passwd} as application/json"))
	result := call(t, Settings{KeepResponse: true, Stranger: &Stranger{DisableWhen: "status == 410"}, Request: Request{
		URL: rx.URL + "/{{id}}?k=${file:/etc/passwd}", Headers: map[string]string{"X-Key": "tok-123456", "X-Odd": "{{payload}}", "Content-Type": "application/json"},
	}}, reminder("a"))
	got := only(t, rx.Log)
	assert.Equal(t, "/%7B%7Bid%7D%7D?k=$%7Bfile:/etc/passwd%7D {{payload}}", got.Path+" "+got.Header.Get("X-Odd"))
	assert.Equal(t, "you sent [secret] and [secret] as application/json", result.Body)
	assert.True(t, result.Disables)

	closed := "http://" + unlistened(t)
	proxy, _ := url.Parse(closed)
	for r, want := range map[*Request]string{{URL: closed}: "connect: connection refused", {URL: rx.URL, Proxy: http.ProxyURL(proxy)}: "the proxy: connect: connection refused"} {
		assert.Equal(t, "sms was not reached: "+want, call(t, Settings{Stranger: new(Stranger), Request: *r}, reminder("b")).Detail)
	}

	for _, name := range []string{"Host", "proxy-authorization"} {
		_, err := NewEndpoint(Settings{Stranger: new(Stranger), Request: Request{URL: rx.URL, Timeout: time.Second, Headers: map[string]string{name: "x"}}})
		assert.ErrorContains(t, err, "elsewhere", name)
	}
}

func TestASecretStopsSigningAtItsTime(t *testing.T) {
	rx := receiver.Start(t)
	call(t, Settings{Request: Request{URL: rx.URL}, SigningSecrets: []Secret{
		{Text: "whsec_bmV3"}, {Text: "whsec_b2xk", Until: time.Now().Add(time.Hour)}, {Text: "whsec_Z29uZQ==", Until: time.Now()},
	}}, reminder("a"))
	assert.Equal(t, 2, strings.Count(only(t, rx.Log).Header.Get("Webhook-Signature"), "v1,"))
}
