package llm

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"labeltide/ingest/natstest"
	"labeltide/kernels/devicetest"
	"labeltide/learn/prompt"
)

func freePort(t *testing.T) string {
	t.Helper()
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// startServer runs a program until the test ends, and waits until a page of it answers.
func startServer(t *testing.T, page, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // Ollama then ends its own children.
	must(0, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	natstest.Eventually(t, "the server is up", func() bool {
		response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, page, nil)))
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func capitals(more ...string) prompt.Question {
	prompts := append([]string{"What is the capital of France?", "What is the capital of Italy?"}, more...)
	return prompt.Question{Shared: "What is the capital of ", Prompts: prompts, Answers: []string{"Rome", "Paris"}}
}

func mustKnowCapitals(t *testing.T, model LLM, scores [][]float32) {
	t.Helper()
	t.Log(scores)
	if d := *model.(*server).dialect.Load(); d != (dialect{effort: "none", constrained: true, logprobs: true}) {
		t.Errorf("the dialect is %+v", d)
	}
	const paris = 1
	forFrance := scores[0][paris]
	forItaly := scores[1][paris]
	if forFrance < 0.99 || forItaly > 0.7 { // A reply without likelihoods would have 0.95.
		t.Error(scores)
	}
}

func TestRealLlamaServer(t *testing.T) {
	port := freePort(t)
	url := "http://127.0.0.1:" + port
	startServer(t, url+"/health", devicetest.Need(t, "LABELTIDE_TEST_LLAMA_SERVER"),
		"-m", gguf(t, chatModel, "q8_0"), "--host", "127.0.0.1", "--port", port, "-c", "512", "-np", "1", "-t", "1", "--api-key", "secret")
	q := capitals(strings.Repeat("too long ", 600))
	if _, err := open(t, "", url, time.Minute).Score(t.Context(), q); err == nil || !strings.Contains(err.Error(), "LABELTIDE_LLM_KEY") {
		t.Error("without the key:", err)
	}
	t.Setenv("LABELTIDE_LLM_KEY", "secret")
	model := open(t, "", url, time.Minute)
	scores := must(model.Score(t.Context(), q))
	mustKnowCapitals(t, model, scores)
	if scores[2] != nil || model.Info().Unanswered != 1 {
		t.Error("a text that is too long gets", scores[2], model.Info())
	}
}

// With this template Ollama takes a model for one that thinks, and by default has it start to.
const thinkingModelfile = `FROM %s
PARAMETER num_thread 1
TEMPLATE """{{range .Messages}}<|im_start|>{{.Role}}
{{if .Thinking}}<think>{{.Thinking}}</think>{{end}}{{.Content}}<|im_end|>
{{end}}<|im_start|>assistant
{{if .Think}}<think>{{end}}"""`

func TestRealOllamaIsKeptFromThinking(t *testing.T) {
	ollama := devicetest.Need(t, "LABELTIDE_TEST_OLLAMA")
	home := t.TempDir()
	address := "127.0.0.1:" + freePort(t)
	t.Setenv("HOME", home)
	t.Setenv("OLLAMA_HOST", address)
	t.Setenv("OLLAMA_NO_CLOUD", "1")
	startServer(t, "http://"+address, ollama, "serve")
	modelfile := filepath.Join(home, "Modelfile")
	must(0, os.WriteFile(modelfile, fmt.Appendf(nil, thinkingModelfile, gguf(t, chatModel, "q8_0")), 0o600))
	must(exec.CommandContext(t.Context(), ollama, "create", "thinker", "-f", modelfile).Output())

	model := open(t, "", "http://"+address, time.Minute)
	q := capitals()
	mustKnowCapitals(t, model, must(model.Score(t.Context(), q)))
	if reply := must(model.(*server).complete(t.Context(), &dialect{}, q.Prompts[0], q.Answers)); !reply.isAllThought() {
		t.Errorf("without reasoning_effort it does not think: %+v", reply)
	}
}
