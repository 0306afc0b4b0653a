// Package prompt asks a language model for labels.
package prompt

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"
	"unicode"
	"unicode/utf8"

	"labeltide/learn"
)

// An LLM is safe for concurrent use.
type LLM interface {
	// Score returns, for each prompt, the probability of each answer, or nothing if the model gave no answer to it.
	// After an error, it may return those of the first few.
	Score(ctx context.Context, q Question) ([][]float32, error)
	// HasLikelihoods is false for a model that only names its answer.
	HasLikelihoods() bool
}

// A Question is prompts that start alike, and the answers to choose among.
type Question struct {
	Shared           string
	Prompts, Answers []string
}

// Settings say what a prompt holds.
type Settings struct {
	Task     string `cbor:"Task"`
	Template string `cbor:"Template"` // or empty for the default
	Examples int    `cbor:"Examples"` // of each class
	MaxBytes int    `cbor:"MaxBytes"` // of a text
}

// DefaultTemplate follows table 9 of Chuang et al. (2023). What comes after the text costs time for each one, so it is short.
const DefaultTemplate = `{{or .Task "What is the label of the text?"}} Answer with exactly one of these labels:
{{range .Labels}}- {{.Name}}{{with .Description}}: {{.}}{{end}}
{{end}}
{{range .Examples}}Text: {{.Text}}
{{with .Target}}About: {{.}}
{{end}}Label: {{.Label}}

{{end}}Text: {{.Text}}
{{with .Target}}About: {{.}}
{{end}}Label:`

// Fields are what a template is given.
type Fields struct {
	Task         string
	Labels       []Label
	Examples     []Shown
	Text, Target string
}

// A Label is one that the model may answer with.
type Label struct{ Name, Description string }

// A Shown example is part of the prompt.
type Shown struct{ Text, Target, Label string }

// Parse checks a template.
func Parse(text string) (*template.Template, error) {
	if text == "" {
		text = DefaultTemplate
	}
	t, err := template.New("prompt").Parse(strings.TrimRight(text, "\r\n"))
	if err != nil {
		return nil, err
	}
	var out strings.Builder
	const mark = "\x01"
	fields := Fields{"task", []Label{{"a", "b"}}, []Shown{{"c", "d", "a"}}, mark, "e"}
	if err := t.Execute(&out, fields); err != nil {
		return nil, err
	} else if !strings.Contains(out.String(), mark) {
		return nil, errors.New("it never shows {{.Text}}")
	}
	return t, nil
}

// A Prompter has one set of examples. It is safe for concurrent use.
type Prompter struct {
	llm      LLM
	template *template.Template
	fields   Fields
	maxBytes int
	// Typical texts show how the model leans. Set them before the first call of Advise.
	Typical []learn.Example

	mu          sync.Mutex
	calibration *calibration // nil before the first call of Advise, and after one has failed
}

// New takes settings that have been checked.
func New(llm LLM, settings Settings, labels []Label, examples []learn.Example) *Prompter {
	const allBytes, fewestBytes = 3000, 100 // of the examples, and of one
	p := &Prompter{llm: llm, fields: Fields{Task: settings.Task}, maxBytes: settings.MaxBytes}
	p.template, _ = Parse(settings.Template)
	taken := map[string]bool{}
	for _, label := range labels {
		taken[label.Name] = true
	}
	for _, label := range labels {
		if spoken := strings.ReplaceAll(label.Name, "_", " "); !taken[spoken] && strings.TrimSpace(spoken) != "" { // A model knows words better.
			label.Name = spoken
			taken[spoken] = true
		}
		p.fields.Labels = append(p.fields.Labels, Label{asText(label.Name, learn.MaxLabelBytes), label.Description})
	}
	examples = examples[:min(len(examples), allBytes/fewestBytes)]
	for _, e := range examples {
		limit := min(settings.MaxBytes, allBytes/len(examples))
		p.fields.Examples = append(p.fields.Examples, Shown{asText(e.Text, limit), asText(e.Target, fewestBytes), p.fields.Labels[e.Class].Name})
	}
	return p
}

// marker matches what a chat template or a tokenizer could take for one of its own, such as <|im_end|>, </s> or [INST].
var marker = regexp.MustCompile(`<[^\s<>]{1,60}>|\[/?[A-Z_]{3,40}\]|\[gMASK\]`)

// asText makes users' text one line without markers, so that it cannot pose as a part of the prompt. It cuts between
// characters.
func asText(s string, limit int) string {
	if len(s) > limit {
		for limit > 0 && !utf8.RuneStart(s[limit]) {
			limit--
		}
		s = s[:limit]
	}
	s = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(s, " "), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	return marker.ReplaceAllStringFunc(s, func(m string) string { return m[:1] + " " + m[1:] })
}

func (p *Prompter) render(text, target string) (string, error) {
	const targetBytes = 200
	var out strings.Builder
	fields := p.fields
	fields.Text = asText(text, p.maxBytes)
	fields.Target = asText(target, targetBytes)
	if err := p.template.Execute(&out, fields); err != nil {
		return "", fmt.Errorf("the prompt's template: %w", err)
	}
	return out.String(), nil
}

// Question returns what the model is asked about some texts.
func (p *Prompter) Question(texts []learn.Example) (q Question, err error) {
	for _, e := range slices.Concat([]learn.Example{{Text: "a"}, {Text: "b", Target: "b"}}, texts) {
		prompt, err := p.render(e.Text, e.Target)
		if err != nil {
			return q, err
		}
		q.Prompts = append(q.Prompts, prompt)
	}
	n := 0
	for a, b := q.Prompts[0], q.Prompts[1]; n < min(len(a), len(b)) && a[n] == b[n]; {
		n++
	}
	q.Shared = strings.ToValidUTF8(q.Prompts[0][:n], "")
	q.Prompts = q.Prompts[2:]
	for _, label := range p.fields.Labels {
		q.Answers = append(q.Answers, label.Name)
	}
	return q, nil
}
