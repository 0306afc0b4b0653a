package llm

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"labeltide/learn/prompt"
)

// An answer's probability is that of the model choosing it when it may write nothing else. So only the places where answers
// part matter. Most label sets part at their first token, and cost nothing beyond the prompt.
type fork struct {
	path []int32
	ways map[int32][]int // the answers that go on with each token
	ends []int           // those that are the path itself
}

func forksOf(answers [][]int32, among []int, path []int32) []fork {
	f := fork{path: path, ways: map[int32][]int{}}
	for _, a := range among {
		if len(answers[a]) == len(path) {
			f.ends = append(f.ends, a)
		} else {
			f.ways[answers[a][len(path)]] = append(f.ways[answers[a][len(path)]], a)
		}
	}
	var forks []fork
	if len(path) == 0 || len(f.ways)+min(1, len(f.ends)) > 1 {
		forks = append(forks, f)
	}
	for _, token := range f.tokens() {
		forks = append(forks, forksOf(answers, f.ways[token], append(slices.Clip(path), token))...)
	}
	return forks
}

func (f *fork) tokens() []int32 { return slices.Sorted(maps.Keys(f.ways)) }

// weigh multiplies each answer's score by the chance of its way. An answer that ends here takes every other token's.
func (f *fork) weigh(scores, logits []float32) {
	total, taken := 0.0, 0.0
	rivals := logits
	if f.ends == nil {
		rivals = nil
		for _, token := range f.tokens() {
			rivals = append(rivals, logits[token])
		}
	}
	top := float64(slices.Max(rivals))
	for _, logit := range rivals {
		total += math.Exp(float64(logit) - top)
	}
	for _, token := range f.tokens() {
		share := math.Exp(float64(logits[token])-top) / total
		taken += share
		for _, a := range f.ways[token] {
			scores[a] *= float32(share)
		}
	}
	for _, a := range f.ends {
		scores[a] *= float32(max(0, 1-taken))
	}
}

// groupTokens bounds the texts that run together. Attention passes over all of their tokens, if only to mask them.
const groupTokens = 256

func (m *model) score(q prompt.Question) (all [][]float32, err error) {
	const leastText = 64 // tokens: the room that a text must have
	forks := m.forksOfAnswers(q.Answers)
	longestPath := 0
	for _, f := range forks {
		longestPath = max(longestPath, len(f.path))
	}
	room := m.limit - longestPath - 1
	shared := slices.Concat(m.before, m.tokenize(q.Shared, false, false))
	if len(shared)+leastText > room {
		return nil, fmt.Errorf("the prompt has %d tokens before the text, and the context %d: raise prompt.context, or shorten it", len(shared), m.limit)
	}
	shared = shared[:max(0, len(shared)-2)] // Its last tokens may merge with a text's first.
	if m.hasEncoder {
		shared = nil
	}
	prompts := make([][]int32, len(q.Prompts))
	for i, text := range q.Prompts {
		prompts[i] = m.tokenizePrompt(text, room)
		shared = commonStart(shared, prompts[i])
	}
	for len(prompts) > 0 {
		n := m.groupSize(prompts, longestPath-len(shared), room-len(shared))
		scores, err := m.scoreGroup(shared, prompts[:n], forks, len(q.Answers))
		if err != nil {
			return all, err
		}
		all = append(all, scores...)
		prompts = prompts[n:]
	}
	return all, nil
}

func (m *model) forksOfAnswers(answers []string) []fork {
	var tokens [][]int32
	var all []int
	for i, answer := range answers {
		if !m.isChat && !m.hasEncoder {
			answer = " " + answer
		}
		tokens = append(tokens, m.tokenize(answer, false, false))
		all = append(all, i)
	}
	return forksOf(tokens, all, nil)
}

// tokenizePrompt cuts a prompt that is too long short of its end, which asks for the answer.
func (m *model) tokenizePrompt(text string, room int) []int32 {
	tail := 16 + max(8, len(m.after))
	tokens := slices.Concat(m.before, m.tokenize(text, m.hasEncoder, false), m.after)
	if len(tokens) > room {
		return slices.Delete(tokens, room-tail, len(tokens)-tail)
	}
	return tokens
}

// commonStart returns as much of shared as a prompt starts with, short of the prompt's last token.
func commonStart(shared, prompt []int32) []int32 {
	n := 0
	for n < len(shared) && n < len(prompt)-1 && shared[n] == prompt[n] {
		n++
	}
	return shared[:n]
}

// groupSize is how many of the first prompts run together. Each takes its length plus extra tokens of the room.
func (m *model) groupSize(prompts [][]int32, extra, room int) int {
	tokens := len(prompts[0]) + extra
	n := 1
	for n < min(len(prompts), int(m.texts)) {
		tokens += len(prompts[n]) + extra
		if tokens > min(m.groupTokens(), room) {
			break
		}
		n++
	}
	return n
}

func (m *model) groupTokens() int {
	if m.onGPU {
		return 2048
	}
	return groupTokens
}

// start has the prompts read, and returns the logits of the answers' first tokens.
func (m *model) start(shared []int32, prompts [][]int32) ([][]float32, error) {
	texts := make([]piece, len(prompts))
	for i, tokens := range prompts {
		texts[i] = piece{int32(1 + i), len(shared), tokens[len(shared):]}
	}
	if m.hasEncoder {
		m.Clear(m.memory, false)
		if _, err := m.run(m.Encode, texts, false); err != nil {
			return nil, err
		}
		return m.follow(prompts, nil)
	}
	for sequence := range 2 * m.texts {
		m.Remove(m.memory, 1+sequence, -1, -1)
	}
	if !slices.Equal(m.prefix, shared) {
		m.Clear(m.memory, false)
		m.prefix = nil
		if len(shared) > 0 {
			if _, err := m.run(m.Decode, []piece{{0, 0, shared}}, true); err != nil {
				return nil, err
			}
		}
		m.prefix = slices.Clone(shared)
	}
	for _, text := range texts {
		m.Copy(m.memory, 0, text.sequence, -1, -1)
	}
	return m.run(m.Decode, texts, true)
}

// follow returns the logits after each prompt and some tokens of an answer. It only ever copies and drops whole sequences,
// which is all that a recurrent model can do.
func (m *model) follow(prompts [][]int32, path []int32) ([][]float32, error) {
	pieces := make([]piece, len(prompts))
	if m.hasEncoder {
		m.Clear(m.memory, false)
	}
	for i, tokens := range prompts {
		if text := int32(1 + i); m.hasEncoder {
			pieces[i] = piece{text, 0, append([]int32{max(0, m.DecoderStart(m.handle))}, path...)}
		} else {
			pieces[i] = piece{text + m.texts, len(tokens), path}
			m.Remove(m.memory, text+m.texts, -1, -1)
			m.Copy(m.memory, text, text+m.texts, -1, -1)
		}
	}
	return m.run(m.Decode, pieces, true)
}

func (m *model) scoreGroup(shared []int32, prompts [][]int32, forks []fork, answers int) ([][]float32, error) {
	scores := make([][]float32, len(prompts))
	for i := range scores {
		scores[i] = slices.Repeat([]float32{1}, answers)
	}
	logits, err := m.start(shared, prompts)
	for _, f := range forks {
		if err == nil && len(f.path) > 0 {
			logits, err = m.follow(prompts, f.path)
		}
		if err != nil {
			return nil, err
		}
		for i, row := range logits {
			f.weigh(scores[i], row)
			if math.IsNaN(float64(slices.Max(scores[i]))) {
				return nil, errNotNumbers
			}
		}
	}
	return scores, nil
}
