// Package language tells roughly what language a feed is in, and whether a model knows it. A text in the Latin alphabet is told by
// its commonest words, and any other by its script.
package language

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"labeltide/learn/text"
)

// English is what the built-in knowledge is in.
const English = "English"

// commonWords has words that are frequent in a language, and rare in English and in most others.
var commonWords = map[string]string{
	English:               "the and you that this with have for not are but just my it what they would your from of",
	"German":              "der das und ist nicht ein eine ich mit sehr auf von für sind aber auch noch wir schon habe",
	"Dutch":               "het een niet ik van zijn voor maar ook heel naar dat nog wij deze geen heeft erg",
	"French":              "le les est et une je pas très avec pour c'est du dans nous vous mais qui sont cette j'ai",
	"Spanish":             "el los las es muy una con pero del y qué hay estoy más yo tengo gracias también",
	"Portuguese":          "não muito uma com foi você eu mais isso são então também tem meu minha obrigado estou",
	"Italian":             "il di che molto sono è per non della anche più questo gli perché ho tutto grazie",
	"Polish":              "nie się jest że bardzo ale jak tak dla już może mnie tylko czy był",
	"Czech":               "jsem že není velmi jako jsou také když byl už může které proto ještě",
	"Swedish":             "och är att inte jag för mycket också från det som på väldigt här",
	"Danish or Norwegian": "og ikke jeg meget også fra det som på veldig være kan",
	"Finnish":             "ja ei että mutta oli kun niin myös tämä minä ovat hyvin vain olen",
	"Turkish":             "bir ve bu çok için değil ama daha gibi kadar sonra yok ile hiç",
	"Indonesian":          "yang dan tidak ini itu saya dengan untuk sangat sudah tapi bisa juga ada",
	"Romanian":            "și în nu foarte pentru este sunt din fost că mai să acest dar",
	"Hungarian":           "és hogy nem egy nagyon van volt csak már még vagy mert minden",
	"Vietnamese":          "và không của là có tôi được rất này cho một người nhưng với",
}

// languagesByWord has the languages that each of those words is a sign of.
var languagesByWord = sync.OnceValue(func() map[text.Token][]string {
	byWord := map[text.Token][]string{}
	for language, words := range commonWords {
		for _, token := range text.Append(nil, words) {
			byWord[token.Bare()] = append(byWord[token.Bare()], language)
		}
	}
	return byWord
})

// A script stands for all languages that are written in it.
type script struct {
	name   string
	tables []*unicode.RangeTable
}

var scripts = func() []script {
	all := []script{{"Chinese or Japanese", []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana}}}
	for name := range strings.FieldsSeq("Cyrillic Arabic Hangul Devanagari Greek Hebrew Thai Bengali Tamil Telugu Kannada Malayalam " +
		"Gujarati Gurmukhi Sinhala Myanmar Khmer Lao Georgian Armenian Ethiopic") {
		all = append(all, script{name + " script", []*unicode.RangeTable{unicode.Scripts[name]}})
	}
	return all
}()

// scriptOf is empty for a character of none of them.
func scriptOf(char rune) string {
	const firstGreek = 0x370
	if char < firstGreek {
		return ""
	}
	for _, s := range scripts {
		if unicode.In(char, s.tables...) {
			return s.name
		}
	}
	return ""
}

// Of names the language or script of a text, given its tokens too. It is empty if the text does not show one.
func Of(raw string, doc text.Doc) string {
	if name := mainScript(raw); name != "" {
		return name
	}
	const mostWords, leastSigns = 40, 2
	signs := map[string]int{}
	for _, token := range doc[:min(len(doc), mostWords)] {
		for _, language := range languagesByWord()[token.Bare()] {
			signs[language]++
		}
	}
	if language, n := clearWinner(signs); n >= leastSigns {
		return language
	}
	return ""
}

// mainScript is the one that has most of the bytes of a text's first letters, unless that is Latin.
func mainScript(raw string) string {
	const mostBytes, latin = 200, ""
	bytes := map[string]int{}
	var ascii int
	for _, char := range text.Start(raw, mostBytes) {
		switch {
		case !unicode.IsLetter(char):
		case char < utf8.RuneSelf:
			ascii++
		default:
			bytes[scriptOf(char)] += utf8.RuneLen(char)
		}
	}
	bytes[latin] += ascii
	name, _ := clearWinner(bytes)
	return name
}

// clearWinner returns the name with the highest count, or after a tie "" and 0.
func clearWinner(counts map[string]int) (winner string, count int) {
	isTie := false
	for name, n := range counts {
		if n > count {
			winner = name
			count = n
			isTie = false
		} else if n == count {
			isTie = true
		}
	}
	if isTie {
		return "", 0
	}
	return winner, count
}
