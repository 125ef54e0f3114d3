package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/duebell/duebell/test/schemas"
	"github.com/duebell/duebell/test/stack"
)

var installingPython sync.Mutex

// pythonWithConfluent installs its packages once for each list of them, and returns the interpreter.
func pythonWithConfluent(t *testing.T) string {
	needTools(t, "python3")
	installingPython.Lock()
	defer installingPython.Unlock()
	const requirements = "testdata/python/requirements.txt"
	sum := sha256.Sum256([]byte(projectFile(t, "test/e2e/"+requirements)))
	home, err := filepath.Abs(fmt.Sprintf("../../.cache/python-%x", sum[:6]))
	require.NoError(t, err)
	python, complete := filepath.Join(home, "bin", "python"), filepath.Join(home, "complete")
	if _, err := os.Stat(complete); err == nil {
		return python
	}
	if out, err := exec.Command("python3", "-m", "venv", "--clear", home).CombinedOutput(); err != nil && os.Getenv("CI") != "true" {
		t.Skipf("Python has no venv: %s", out)
	}
	mustOutput(t, exec.Command(python, "-m", "pip", "install", "--quiet", "--no-compile", "--requirement", requirements))
	require.NoError(t, os.WriteFile(complete, nil, 0o600))
	return python
}

func TestConfluentsSerializersThroughASchemaChange(t *testing.T) {
	t.Parallel()
	python, registry := pythonWithConfluent(t), schemas.Start(t)
	s := stack.New(t, withRegistry(registry)+"strict: true\nretry: {max_age: none}\nmapping: {id: key, not_before: value.due_at}")
	s.CreateTopics()
	produce := func(version string) {
		mustOutput(t, exec.CommandContext(s.Context(), python, "testdata/python/produce.py", strings.Join(s.Broker.Addrs, ","), registry.URL, s.Names.Input, version))
	}
	expect := func(version, more string) {
		for _, framing := range []string{"prefix", "header"} {
			const exact = `{"invoice_id":9223372036854775807,"total_due":12345678901234567890.10,"due_at":"2020-03-01T08:00:00.123456Z","state":"OVERDUE","customer":{"name":"Zoë"}`
			expectPayloadBytes(s, "avro-"+framing+version, exact+more+"}")
			expectPayloadBytes(s, "protobuf-"+framing+version, exact+more+"}")
			id := "json_schema-" + framing + version
			s.Expect(id, 1, delivered)
			assert.Regexp(t, `"invoice_id": ?9223372036854775807, ?"total_due": ?"12345678901234567890.10", ?"due_at": ?"2020-03-01T08:00:00.123456\+00:00"`, string(s.Receiver.Calls(id)[0].Body))
		}
	}
	produce("1")
	registry.Guard(servesSource(t, s))
	p := s.Processor("a")
	expect("-1", "")

	registry.Guard(nil)
	produce("2")
	expect("-2", `,"channel":"sms"`)
	s.Until("the first ones were repeated", func() bool { return p.Metric("duebell_duplicates_suppressed_total") == 6 })
	assert.Empty(t, s.Records(s.Names.Error()), "an added field is no conflict")
}

// servesSource answers for the Protobuf schema with its .proto file. A real registry does that,
// where the stand-in gives back the descriptor that the client sent.
func servesSource(t *testing.T, s *stack.Stack) func(http.ResponseWriter, *http.Request) bool {
	var path string
	for _, r := range s.Records(s.Names.Input) {
		if strings.HasSuffix(string(r.Key), "protobuf-prefix-1") {
			path = fmt.Sprint("/schemas/ids/", r.Value[4])
		}
	}
	require.NotEmpty(t, path)
	source := sr.Schema{
		Type: sr.TypeProtobuf, Schema: projectFile(t, "test/e2e/testdata/python/invoice.proto"),
		References: []sr.SchemaReference{{Name: "customer.proto", Subject: "customer.proto", Version: 1}},
	}
	return func(w http.ResponseWriter, r *http.Request) bool {
		return r.URL.Path == path && json.NewEncoder(w).Encode(source) == nil
	}
}
