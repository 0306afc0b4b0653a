package multilabel

import (
	"context"
	"fmt"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/logistic"
	"labeltide/learn/method/base"
	"labeltide/learn/prompt"
)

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

// An ownHead is the classification head that the encoder came with. Its logits follow each embedding.
type ownHead struct {
	classes []int // the feed's class for each of its own, or learn.NoClass; empty without a head
	isMulti bool
}

func newOwnHead(settings *base.Settings, env base.Env) (h ownHead) {
	for _, label := range settings.HeadLabels {
		h.classes = append(h.classes, slices.Index(settings.Labels, label))
		h.isMulti = env.Classifier.IsMultiLabel
	}
	return h
}

// plain returns an embedding without the logits.
func (h ownHead) plain(embedding []float32) []float32 {
	return embedding[:len(embedding)-len(h.classes)]
}

// logits sets z to its log-odds less the usual ones, for the classes that it knows.
func (h ownHead) logits(z, embedding, odds []float32) {
	if len(h.classes) == 0 {
		return
	}
	own := slices.Clone(embedding[len(h.plain(embedding)):])
	if !h.isMulti {
		kernels.Softmax(own)
		for i, chance := range own {
			own[i] = logistic.Logit(chance)
		}
	}
	for i, class := range h.classes {
		isFirst := slices.Index(h.classes, class) == i // Several of its labels may be one of the feed's.
		if class != learn.NoClass && (isFirst || own[i]-odds[class] > z[class]) {
			z[class] = own[i] - odds[class]
		}
	}
}
