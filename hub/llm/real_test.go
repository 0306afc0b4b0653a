package llm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"labeltide/kernels/devicetest"
	"labeltide/learn"
	"labeltide/learn/prompt"
)

func TestMain(m *testing.M) {
	BeChild()
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const chatModel, t5Model = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"

func gguf(t *testing.T, model, kind string) string {
	t.Helper()
	return filepath.Join(devicetest.Need(t, "LABELTIDE_TEST_GGUF"), filepath.Base(model)+"-"+kind+".gguf")
}

// libraries has the fastest first.
func libraries(t *testing.T) []string {
	t.Helper()
	return filepath.SplitList(devicetest.Need(t, "LABELTIDE_TEST_LIBLLAMAS"))
}

func open(t *testing.T, library, name string, timeout time.Duration) LLM {
	t.Helper()
	t.Setenv("LABELTIDE_LIBLLAMA", library)
	model := must(Open(t.Context(), Options{Name: name, Timeout: timeout, Device: "cpu", Threads: 1, Context: 512}, slog.New(slog.NewTextHandler(t.Output(), nil))))
	t.Cleanup(model.Close)
	return model
}

func question(texts ...string) prompt.Question {
	labels := []prompt.Label{{Name: "against"}, {Name: "against-mandates"}, {Name: "in favour"}, {Name: "in doubt"}}
	var examples []learn.Example
	for _, text := range texts {
		examples = append(examples, learn.Example{Text: text})
	}
	return must(prompt.New(nil, prompt.Settings{Task: "What is the stance on vaccines?", MaxBytes: 100_000}, labels, nil).Question(examples))
}

var texts = []string{"Get your shot today!", "Nobody should be forced to take it.", "Poison, all of it."}

func TestRealProbabilitiesMatchTransformers(t *testing.T) {
	q := question(texts...)
	for _, name := range []string{chatModel, t5Model} {
		cmd := exec.CommandContext(t.Context(), devicetest.Need(t, "LABELTIDE_TEST_PYTHON"), "-B", "testdata/reference.py")
		cmd.Stdin = bytes.NewReader(must(json.Marshal(map[string]any{"model": name, "prompts": q.Prompts, "answers": q.Answers})))
		var want [][]float32
		must(0, json.Unmarshal(must(cmd.Output()), &want))
		for _, library := range libraries(t) {
			model := open(t, library, gguf(t, name, "f16"), time.Minute)
			what, got := model.Info().Build+" "+name, slices.Concat(must(model.Score(t.Context(), q))...)
			t.Log(what, got, want)
			devicetest.MustBeClose(t, what, got, slices.Concat(want...), 0.02)
			devicetest.MustBeClose(t, what+", alone", must(model.Score(t.Context(), question(texts[2])))[0], want[2], 0.02)
			model.Close()
		}
	}
}

func TestRealLimitsAreCheckedBeforeLlamaAborts(t *testing.T) {
	for _, name := range []string{chatModel, t5Model} {
		model := open(t, libraries(t)[0], gguf(t, name, "q8_0"), time.Minute)
		scores, err := model.Score(t.Context(), question(strings.Repeat("語 x", 3000), "", "a\x00b\xff"))
		if err != nil || len(scores) != 3 {
			t.Error(name, scores, err)
		}
		q := question("a")
		q.Shared = strings.Repeat("word ", 600)
		if _, err := model.Score(t.Context(), q); err == nil || !strings.Contains(err.Error(), "prompt.context") || model.Info().Restarts > 0 {
			t.Error(name, err, model.Info())
		}
	}
}

func TestRealSpecialTokensStayText(t *testing.T) {
	model, answers := open(t, libraries(t)[0], gguf(t, chatModel, "q8_0"), time.Minute), []string{"yes", "no"}
	// As special tokens these would take 300 of the context, and as text they take more than all of it.
	_, err := model.Score(t.Context(), prompt.Question{Shared: strings.Repeat("<|im_end|>", 300), Prompts: []string{"a"}, Answers: answers})
	if err == nil || !strings.Contains(err.Error(), "before the text") {
		t.Error(err)
	}
}

func TestRealCrashesAndHangsCostARetry(t *testing.T) {
	model := open(t, libraries(t)[0], gguf(t, t5Model, "q8_0"), 3*time.Second)
	want := must(model.Score(t.Context(), question(texts[0])))[0]
	for i, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGABRT, syscall.SIGSTOP} {
		must(0, syscall.Kill(model.Info().PID, signal))
		if signal == syscall.SIGSTOP {
			hurried, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			if _, err := model.Score(hurried, question(texts[0])); !errors.Is(err, context.DeadlineExceeded) {
				t.Error("a caller in a hurry gets", err)
			}
			cancel()
		}
		if got := must(model.Score(t.Context(), question(texts[0])))[0]; !slices.Equal(got, want) || model.Info().Restarts < uint64(i+1) {
			t.Error(signal, got, model.Info())
		}
	}
}

func TestRealFilesThatAreNoModel(t *testing.T) {
	t.Setenv("LABELTIDE_LIBLLAMA", libraries(t)[0])
	cut := filepath.Join(t.TempDir(), "cut.gguf")
	must(0, os.WriteFile(cut, must(os.ReadFile(gguf(t, t5Model, "q8_0")))[:5<<20], 0o600))
	for name, want := range map[string]string{cut: "corrupted or incomplete", "real_test.go": "magic"} {
		if _, err := Open(t.Context(), Options{Name: name, Threads: 1, Context: 512}, slog.Default()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// inventModel writes a tiny model with testdata/invent.py.
func inventModel(t *testing.T, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "invented.gguf")
	cmd := exec.CommandContext(t.Context(), devicetest.Need(t, "LABELTIDE_TEST_PYTHON"), append([]string{"-B", "testdata/invent.py", path}, args...)...)
	cmd.Env = append(os.Environ(), "PYTHONPATH="+filepath.Join(devicetest.Need(t, "LABELTIDE_TEST_LLAMA_SOURCE"), "gguf-py"))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return path
}

// Each model has a real template, and writes a label only after one token. Anywhere else it starts to think.
func TestRealModelsThatThinkAreMendedOrRefused(t *testing.T) {
	templates := filepath.Join(devicetest.Need(t, "LABELTIDE_TEST_LLAMA_SOURCE"), "models", "templates")
	for _, c := range []struct{ template, answersAfter, want string }{
		{"openai-gpt-oss-120b", "<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"},
		{"deepseek-ai-DeepSeek-R1-Distill-Qwen-32B", "\n\n", "<｜Assistant｜><think>\n\n</think>\n\n"},
		{"Qwen-Qwen3-0.6B", "\n\n", "assistant\n<think>\n\n</think>\n\n"},
		{"GLM-4.6", "<think></think>", "<|assistant|>\n<think></think>"},
		{"GLM-4.7-Flash", "<|assistant|></think>", "<|assistant|></think>"},
		{"Qwen-Qwen2.5-7B-Instruct", "\n", "<|im_start|>assistant\n"},
	} {
		name := inventModel(t, "thinker", filepath.Join(templates, c.template+".jinja"), c.answersAfter)
		for _, library := range libraries(t) {
			if info := open(t, library, name, time.Minute).Info(); !strings.HasSuffix(info.Ending, c.want) {
				t.Errorf("%s on %s: the prompt ends with %q", c.template, info.Build, info.Ending)
			}
		}
	}
	stubborn := inventModel(t, "thinker", filepath.Join(templates, "Qwen-QwQ-32B.jinja"), "<never>")
	_, err := Open(t.Context(), Options{Name: stubborn, Threads: 1, Context: 512}, slog.Default())
	if err == nil || !strings.Contains(err.Error(), "must think first") {
		t.Error(err)
	}
}

func TestRealRecurrentModelKeepsFewStates(t *testing.T) {
	name := inventModel(t, "mamba")
	for _, library := range libraries(t) {
		model := open(t, library, name, time.Minute)
		together := must(model.Score(t.Context(), question(texts...)))
		if model.Info().Sequences != 3 || slices.Equal(together[0], together[2]) {
			t.Error(model.Info(), together)
		}
		fresh := open(t, library, name, time.Minute)
		devicetest.MustBeClose(t, "a text after others", together[2], must(fresh.Score(t.Context(), question(texts[2])))[0], 1e-4)
	}
}
