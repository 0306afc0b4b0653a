package multilabel

import (
	"context"
	"fmt"
	"slices"

	"labeltide/learn"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/logistic"
	"labeltide/learn/method/base"
	"labeltide/learn/prompt"
)

func encoderTeacher(settings *base.Settings, env base.Env) *learn.Teacher {
	const bytesPerToken, mostUnread = 4, 0.4
	maxTokens := settings.BERT.MaxTokens
	consult := func(_ context.Context, chosen []*learn.Prediction) error {
		var readable []*learn.Prediction
		var texts []bert.Tokens
		for _, p := range chosen {
			allowed := p.Allowed()
			tokens := env.Encoder.Tokenize(allowed.Text, allowed.Target, maxTokens, bert.KeepEnds)
			if env.Encoder.Unread(tokens) < mostUnread {
				readable = append(readable, p)
				texts = append(texts, tokens)
			}
		}
		for i, x := range env.Encoder.Embed(texts) {
			readable[i].Embedding = x
		}
		return nil
	}
	return &learn.Teacher{Name: learn.ByEncoder, Share: settings.TeacherShare, MaxBytes: bytesPerToken * maxTokens, Consult: consult}
}

// notAsked is the advice on a label that the LLM was not asked about.
const notAsked = -1

// newPrompters returns one for each label, which asks for a yes or a no.
func newPrompters(settings *base.Settings, llm prompt.LLM) (prompters []*prompt.Prompter) {
	for class, name := range settings.Names() {
		asking := settings.Prompt
		asking.Task = fmt.Sprintf("%s Does the label %q apply to the text?", asking.Task, settings.Labels[class])
		answers := []prompt.Label{{Name: "yes", Description: "the text has to do with " + name}, {Name: "no", Description: "it does not"}}
		prompters = append(prompters, prompt.New(llm, asking, answers, nil))
	}
	return prompters
}

// llmTeacher leaves in each text's advice the LLM's chance of a yes for some of the labels.
func llmTeacher(settings *base.Settings, prompters []*prompt.Prompter, m *model) *learn.Teacher {
	consult := func(ctx context.Context, chosen []*learn.Prediction) error {
		advice := make([][]float32, len(chosen))
		for i := range advice {
			advice[i] = slices.Repeat([]float32{notAsked}, len(prompters))
		}
		for class, prompter := range prompters {
			var places []int
			var questions []*learn.Prediction
			for i, p := range chosen {
				if m.isWorthAsking(p, class) {
					places = append(places, i)
					questions = append(questions, &learn.Prediction{Input: p.Input})
				}
			}
			if len(questions) == 0 {
				continue
			}
			if err := prompter.Advise(ctx, questions); err != nil {
				return err
			}
			for n, i := range places {
				advice[i][class] = questions[n].Advice[0]
			}
		}
		for i, p := range chosen {
			p.Advice = advice[i]
		}
		return nil
	}
	return &learn.Teacher{Name: learn.ByLLM, Share: settings.LLMShare, MaxBytes: settings.Prompt.MaxBytes, Consult: consult}
}

// isWorthAsking reports whether a class is among a text's likeliest, or has too few examples for its score to say.
func (m *model) isWorthAsking(p *learn.Prediction, class int) bool {
	likelier := 0
	for _, score := range p.Scores {
		if score > p.Scores[class] {
			likelier++
		}
	}
	return likelier < m.llm.MostAsked || m.Sizes[class] == 0
}

// takeAdvice moves a text's log-odds toward the LLM's, the further the fewer examples a label has. It reports whether there was any.
func (m *model) takeAdvice(p *learn.Prediction) bool {
	if len(p.Advice) != len(p.Scores) {
		return false
	}
	for class, chance := range p.Advice {
		if chance == notAsked {
			continue
		}
		advised := min(m.llm.MostLogit, max(-m.llm.MostLogit, logistic.Logit(chance)))
		weight := between(1, m.llm.LeastWeight, float32(m.Sizes[class]), m.llm.HalfBelieved)
		p.Scores[class] += weight * (advised - p.Scores[class])
	}
	return true
}
