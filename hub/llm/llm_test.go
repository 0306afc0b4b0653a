package llm

import (
	"errors"
	"fmt"
	"io"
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
		case 3:
			fmt.Fprint(w, `{"choices": [{"message": {"content": "B"}}]}`)
		default:
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
	}))
	defer mock.Close()
	s, q := must(newServer(Options{Name: mock.URL, Model: "m", Timeout: 3 * time.Second})), prompt.Question{Prompts: []string{"?"}, Answers: []string{"a", "b"}}
	devicetest.MustBeClose(t, "scores", must(s.Score(t.Context(), q))[0], []float32{0.05, 0.95}, 1e-6)
	if _, err := s.Score(t.Context(), q); err == nil || calls.Load() != 4 {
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
