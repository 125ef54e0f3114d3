package telemetry

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const root = "../../"

func read(t *testing.T, path string, into any) string {
	t.Helper()
	text, err := os.ReadFile(root + path)
	if err == nil && into != nil {
		err = yaml.Unmarshal(text, into)
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("promtool is not installed")
	}
	if out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

func TestAlertRulesPassTheirTests(t *testing.T) {
	// Reading the files makes Go's test cache depend on them.
	read(t, "redpanda/alerts.yml", nil)
	read(t, "redpanda/alerts_test.yml", nil)
	promtool(t, "check", "rules", root+"redpanda/alerts.yml")
	promtool(t, "test", "rules", root+"redpanda/alerts_test.yml")
}

func TestEachAlertHasARunbookSectionAndIsTestedBothWays(t *testing.T) {
	var rules struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations map[string]string
			}
		}
	}
	var tests struct {
		Tests []struct {
			Cases []struct {
				Alertname string
				Firing    []any `yaml:"exp_alerts"`
			} `yaml:"alert_rule_test"`
		}
	}
	read(t, "redpanda/alerts.yml", &rules)
	read(t, "redpanda/alerts_test.yml", &tests)
	var tested []string
	for _, test := range tests.Tests {
		for _, c := range test.Cases {
			tested = append(tested, fmt.Sprint(c.Alertname, " firing=", len(c.Firing) > 0))
		}
	}
	runbook, alerts := read(t, "docs/runbook.md", nil), 0
	for _, group := range rules.Groups {
		for _, rule := range group.Rules {
			alerts++
			if !strings.Contains(runbook, "\n## "+rule.Alert+"\n") || !strings.HasSuffix(rule.Annotations["runbook_url"], "/docs/runbook.md#"+strings.ToLower(rule.Alert)) {
				t.Errorf("%s lacks its section in docs/runbook.md, or the link to it", rule.Alert)
			}
			if !slices.Contains(tested, rule.Alert+" firing=true") || !slices.Contains(tested, rule.Alert+" firing=false") {
				t.Errorf("%s is not tested both firing and quiet", rule.Alert)
			}
		}
	}
	if sections := strings.Count(runbook, "\n## Duebell"); sections != alerts {
		t.Errorf("the runbook has %d sections for %d alerts", sections, alerts)
	}
}

func TestDashboardExpressionsParse(t *testing.T) {
	var dashboard struct {
		Panels []struct {
			Title      string
			Datasource struct{ UID string }
			Targets    []struct{ Expr string }
		}
	}
	read(t, "redpanda/dashboard.json", &dashboard)
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			if panel.Datasource.UID != "${datasource}" {
				t.Errorf("%s has a fixed data source", panel.Title)
			}
			rules += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	if !strings.Contains(rules, Namespace) {
		t.Fatal("the dashboard has no expressions")
	}
	path := filepath.Join(t.TempDir(), "rules.yml")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "check", "rules", path)
}
