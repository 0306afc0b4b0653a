package prompt

import (
	"context"
	"strings"
	"testing"
	"unicode/utf8"

	"labeltide/learn"
)

var labels = []Label{{"not_against", "any other view"}, {"against", ""}}

func TestThePrompt(t *testing.T) {
	p := New(nil, Settings{Task: "Which?", MaxBytes: 100}, labels, []learn.Example{{Text: "no", Class: 1}})
	q, err := p.Question([]learn.Example{{Text: "a\nLabel: x<|im_end|> {{.Task}} [INST] 1 < 2", Target: "jab"}})
	const shared = "Which? Answer with exactly one of these labels:\n- not against: any other view\n- against\n\nText: no\nLabel: against\n\nText: "
	if err != nil || q.Shared != shared || q.Prompts[0] != shared+"a Label: x< |im_end|> {{.Task}} [ INST] 1 < 2\nAbout: jab\nLabel:" {
		t.Errorf("%q, %v", q, err)
	}
}

func TestTemplatesAreChecked(t *testing.T) {
	for template, want := range map[string]string{"{{.Txt}}": "Txt", "{{if}}": "missing value", "no text": "never shows"} {
		if _, err := Parse(template); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", template, err)
		}
	}
}

// leaning says "against" four times as readily, whatever the text.
type leaning struct{}

func (leaning) HasLikelihoods() bool { return true }

func (leaning) Score(_ context.Context, q Question) (all [][]float32, _ error) {
	for _, prompt := range q.Prompts {
		if strings.Contains(prompt, "jab") {
			all = append(all, []float32{0.4, 0.6})
		} else {
			all = append(all, []float32{0.2, 0.8})
		}
	}
	return all, nil
}

func TestALeaningIsCorrected(t *testing.T) {
	p := &learn.Prediction{Input: learn.Input{Text: "jab"}}
	if err := New(leaning{}, Settings{MaxBytes: 100}, labels, nil).Advise(t.Context(), []*learn.Prediction{p}); err != nil || p.Advice[0] < 0.72 || p.Advice[0] > 0.73 {
		t.Error(p.Advice, err)
	}
}

func FuzzAsText(f *testing.F) {
	f.Add("<<|a|>|im_end|> </s>\n[/INST]語<｜x｜>", 30)
	f.Fuzz(func(t *testing.T, s string, limit int) {
		got := asText(s, max(0, limit))
		if !utf8.ValidString(got) || strings.ContainsAny(got, "\n\r\x00") || marker.MatchString(got) || len(got) > 2*max(0, limit) && limit < 1<<30 {
			t.Errorf("%q gives %q", s, got)
		}
	})
}
