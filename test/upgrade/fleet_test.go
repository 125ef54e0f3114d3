//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/stack"
)

const (
	shards         = 6
	sessionTimeout = 6 * time.Second
)

// The receiver's path names the build that calls it. A ticket that is lost stops
// its reminder, since router_grace is longer than any test.
const fleetSettings = bothTokens + `
create_topics: %t
partitions: %d
kafka: {session_timeout: %s, %s}
retry: {initial: 1s, multiplier: 2, jitter: 0, tiers: [1s, 2s], router_grace: 10m}
destination_defaults: {url: "$RECEIVER/calls/%s", provider_message_id: body.sid}
destinations: {default: {}, pausable: {}}
`

// fleet is a deployment that a release set up.
type fleet struct {
	*stack.Stack
	release released
	// restricted is the program that has only its rows of the released permissions.
	// The secured broker has one such user, so the others connect as its administrator.
	// It is empty on a broker that checks nothing.
	restricted string
	members    map[string]member
	// operations numbers the operators' visits, to keep their ids apart.
	operations int
}

type member struct {
	*stack.Process
	build build
}

// newFleet has the release create the topics. Nothing is left running, and nothing
// creates a topic afterwards.
func newFleet(s *stack.Stack, r released, restricted string) *fleet {
	s.T.Helper()
	f := &fleet{Stack: s, release: r, restricted: restricted, members: map[string]member{}}
	f.Receiver.Default(replyByID)
	f.configure(r.build, broker.Admin, true)
	f.Start(r.program("processor"), "setup").Ready().Stop()
	return f
}

// securedFleet is a fleet on a broker that checks permissions.
func securedFleet(t *testing.T, r released, restricted string) *fleet {
	t.Helper()
	f := newFleet(stack.Secured(t, broker.SASL, ""), r, restricted)
	var acls []stack.ACL
	for _, p := range stack.Permissions(t, r.path("docs/security.md")) {
		if p.Program != restricted || p.ToCreate {
			continue
		}
		acls = append(acls, p.ACL)
		if strings.HasSuffix(p.Name, "_retry-30s") { // the table asks for these rows for each tier
			p.Name = strings.Replace(p.Name, "30s", "2s", 1)
			acls = append(acls, p.ACL)
		}
	}
	f.Grant(acls)
	return f
}

// configureFor sets what the next program to start will read. The name is one of
// the table of permissions.
func (f *fleet) configureFor(b build, program string) {
	user := broker.Admin
	if program == f.restricted {
		user = broker.Restricted
	}
	f.configure(b, user, false)
}

func (f *fleet) configure(b build, user string, createTopics bool) {
	security := "tls: false"
	if f.restricted != "" {
		security = fmt.Sprintf("tls: {ca: ca.pem}, sasl: {mechanism: PLAIN, username: %s, password: %s}", user, broker.Password)
	}
	f.Configure(fmt.Sprintf(fleetSettings, createTopics, shards, sessionTimeout, security, b.name))
}

// launch starts a processor on the named disk, without counting it as a member.
func (f *fleet) launch(b build, disk string, flags ...string) *stack.Process {
	f.T.Helper()
	f.configureFor(b, "processor")
	return f.Start(b.program("processor"), disk, flags...)
}

// start adds processors, and waits until the fleet has taken them in.
func (f *fleet) start(b build, disks ...string) {
	f.T.Helper()
	for _, disk := range disks {
		f.members[disk] = member{f.launch(b, disk), b}
	}
	f.waitServing()
}

// stop ends a processor with SIGTERM, and waits until the others have its shards.
func (f *fleet) stop(disk string) {
	f.T.Helper()
	f.members[disk].Stop()
	delete(f.members, disk)
	f.waitServing()
}

// replace stops a processor and at once starts another on its disk.
func (f *fleet) replace(disk string, b build, flags ...string) {
	f.T.Helper()
	f.members[disk].Stop()
	f.members[disk] = member{f.launch(b, disk, flags...), b}
	f.waitServing()
}

func (f *fleet) startRouter(b build) *stack.Process {
	f.T.Helper()
	f.configureFor(b, "retry-router")
	return f.Start(b.program("retry-router"), "router").Ready()
}

// status is the part of GET /v1/status that these tests read. A release from
// before format levels leaves them zero.
type status struct {
	MissingShards []int `json:"missing_shards"`
	FormatLevel   int   `json:"format_level"`
	Shards        []struct{ Owner, Phase string }
	Processors    []struct {
		URL            string
		MaxFormatLevel int `json:"max_format_level"`
	}
}

func statusOf(s *stack.Stack, p *stack.Process) (answer status, _ error) {
	s.T.Helper()
	resp, err := request(s, p, "GET /v1/status", "")
	if err != nil {
		return answer, err
	}
	if resp.status != http.StatusOK {
		return answer, fmt.Errorf("the status of %s is %d %s", p.Name, resp.status, resp.body)
	}
	return answer, json.Unmarshal([]byte(resp.body), &answer)
}

// waitServing waits until every member, whatever its build, says that all of them
// answer and that they serve every shard between them.
func (f *fleet) waitServing() {
	f.T.Helper()
	f.WaitMembers(len(f.members))
	var names []string
	for _, disk := range slices.Sorted(maps.Keys(f.members)) {
		m := f.members[disk]
		f.Eventually(func() error {
			if len(f.releasedMembers()) > 0 {
				f.expectLevel(f.release.level)
			}
			return servesAll(f.Stack, m.Process, len(f.members))
		})
		names = append(names, disk+"="+m.build.name)
	}
	f.T.Logf("%s serving: %s", time.Now().Format(time.TimeOnly), names)
}

func (f *fleet) releasedMembers() []member {
	return slices.DeleteFunc(slices.Collect(maps.Values(f.members)), func(m member) bool { return m.build != f.release.build })
}

func servesAll(s *stack.Stack, p *stack.Process, processors int) error {
	s.T.Helper()
	answer, err := statusOf(s, p)
	if err != nil {
		return err
	}
	owners, serving := map[string]bool{}, 0
	for _, shard := range answer.Shards {
		if shard.Phase == "serving" {
			owners[shard.Owner] = true
			serving++
		}
	}
	if len(answer.MissingShards) > 0 || serving != len(answer.Shards) || len(owners) != processors || len(answer.Processors) != processors {
		return fmt.Errorf("%s does not see %d processors serve every shard: %+v", p.Name, processors, answer)
	}
	return nil
}

// callsBy counts the calls that a build's processors have made.
func (f *fleet) callsBy(b build) (n int) {
	for _, call := range f.Receiver.All() {
		if call.Path == "/calls/"+b.name {
			n++
		}
	}
	return n
}
