package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.yaml.in/yaml/v3"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/test/broker"
	"github.com/duebell/duebell/test/stack"
)

func TestShippedSettingsDeliver(t *testing.T) {
	t.Parallel()
	var configMap struct{ Data map[string]string }
	first, _, _ := strings.Cut(projectFile(t, "deploy/kubernetes.yaml"), "\n---\n")
	if err := yaml.Unmarshal([]byte(first), &configMap); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"Compose": projectFile(t, "redpanda/duebell.yaml"), "Kubernetes": configMap.Data["duebell.yaml"],
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, "")
			s.CreateTopics()
			text = atStandIn(strings.NewReplacer(
				"${DUEBELL_READ_TOKEN}", "read", "${file:/etc/duebell-secrets/read-token}", "read",
				"${DUEBELL_OPERATE_TOKEN}", "operate", "${file:/etc/duebell-secrets/operate-token}", "operate",
				"${file:/etc/duebell-secrets/sms-token}", "sms", "${POD_IP}", "192.0.2.7", "http://receiver", s.Receiver.URL,
			).Replace(text), s.Receiver.URL)
			_, err := config.Parse(name, []byte(text))
			s.Must(err)

			// What ties the file to its place gives way to the test's own.
			var settings map[string]any
			s.Must(yaml.Unmarshal([]byte(text), &settings))
			for _, key := range []string{"kafka", "topic", "state_dir", "listen", "advertise", "router_listen"} {
				delete(settings, key)
			}
			rest, err := yaml.Marshal(settings)
			s.Must(err)
			s.Configure(string(rest))
			s.Processor("a")
			s.Send(event{"id": "hello"})
			s.Expect("hello", 1, delivered)
		})
	}
}

// setupCommands runs redpanda/setup.sh with a stand-in for rpk that knows no
// topic, and returns what it was asked to create.
func setupCommands(t *testing.T, env ...string) (commands []*pflag.FlagSet) {
	dir := t.TempDir()
	const standIn = "#!/bin/sh\n[ \"$2\" = list ] || echo \"$@\"\n"
	if err := os.WriteFile(filepath.Join(dir, "script"), []byte(standIn), 0o600); err != nil {
		t.Fatal(err)
	}
	// Another process makes the program: one that this one wrote could be "text file busy".
	setup := exec.Command("sh", "-c", `install -m 700 "$0/script" "$0/rpk" && PATH="$0:$PATH" "$1" -X brokers=b:9092`, dir, root+"redpanda/setup.sh")
	setup.Env = append(env, "PATH="+os.Getenv("PATH"))
	out, err := setup.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		flags := pflag.NewFlagSet("rpk", pflag.ContinueOnError)
		for _, name := range []string{"topic-config", "operation", "topic", "group", "transactional-id"} {
			flags.StringSlice(name, nil, "")
		}
		for _, name := range []string{"partitions", "replicas", "allow-principal", "resource-pattern-type"} {
			flags.String(name, "", "")
		}
		broker := flags.StringP("config-opt", "X", "", "")
		if err := flags.Parse(strings.Fields(line)); err != nil || *broker != "brokers=b:9092" {
			t.Fatalf("rpk %s: %v", line, err)
		}
		commands = append(commands, flags)
	}
	return commands
}

func listIn(flags *pflag.FlagSet, name string) []string {
	values, _ := flags.GetStringSlice(name)
	return values
}

func TestSetupScriptMakesTheTopicsThatAProcessorWould(t *testing.T) {
	t.Parallel()
	s := stack.On(t, broker.Embedded(t), "retry: {tiers: [30s, 5m, 30m]}")
	want := map[string][]string{}
	configs, err := s.Admin.DescribeTopicConfigs(s.Context(), slices.Collect(maps.Keys(s.CreateTopics().Topics))...)
	s.Must(err)
	for _, topic := range configs {
		for _, c := range topic.Configs {
			if c.Source == kmsg.ConfigSourceDynamicTopicConfig {
				want[topic.Name] = append(want[topic.Name], c.Key+"="+c.MaybeValue())
			}
		}
		slices.Sort(want[topic.Name])
	}
	got := map[string][]string{}
	for _, command := range setupCommands(t, "TOPIC="+s.Names.Input) {
		got[command.Arg(2)] = slices.Sorted(slices.Values(listIn(command, "topic-config")))
	}
	if len(want) == 0 || !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("the script makes\n%v, and a processor\n%v", got, want)
	}
}

func TestSetupScriptGrantsTheDocumentedPermissions(t *testing.T) {
	t.Parallel()
	plain := strings.NewReplacer("_", "", "-", "", "duebell send", "producer", "duebell tail", "producer")
	describe := func(user, resource, name, operation string) string {
		return strings.ToLower(plain.Replace(user+" "+operation+" "+resource)) + " " + name
	}
	var got, want []string
	for _, p := range documentedPermissions(t) {
		if !p.toCreate {
			want = append(want, describe(p.program, p.resource, p.name, p.operation))
		}
	}
	for _, command := range setupCommands(t, "TIERS=30s", "PROCESSOR_USER=processor", "ROUTER_USER=retry-router", "PRODUCER_USER=producer") {
		user := strings.TrimPrefix(command.Lookup("allow-principal").Value.String(), "User:")
		for _, resource := range []string{"topic", "group", "transactional-id"} {
			for _, name := range listIn(command, resource) {
				if command.Lookup("resource-pattern-type").Value.String() == "prefixed" {
					name += "*"
				}
				for _, operation := range listIn(command, "operation") {
					got = append(got, describe(user, resource, name, operation))
				}
			}
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("the script grants\n%s\n\nand the manual lists\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
