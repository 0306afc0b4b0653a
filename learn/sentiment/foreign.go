package sentiment

import (
	"slices"
	"strings"
	"sync"

	"labeltide/learn/text"
)

const (
	// Common words of German, Dutch, French, Spanish, Portuguese and Italian that are rare in English,
	foreignWords = "der das und ist nicht ein eine ich mit sehr auf von zu für sind aber auch het een niet " +
		"le les est et une je pas très avec pour c'est du des mais el la los las es muy que una por con pero del y " +
		"não muito uma com foi il di che molto sono è"
	// and those that English spells alike, with a meaning of its own.
	falseFriends = "die war bad hell gift fast bald brave pain sale chat sin fort mal mad gut"
)

var foreignTokens = sync.OnceValue(func() map[text.Token]bool {
	tokens := map[text.Token]bool{}
	for _, token := range text.Append(nil, foreignWords+" die war") {
		tokens[token.Bare()] = true
	}
	return tokens
})

// isForeign reports whether a text starts like one in another European language.
func isForeign(doc text.Doc) bool {
	const mostWords, leastForeign = 30, 2
	foreign, english := 0, 0
	for _, token := range doc[:min(len(doc), mostWords)] {
		if foreignTokens()[token.Bare()] {
			foreign++
		} else if token.Is(text.Stop) {
			english++
		}
	}
	return foreign >= leastForeign && foreign > english
}

// MayBeEnglish reports whether a text that has no sentiment can be taken for a plain statement.
func MayBeEnglish(raw string, doc text.Doc) bool {
	isLetter := func(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
	return strings.ContainsFunc(raw, isLetter) && !isForeign(doc)
}

// markFalseFriends follows the adding of all words.
func (b *builder) markFalseFriends() {
	for _, token := range text.Append(nil, falseFriends) {
		if e := &b.entries[b.ids[token.Bare()]]; e.role == term {
			e.isFalseFriend = true
		}
	}
}

// dropFalseFriends takes the weight from those of the sentence's hits, if the text is not English.
func (r *reader) dropFalseFriends(doc text.Doc) {
	isFalseFriend := func(h hit) bool { return h.to == h.from+1 && r.entries[r.words[h.from].id].isFalseFriend }
	hits := r.hits[:r.hitCount]
	if !slices.ContainsFunc(hits, isFalseFriend) || !isForeign(doc) {
		return
	}
	for i, h := range hits {
		if isFalseFriend(h) {
			hits[i].weight = 0
		}
	}
}
