package llm

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"labeltide/learn"
)

// A completion is a server's reply to one prompt.
type completion struct {
	Message struct {
		Content string
		// Ollama and vLLM put a model's thoughts in the first of these, and llama-server in the second.
		Reasoning        string
		ReasoningContent string `json:"reasoning_content"`
	}
	Logprobs struct{ Content []writtenToken }
}

// said returns the content without any thoughts that the server has left in it.
func (c *completion) said() string {
	const opening, closing = "<think>", "</think>"
	content := c.Message.Content
	if end := strings.LastIndex(content, closing); end >= 0 {
		content = content[end+len(closing):]
	}
	content, _, _ = strings.Cut(content, opening)
	var unquoted string
	if json.Unmarshal([]byte(content), &unquoted) == nil {
		return unquoted
	}
	return strings.TrimSpace(content)
}

// isAllThought reports whether the model was still thinking when its tokens ran out.
func (c *completion) isAllThought() bool {
	thought := c.Message.Reasoning + c.Message.ReasoningContent + c.Message.Content
	return c.said() == "" && strings.TrimSpace(thought) != ""
}

// scores is nil if the reply names no answer.
func (c *completion) scores(answers []string) []float32 {
	const trust = 0.9 // in an answer that comes without likelihoods
	answer := named(c.said(), answers)
	if answer < 0 {
		return nil
	}
	if scores := scoresFromLogprobs(c.Logprobs.Content, answers, answer); scores != nil {
		return scores
	}
	scores := slices.Repeat([]float32{(1 - trust) / float32(len(answers))}, len(answers))
	scores[answer] += trust
	return scores
}

func isWordRune(r rune) bool { return unicode.In(r, unicode.L, unicode.N, unicode.M, unicode.So) }

func words(s string) []string {
	return strings.FieldsFunc(learn.Fold(s), func(r rune) bool { return !isWordRune(r) })
}

// named returns the answer that a reply names first, or -1. Of two that start at one word, the longer counts.
func named(reply string, answers []string) int {
	if exact := slices.IndexFunc(answers, func(a string) bool { return learn.Fold(a) == learn.Fold(reply) }); exact >= 0 {
		return exact
	}
	for said := words(reply); len(said) > 0; said = said[1:] {
		best := -1
		bestLength := 0
		for i, answer := range answers {
			want := words(answer)
			if len(want) > bestLength && len(want) <= len(said) && slices.Equal(want, said[:len(want)]) {
				best = i
				bestLength = len(want)
			}
		}
		if best >= 0 {
			return best
		}
	}
	return -1
}
