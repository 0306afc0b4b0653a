package daemon

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"labeltide/daemon/access"
)

// needTools skips a test of other people's programs, unless `make test-operator` has provided them.
func needTools(t *testing.T) {
	t.Helper()
	if os.Getenv("LABELTIDE_TEST_TOOLS") == "" {
		t.Skip("it needs more than Go: run make test-operator")
	}
}

func (h *harness) tool(stdin, name string, args ...string) string {
	h.Helper()
	cmd := exec.CommandContext(h.Context(), name, args...)
	cmd.Stdin, cmd.Env = strings.NewReader(stdin), append(os.Environ(), "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		h.Fatalf("%s: %v: %s", name, err, out)
	}
	return string(out)
}

func TestToolNATS(t *testing.T) {
	needTools(t)
	h := withEmbedded(t, "")
	url := strings.Replace(must(access.ReadAddresses(h.state())).NATS, "//", "//"+h.api.Token+"@", 1)
	nats := func(args ...string) string {
		return h.tool("", "nats", append([]string{"--no-context", "-s", url}, args...)...)
	}
	nats("pub", in, "What a wonderful day")
	h.awaitLearned(1, 0)
	h.contains(nats("stream", "get", results, "1"), `"label":"positive"`)
	h.contains(nats("request", "labeltide.classify.default", "An awful day"), `"label":"negative"`)
	h.contains(nats("micro", "ls"), "labeltide", Version)
	h.contains(nats("micro", "info", "labeltide"), "labeltide.classify.default")
	h.contains(nats("micro", "stats", "labeltide", "--json"), `"num_requests": 1`)
}

func TestToolHuggingFaceClient(t *testing.T) {
	needTools(t)
	h := withEmbedded(t, "")
	h.contains(h.tool(`
import sys, huggingface_hub
client = huggingface_hub.InferenceClient(sys.argv[1], token=sys.argv[2])
best, other = client.text_classification("What a wonderful day")
print(best.label, best.score > other.score, len(client.text_classification("An awful day", top_k=1)))
`, "python", "-", h.api.Base+"/predict", access.LabellerToken(h.api.Token)), "positive True 1")
}

func TestToolPrometheus(t *testing.T) {
	needTools(t)
	h := withEmbedded(t, "[feeds.default]\n[feeds.dropped]")
	// One metric is of a feed that the config no longer names, and two need texts to measure accuracy on.
	h.reload(fmt.Sprintf("[feeds.default]\nheld_out = %q", h.file("held.csv", "text,label\ngreat,positive\nawful,negative\n")))
	h.submit(feedAPI+"labels", `{"text":"lovely","label":"positive"}`)
	h.awaitLearned(0, 1)
	eventually(t, "it has an accuracy", func() bool { return h.status().FrozenAccuracy != nil })
	metrics := h.get("/metrics")
	h.tool(metrics, "promtool", "check", "metrics")
	h.tool("", "promtool", "test", "rules", "../systemd/monitoring/alerts_test.yml")

	var grafana struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal(must(os.ReadFile("../systemd/monitoring/grafana.json")), &grafana))
	rules := string(must(os.ReadFile("../systemd/monitoring/alerts.yml")))
	for _, panel := range grafana.Panels {
		for _, target := range panel.Targets {
			rules += "      - {record: panel, expr: '" + strings.ReplaceAll(target.Expr, "$__rate_interval", "1m") + "'}\n"
		}
	}
	h.contains(h.tool("", "promtool", "check", "rules", "--lint=none", h.file("rules.yml", rules)), "SUCCESS")
	for _, name := range regexp.MustCompile(`labeltide_\w+`).FindAllString(rules, -1) {
		if name != "labeltide_teacher_share_ratio" && name != "labeltide_cpu_fallback_info" { // Other tests have a teacher and a GPU.
			h.contains(metrics, "\n"+name)
		}
	}
}
