package stack

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/test/broker"
)

// Secured makes a deployment on a secured broker. The stack's own client is a super user;
// the programs have what settings gives them, which can name ca.pem, client.pem and client.key.
func Secured(t testing.TB, listener broker.Listener, settings string) *Stack {
	t.Helper()
	b := broker.Secure(t, listener)
	s := On(t, &b.Broker, settings)
	s.Client.Close()
	s.connect(stream.Cluster{Brokers: b.Addrs, TLS: b.TLS, SASL: b.SASL})
	for name, pem := range map[string]string{"ca.pem": b.Authority.Cert, "client.pem": b.Client.Cert, "client.key": b.Client.Key} {
		s.Must(os.WriteFile(filepath.Join(s.Dir, name), []byte(pem), 0o600))
	}
	return s
}

// ACL allows one operation on one resource, named as in docs/security.md.
type ACL struct{ Resource, Name, Operation string }

// NameIn is the resource's name in a test's deployment, or its prefix.
func (a ACL) NameIn(s *Stack) string {
	return strings.NewReplacer("reminders", s.Names.Input, "30s", "1s", "*", "").Replace(a.Name)
}

// Permission is one operation of one row in docs/security.md.
type Permission struct {
	ACL
	Program string
	// ToCreate marks the table for create_topics: true.
	ToCreate bool
}

var permissionRow = regexp.MustCompile("(?m)^\\| ([a-z -]+) \\| (Topic|Group|TransactionalId) \\| `(.+?)` \\| ([\\w, ]+) \\|(.*)$")

// Permissions reads the tables of a docs/security.md.
func Permissions(t testing.TB, path string) (all []Permission) {
	t.Helper()
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range permissionRow.FindAllStringSubmatch(string(page), -1) {
		for operation := range strings.SplitSeq(row[4], ", ") {
			all = append(all, Permission{ACL{row[2], row[3], operation}, row[1], row[5] != ""})
		}
	}
	if len(all) == 0 {
		t.Fatalf("%s has no table of permissions", path)
	}
	return all
}

// Grant gives ACLs to broker.Restricted, and waits until they apply.
func (s *Stack) Grant(acls []ACL) {
	s.T.Helper()
	if len(acls) == 0 {
		return
	}
	create := kmsg.NewPtrCreateACLsRequest()
	for _, a := range acls {
		acl := kmsg.CreateACLsRequestCreation{
			ResourceName: a.NameIn(s), ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:" + broker.Restricted, Host: "*", PermissionType: kmsg.ACLPermissionTypeAllow,
		}
		if strings.HasSuffix(a.Name, "*") {
			acl.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
		}
		s.Must(acl.ResourceType.UnmarshalText([]byte(a.Resource)))
		s.Must(acl.Operation.UnmarshalText([]byte(a.Operation)))
		create.Creations = append(create.Creations, acl)
	}
	created, err := create.RequestWith(s.Context(), s.Client)
	s.Must(err)
	for _, result := range created.Results {
		s.Must(kerr.ErrorForCode(result.ErrorCode))
	}
	// The broker applies ACLs in order, some time after the controller has answered.
	last := create.Creations[len(create.Creations)-1]
	s.Until("the broker had the ACLs", func() bool {
		found, err := (&kmsg.DescribeACLsRequest{
			ResourceType: last.ResourceType, ResourceName: &last.ResourceName, ResourcePatternType: last.ResourcePatternType,
			Operation: last.Operation, PermissionType: last.PermissionType,
		}).RequestWith(s.Context(), s.Client)
		return err == nil && len(found.Resources) > 0
	})
}
