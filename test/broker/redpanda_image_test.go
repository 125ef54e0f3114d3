package broker_test

import (
	"os"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/duebell/duebell/test/broker"
)

func TestComposeRunsTheRedpandaThatTheSuiteDoes(t *testing.T) {
	text, err := os.ReadFile("../../redpanda/compose.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var compose struct {
		Services map[string]struct{ Image string }
	}
	err = yaml.Unmarshal(text, &compose)
	if err != nil {
		t.Fatal(err)
	}
	for _, service := range []string{"redpanda", "setup"} {
		image := compose.Services[service].Image
		if image != broker.RedpandaImage {
			t.Errorf("service %s runs %q, and the suite %q", service, image, broker.RedpandaImage)
		}
	}
}
