package llm

import (
	"math"
	"slices"
	"strings"
)

// A server gives the likeliest tokens only at the places of the answer that it wrote. That is enough: every other answer
// parts from it at one of those places, and takes the chance of the tokens that lead its way.

// A listedToken is one that a model could have written.
type listedToken struct {
	Token   string
	Bytes   []byte // as Token, but right for a part of a character
	Logprob float64
}

// A writtenToken is one that it did write, with the likeliest at that place.
type writtenToken struct {
	listedToken
	Top []listedToken `json:"top_logprobs"`
}

func (t *listedToken) text() string {
	if len(t.Bytes) > 0 {
		return string(t.Bytes)
	}
	return t.Token
}

// spelling is the form in which the start of a reply is compared with answers: without what opens it, and in small letters.
// It changes only ASCII, since a token may end inside a character.
func spelling(s string) string {
	lower := []byte(strings.TrimLeft(s, " \n\"'*`"))
	for i, c := range lower {
		if c >= 'A' && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}

// leadsTo reports whether a reply that starts so may become an answer, or is that answer and has ended it.
func leadsTo(start, answer string) bool {
	rest, isWhole := strings.CutPrefix(start, answer)
	if isWhole && rest != "" {
		return strings.ContainsRune("\"'*`.,;\n", rune(rest[0]))
	}
	return start != "" && strings.HasPrefix(answer, start)
}

// startOfAnswer returns the last place at which the tokens spell an answer, since thoughts may name it before. It is -1 if
// they never do.
func startOfAnswer(tokens []writtenToken, answer string) int {
	rest := ""
	for i, token := range slices.Backward(tokens) {
		rest = token.text() + rest
		if strings.HasPrefix(spelling(rest), answer) {
			return i
		}
	}
	return -1
}

// scoresFromLogprobs returns the chance of each answer, or nil if the tokens do not spell the one that was written.
func scoresFromLogprobs(tokens []writtenToken, answers []string, written int) []float32 {
	spelled := make([]string, len(answers))
	open := make([]int, len(answers)) // the answers that have not parted from the written one
	for i, answer := range answers {
		spelled[i] = spelling(answer)
		open[i] = i
	}
	start := startOfAnswer(tokens, spelled[written])
	if start < 0 {
		return nil
	}

	scores := make([]float32, len(answers))
	left := 1.0 // the chance of the open answers together
	soFar := ""
	for _, token := range tokens[start:] {
		if len(open) == 1 {
			break
		}
		shares := token.shares(soFar, spelled, open)
		soFar += token.text()
		var stillOpen []int
		stays := 0.0
		for i, answer := range open {
			if answer == written || leadsTo(spelling(soFar), spelled[answer]) {
				stillOpen = append(stillOpen, answer)
				stays += shares[i]
			} else {
				scores[answer] = float32(left * shares[i])
			}
		}
		open = stillOpen
		left *= stays
	}
	scores[written] = float32(left)
	return scores
}

// shares divides this place's chance among the open answers. A token that leads to several is split evenly.
func (t *writtenToken) shares(soFar string, spelled []string, open []int) []float64 {
	// An answer that no listed token leads to is less likely than any of them, by an unknown factor.
	const unlistedFactor, leastChance = 0.25, 1e-30
	listed := t.Top
	if !slices.ContainsFunc(listed, func(other listedToken) bool { return other.text() == t.text() }) {
		listed = append(slices.Clip(listed), t.listedToken)
	}
	shares := make([]float64, len(open))
	least := 1.0
	for _, token := range listed {
		chance := max(leastChance, math.Exp(min(0, token.Logprob)))
		least = min(least, chance)
		start := spelling(soFar + token.text())
		var reached []int
		for i, answer := range open {
			if leadsTo(start, spelled[answer]) {
				reached = append(reached, i)
			}
		}
		for _, i := range reached {
			shares[i] += chance / float64(len(reached))
		}
	}
	total := 0.0
	for i := range shares {
		if shares[i] == 0 {
			shares[i] = unlistedFactor * least
		}
		total += shares[i]
	}
	for i := range shares {
		shares[i] /= total
	}
	return shares
}
