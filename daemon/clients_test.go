package daemon

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"labeltide/daemon/access"
	"labeltide/daemon/config"
)

func TestToolClientsOfTheManual(t *testing.T) {
	needTools(t)
	h := withEmbedded(t, "")
	url := strings.Replace(must(access.ReadAddresses(h.state())).NATS, "//", "//"+h.api.Token+"@", 1)
	h.contains(h.tool("", "env", "NATS_URL="+url, "python", "-B", "../docs/clients/client.py"), "py-1 positive")
	h.contains(h.tool("", "env", "NATS_URL="+url, "go", "run", "../docs/clients"), "go-1 negative")
	h.awaitLearned(2, 2)
}

// bentoConfig has the keys of Bento's reference that the manual's config may use.
type bentoConfig struct {
	Input struct {
		Broker struct {
			Inputs []struct {
				Kafka *struct {
					Brokers []string `yaml:"seed_brokers"`
					Topics  []string
					Group   string `yaml:"consumer_group"`
				} `yaml:"kafka_franz"`
				HTTP *struct{ Address, Path string } `yaml:"http_server"`
			}
		}
	}
	Pipeline struct{ Processors []struct{ Mapping string } }
	Output   struct {
		JetStream struct {
			URLs    []string
			Subject string
		} `yaml:"nats_jetstream"`
	}
}

func TestTheManualsBentoConfigFitsADefaultFeed(t *testing.T) {
	var bento bentoConfig
	decoder := yaml.NewDecoder(bytes.NewReader(must(os.ReadFile("../docs/clients/bento.yaml"))))
	decoder.KnownFields(true)
	check(t, decoder.Decode(&bento))
	feed := config.NewFeed(config.DefaultFeed)
	if subject := bento.Output.JetStream.Subject; subject != feed.InputSubjects()[0] {
		t.Error("it publishes to", subject)
	}
	for _, field := range []string{feed.Input.ID, feed.Input.Text[0]} {
		if !strings.Contains(bento.Pipeline.Processors[0].Mapping, "root."+field+" = ") {
			t.Error("it does not set", field)
		}
	}
}

func TestABodyThatIsNotUTF8IsRefusedWithItsLine(t *testing.T) {
	h := withEmbedded(t, "")
	const body = `{"text": "fine", "label": "positive"}` + "\n" + "{\"text\": \"caf\xe9\", \"label\": \"positive\"}"
	for _, resource := range []string{"classify", "texts", "labels"} {
		status, reply := h.http("POST", feedAPI+resource, h.api.Token, body)
		h.equal(status, http.StatusBadRequest)
		h.contains(reply, "line 2 is not UTF-8")
	}
}

func TestAnLLMThatNamesNoLabelIsAProblem(t *testing.T) {
	llm := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"choices": [{"message": {"content": "I cannot say."}}]}`)
	}))
	t.Cleanup(llm.Close)
	h := withEmbedded(t, fmt.Sprintf("[feeds.default]\nmethod = 'zero-shot'\nllm = %q\nprompt.model = 'm'", llm.URL))
	_, reply := h.http("POST", feedAPI+"classify", h.api.Token, strings.Repeat(`{"text": "great"}`+"\n", 6))
	h.equal(strings.Count(reply, `"label":null,"reason":"no answer"`), 6)
	h.equal(h.status().LLM.Unanswered, uint64(6))
	h.contains(h.readiness(), "no label to 6 of its last 6 texts")
}
