package llm

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"labeltide/kernels/devicetest"
	"labeltide/learn/prompt"
)

// A chatRequest is what the mocks look at.
type chatRequest struct {
	Messages       []struct{ Content string }
	MaxTokens      int    `json:"max_tokens"`
	Effort         string `json:"reasoning_effort"`
	ResponseFormat any    `json:"response_format"`
	Logprobs       bool
}

// mockServer refuses a request if the message that it is to reply with is empty.
func mockServer(t *testing.T, message func(chatRequest) string) *server {
	t.Helper()
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request chatRequest
		must(0, json.NewDecoder(r.Body).Decode(&request))
		if reply := message(request); reply == "" {
			w.WriteHeader(http.StatusBadRequest)
		} else {
			fmt.Fprintf(w, `{"choices": [{"message": %s, "logprobs": null}]}`, reply)
		}
	}))
	t.Cleanup(mock.Close)
	s := must(newServer(Options{Name: mock.URL, Model: "m", Timeout: time.Minute}, slog.New(slog.NewTextHandler(t.Output(), nil))))
	t.Cleanup(s.Close)
	return s
}

// thinksFirst has an answer only if it has the tokens for its thoughts too.
func thinksFirst(r chatRequest) string {
	if r.MaxTokens < 200 {
		return `{"content": null, "reasoning": "It might be a, or"}`
	}
	return `{"content": "b", "reasoning": "It might be a, or not."}`
}

func TestServersAreAskedAsTheyAllow(t *testing.T) {
	for name, c := range map[string]struct {
		message func(chatRequest) string
		want    dialect
	}{
		"gpt-oss on Ollama thinks all the same": {thinksFirst, dialect{effort: "low", constrained: true, mayThink: true}},
		"gpt-oss on vLLM refuses not to think": {func(r chatRequest) string {
			if r.Effort == "none" {
				return ""
			}
			return thinksFirst(r)
		}, dialect{effort: "low", constrained: true, mayThink: true}},
		"thoughts are left in the content": {func(r chatRequest) string {
			if r.MaxTokens < 200 {
				return `{"content": "<think>Is it a"}`
			}
			return `{"content": "<think>Is it a? No.</think>\n\nb"}`
		}, dialect{effort: "low", constrained: true, mayThink: true}},
		"every option is refused": {func(r chatRequest) string {
			if r.Effort != "" || r.Logprobs || r.ResponseFormat != nil {
				return ""
			}
			return `{"content": "B."}`
		}, dialect{}},
	} {
		s := mockServer(t, c.message)
		scores := must(s.Score(t.Context(), prompt.Question{Prompts: []string{"?"}, Answers: []string{"a", "b"}}))
		devicetest.MustBeClose(t, name, scores[0], []float32{0.05, 0.95}, 1e-6)
		if got := *s.dialect.Load(); got != c.want || s.HasLikelihoods() {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestManyRepliesWithoutALabelAreAProblemUntilTheyStop(t *testing.T) {
	s := mockServer(t, func(r chatRequest) string { return fmt.Sprintf(`{"content": %q}`, r.Messages[0].Content) })
	echo := func(reply string, times int) []float32 {
		q := prompt.Question{Prompts: slices.Repeat([]string{reply}, times), Answers: []string{"yes", "no"}}
		return must(s.Score(t.Context(), q))[0]
	}
	if scores := echo("Hard to say", 4); scores != nil || s.Info().Problem != "" {
		t.Error(scores, s.Info())
	}
	echo("", 1)
	if info := s.Info(); !strings.Contains(info.Problem, "no label to 5 of its last 5") {
		t.Error(info)
	}
	echo("yes", 16)
	if info := s.Info(); info.Problem != "" || info.Unanswered != 5 {
		t.Error(info)
	}
}

func written(token string, chances map[string]float64) writtenToken {
	t := writtenToken{listedToken: listedToken{Token: token, Logprob: math.Log(chances[token])}}
	for other, chance := range chances {
		t.Top = append(t.Top, listedToken{Token: other, Logprob: math.Log(chance)})
	}
	return t
}

func TestLogprobsBecomeScores(t *testing.T) {
	tokens := []writtenToken{
		written("against", map[string]float64{"against": 1}), // a thought
		written(`"`, map[string]float64{"The": 0.9, `"`: 0.1}),
		written("against", map[string]float64{"against": 0.3, "Against": 0.1, "in": 0.1, "inside": 0.2, "maybe": 0.3}),
		written(`"`, map[string]float64{`"`: 0.6, " mand": 0.2, " it": 0.2}),
	}
	scores := scoresFromLogprobs(tokens, []string{"against", "against mandates", "in favour", "in doubt"}, 0)
	devicetest.MustBeClose(t, "scores", scores, []float32{0.6, 0.2, 0.1, 0.1}, 1e-6)
}

func TestScoresFromAnyLogprobsSumToOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	answers := []string{"a", "ab", "abc", "b c", "ba"}
	pieces := []string{"a", "b", "c", "ab", " c", "A", `"`, "", "x"}
	for range 2000 {
		answer := random.IntN(len(answers))
		var tokens []writtenToken
		for _, letter := range `"` + answers[answer] + `"` {
			chances := map[string]float64{string(letter): random.Float64()}
			for range random.IntN(5) {
				chances[pieces[random.IntN(len(pieces))]] = math.Pow(random.Float64(), 30)
			}
			tokens = append(tokens, written(string(letter), chances))
		}
		scores := scoresFromLogprobs(tokens, answers, answer)
		var sum float32
		for _, score := range scores {
			sum += score
		}
		if !(math.Abs(float64(sum)-1) < 1e-5) || slices.Min(scores) < 0 {
			t.Fatal(tokens, scores)
		}
	}
}

func FuzzCompletion(f *testing.F) {
	f.Add(`{"message": {"content": "\"b\""}, "logprobs": {"content": [{"token": "b", "bytes": [98], "logprob": -9999, "top_logprobs": [{"token": "a"}]}]}}`)
	f.Fuzz(func(t *testing.T, reply string) {
		var c completion
		_ = json.Unmarshal([]byte(reply), &c) // What it has read so far will do.
		for _, score := range c.scores([]string{"a", "b", "b 語", "*"}) {
			if !(score >= 0 && score <= 1.0001) {
				t.Error(score)
			}
		}
	})
}
