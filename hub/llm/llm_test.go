package llm

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"labeltide/kernels/devicetest"
	"labeltide/learn"
	"labeltide/learn/prompt"
	"labeltide/native"
)

func TestAReplyIsMappedBackToALabel(t *testing.T) {
	answers := []string{"against", "not-against", "against mandates", "c", "c++"}
	for reply, want := range map[string]int{
		"Against.": 0, "The stance is: 'not against'": 1, "**NOT_AGAINST**, not against": 1, "against mandates, I think": 2,
		"C++": 4, "I cannot say": -1, "": -1, "againstness": -1,
	} {
		if got := named(reply, answers); got != want {
			t.Errorf("%q names %d, want %d", reply, got, want)
		}
	}
}

func TestAServerIsTriedAgain(t *testing.T) {
	defer func(pause time.Duration) { retryPause = pause }(retryPause)
	retryPause = time.Millisecond
	var calls atomic.Int32
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch calls.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that the client has given up.
			<-r.Context().Done()
		case 3, 4:
			fmt.Fprint(w, `{"choices": [{"message": {"content": "B"}}]}`)
		default:
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
	}))
	defer mock.Close()
	s, q := must(newServer(Options{Name: mock.URL, Model: "m", Timeout: time.Second}, slog.Default())), prompt.Question{Prompts: []string{"?"}, Answers: []string{"a", "b"}}
	devicetest.MustBeClose(t, "scores", must(s.Score(t.Context(), q))[0], []float32{0.05, 0.95}, 1e-6)
	if _, err := s.Score(t.Context(), q); err == nil || calls.Load() != 5 {
		t.Error("a redirect gives", err, "after", calls.Load())
	}
}

func TestAnswersThatShareTokens(t *testing.T) {
	answers := [][]int32{{0}, {0, 1, 1}, {2, 0, 1}, {2, 0, 2}}
	forks, scores := forksOf(answers, []int{0, 1, 2, 3}, nil), []float32{1, 1, 1, 1}
	for _, f := range forks {
		f.weigh(scores, []float32{0, 0, 0, 0})
	}
	if devicetest.MustBeClose(t, "scores", scores, []float32{0.375, 0.125, 0.25, 0.25}, 1e-6); len(forks) != 3 {
		t.Error(forks)
	}
}

func TestAnUnknownLibraryIsRefused(t *testing.T) {
	if _, err := recognise(&native.LlamaDefaults{}, &native.LlamaDefaults{}); err == nil || !strings.Contains(err.Error(), "b9222") {
		t.Error(err)
	}
	t.Setenv("LABELTIDE_LIBLLAMA", "libm.so.6")
	if _, err := Probe(t.Context()); err == nil || errors.Is(err, ErrNoLibrary) || !strings.Contains(err.Error(), "builds that work") {
		t.Error(err)
	}
}

func FuzzNamed(f *testing.F) {
	f.Add("Label: Against mandates.", "against-mandates")
	f.Add("👍", "👍")
	f.Fuzz(func(t *testing.T, reply, answer string) {
		exact := learn.Fold(reply) == learn.Fold(answer) // A label need not have a word in it.
		if class := named(reply, []string{"against", answer}); class > 1 || exact && class < 0 || !exact && class >= 0 && len(words(reply)) == 0 {
			t.Error(class)
		}
	})
}

func TestLayersThatDoNotFitStayOnTheHost(t *testing.T) {
	const log = "print_info: n_layer               = 32\n"
	var tried []int
	for layers, more := fewerLayers(allLayers, log); more; layers, more = fewerLayers(layers, log) {
		tried = append(tried, layers)
	}
	if fmt.Sprint(tried) != "[28 24 20 16 12 8 4 0]" {
		t.Error(tried)
	}
	if _, more := fewerLayers(allLayers, "invalid magic"); more {
		t.Error("a file that is no model is tried again")
	}
}

func TestEveryGPUInUseIsNamed(t *testing.T) {
	const log = `load_tensors: offloaded 20/33 layers to GPU
load_tensors:   CPU_Mapped model buffer size =  1981.00 MiB
load_tensors:        CUDA0 model buffer size =  1200.00 MiB
load_tensors:        CUDA2 model buffer size =  1300.00 MiB`
	gpus := gpusAmong([]string{"CUDA0", "CUDA1", "CUDA2", "BLAS", "CPU"})
	if got := placement(log, gpus); got != "CUDA0 and CUDA2, 20 of 33 layers" {
		t.Error(got)
	}
	t.Setenv("CUDA_VISIBLE_DEVICES", "4,7")
	for device, want := range map[string]string{"cuda": "4", "cuda:1": "7", "cpu": ""} {
		if env := childEnvironment(device); env[len(env)-1] != "CUDA_VISIBLE_DEVICES="+want {
			t.Error(device, env[len(env)-1])
		}
	}
}
