package llm

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unsafe"

	"labeltide/learn"
	"labeltide/learn/prompt"
	"labeltide/native"
)

// libllama does not run a model's chat template. It only tells the family, and gives that family's usual markers, which
// end where many models would start to think. So the ways to skip the thinking are tried, and the model says which is its own.

// skips are what templates write to have an answer at once, each with the marker that gives such a model away.
var skips = []struct{ marker, skip string }{
	{"<|channel|>", "<|channel|>final<|message|>"}, // gpt-oss
	{"</think>", "<think>\n\n</think>"},            // Qwen3, and DeepSeek-R1's distillations
	{"</think>", "<think></think>"},                // GLM-4.6, Nemotron, DeepSeek-V3.1
	{"</think>", "</think>"},                       // GLM-4.7
	{"</seed:think>", "<seed:think></seed:think>"}, // Seed-OSS
	{"<|content|>", "<|content|>"},                 // Solar Open
}

// endings lists what may stand between a user's message and the answer, with the family's usual ending first.
func endings(usual string, has func(marker string) bool) []string {
	all := []string{usual}
	for _, s := range skips {
		if !has(s.marker) {
			continue
		}
		for _, start := range slices.Compact([]string{usual, strings.TrimRight(usual, "\n")}) {
			for _, gap := range []string{"\n\n", "\n", ""} {
				all = append(all, start+s.skip+gap)
			}
		}
	}
	return all
}

// readTemplate tokenizes what the chat template puts around a user's message. Only these parts may have special tokens.
func (m *model) readTemplate() error {
	template := m.ChatTemplate(m.handle, nil)
	m.isChat = template != "" && !m.hasEncoder
	var before, after string
	if m.isChat {
		var isKnown bool
		before, after, isKnown = m.aroundMessage(template)
		if !isKnown {
			return errors.New("llama.cpp does not know its chat template: " + useAServer)
		}
	}
	m.before = m.tokenize(before, false, true)
	bos := m.BOS(m.vocabulary)
	startsWithBOS := len(m.before) > 0 && m.before[0] == bos
	if !m.hasEncoder && m.AddsBOS(m.vocabulary) && !startsWithBOS {
		m.before = slices.Insert(m.before, 0, bos)
	}
	if !m.isChat {
		return nil
	}
	has := func(marker string) bool {
		return strings.Contains(template, marker) || len(m.tokenize(marker, false, true)) == 1
	}
	return m.chooseEnding(endings(after, has))
}

const useAServer = "run it in llama-server, and give --llm the URL"

func (m *model) aroundMessage(template string) (before, after string, isKnown bool) {
	const mark = "\x01\x02"
	chat := []native.LlamaMessage{{Role: unsafe.StringData("user\x00"), Content: unsafe.StringData(mark + "\x00")}}
	out := make([]byte, 1<<16)
	length := int(m.ApplyTemplate(template, chat, 1, true, out, int32(len(out))))
	if length < 0 || length > len(out) {
		return "", "", false
	}
	return strings.Cut(string(out[:length]), mark)
}

// leastChance is what the labels of an easy question must hold together. A model that is about to think leaves them far less,
// and one of 135M parameters that likes to chat leaves them more.
const leastChance = 1e-3

// chooseEnding takes the first ending after which the model is about as ready to write a label as after any.
func (m *model) chooseEnding(endings []string) error {
	chances, err := m.chancesOfALabel(endings)
	if err != nil {
		return err
	}
	best := slices.Max(chances)
	if math.IsNaN(best) {
		return errNotNumbers
	}
	if best < leastChance {
		return fmt.Errorf("where its answer should start, it gives the labels a chance of only %.2g, perhaps since it must think first: %s",
			best, useAServer)
	}
	chosen := slices.IndexFunc(chances, func(chance float64) bool { return chance >= best/2 })
	m.ending = endings[chosen]
	m.after = m.tokenize(m.ending, false, true)
	return nil
}

// chancesOfALabel asks an easy question, and returns for each ending how likely the next token is to start a label.
func (m *model) chancesOfALabel(endings []string) (chances []float64, err error) {
	labels := []prompt.Label{{Name: "negative"}, {Name: "positive"}}
	settings := prompt.Settings{Task: "What is the sentiment of the text?", MaxBytes: 100}
	q, err := prompt.New(nil, settings, labels, nil).Question([]learn.Example{{Text: "I love it."}})
	if err != nil {
		return nil, err
	}
	firstTokens := map[int32]bool{}
	for _, label := range []string{"negative", "positive", "Negative", "Positive"} {
		firstTokens[m.tokenize(label, false, false)[0]] = true
	}
	question := slices.Concat(m.before, m.tokenize(q.Prompts[0], false, false))
	shared := question[:len(question)-1] // An ending may be empty, and there has to be a token to run.
	for _, ending := range endings {
		logits, err := m.start(shared, [][]int32{slices.Concat(question, m.tokenize(ending, false, true))})
		if err != nil {
			return nil, err
		}
		chances = append(chances, chanceOf(firstTokens, logits[0]))
	}
	return chances, nil
}

func chanceOf(tokens map[int32]bool, logits []float32) float64 {
	top := slices.Max(logits)
	var wanted, total float64
	for token, logit := range logits {
		weight := math.Exp(float64(logit - top))
		total += weight
		if tokens[int32(token)] {
			wanted += weight
		}
	}
	return wanted / total
}
