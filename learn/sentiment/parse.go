package sentiment

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/jonreiter/govader/data"

	"labeltide/learn/text"
)

//go:embed data/*.txt
var files embed.FS

// builtIn is the lexicon of the data files.
var builtIn = sync.OnceValue(func() *lexicon {
	l, err := load(files)
	if err != nil {
		panic(err) // The files are part of the program, and every test loads them.
	}
	return l
})

func load(files fs.FS) (*lexicon, error) {
	names, err := fs.Glob(files, "data/*.txt")
	if err != nil {
		return nil, err
	}
	b := newBuilder()
	for _, name := range names {
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		if err := b.addFile(string(content)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	b.addVADER()
	return b.finish()
}

// A builder fills a lexicon.
type builder struct {
	*lexicon
	ids  map[text.Token]id // of the words
	sets map[string]string // the choices that each $name stands for
	doc  text.Doc          // scratch
}

var errFull = errors.New("the lexicon is full")

// The stems that take "n't". "can't" has the stem "can".
const (
	notStems    = "don doesn didn isn aren wasn weren won wouldn shouldn mustn needn haven hasn hadn ain"
	cannotStems = "can couldn"
)

func newBuilder() *builder {
	b := &builder{lexicon: new(lexicon), ids: make(map[text.Token]id, mostWords), sets: map[string]string{}}
	b.entries = make([]entry, firstFree, mostEntries)
	b.alias(not, "not")
	b.alias(no, "no")
	b.alias(cannot, "cannot")
	b.alias(can, "can could")
	b.alias(tail, "t \u0301t") // Normalising turns ´ into a space and an accent.
	b.addContractions(not, notStems)
	b.addContractions(cannot, cannotStems)
	return b
}

// finish follows the adding of all words and phrases.
func (b *builder) finish() (*lexicon, error) {
	b.markFalseFriends()
	return b.lexicon, b.byToken.fill(b.ids, b.entries)
}

// alias gives some words one id.
func (b *builder) alias(word id, spellings string) {
	for _, token := range text.Append(nil, spellings) {
		b.ids[token.Bare()] = word
	}
}

// addContractions makes every spelling of each stem with "n't" stand for a word. The tokenizer keeps ' ’ and ʼ within a
// word, and splits it at ‘ ` and ´.
func (b *builder) addContractions(word id, stems string) {
	for stem := range strings.FieldsSeq(stems) {
		b.alias(word, stem+"'t "+stem+"ʼt "+stem+"t")
		b.link(b.addWord(text.Append(nil, stem)[0]), tail, word)
	}
}

func (b *builder) isFull() bool { return len(b.entries) >= mostEntries || len(b.ids) >= mostWords }

func (b *builder) newEntry() id {
	b.entries = append(b.entries, entry{})
	return id(len(b.entries) - 1)
}

func (b *builder) addWord(token text.Token) id {
	word, isKnown := b.ids[token.Bare()]
	if !isKnown {
		word = b.newEntry()
		b.ids[token.Bare()] = word
	}
	return word
}

func (b *builder) link(phrase, word, joined id) {
	*b.findStep(phrase, word) = stepKey(phrase, word) | uint64(joined)
	bit := stepBit(phrase, word)
	b.someSteps[bit/64] |= 1 << (bit % 64)
	b.entries[phrase].hasNext = true
	if word == gap {
		b.entries[phrase].hasGap = true
	}
}

// extend returns the id of a phrase with one more word. An unknown phrase is an empty one.
func (b *builder) extend(phrase, word id) id {
	if phrase == unknown {
		return word
	}
	joined := b.step(phrase, word)
	if joined == unknown {
		joined = b.newEntry()
		b.link(phrase, word, joined)
	}
	return joined
}

func (b *builder) addFile(content string) error {
	number := 0
	for line := range strings.Lines(content) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if err := b.addLine(line); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	return nil
}

// addLine adds a line of the form "meaning: phrase, phrase", or the set "$name: choice|choice".
func (b *builder) addLine(line string) error {
	head, phrases, found := strings.Cut(line, ": ")
	if !found {
		return errors.New(`no ": " after the meaning`)
	}
	if strings.HasPrefix(head, "$") {
		b.sets[head] = phrases
		return nil
	}
	meaning, err := parseMeaning(head)
	if err != nil {
		return err
	}
	for phrase := range strings.SplitSeq(phrases, ", ") {
		if err := b.addPhrase(phrase, meaning); err != nil {
			return fmt.Errorf("%q: %w", phrase, err)
		}
	}
	return nil
}

var roles = map[string]role{
	"negation": negation, "relief": relief, "unreal": unreal, "supposing": supposing, "contrast": contrast,
	"degree": degree, "boundary": boundary, "question": questioned,
}

// parseMeaning reads "filler", "WEIGHT", "WEIGHT not WEIGHT" or "ROLE WEIGHT".
func parseMeaning(head string) (entry, error) {
	// "Not good" is nearly bad, but "not bad" is less than good.
	const negatedPraise, negatedBlame = -0.8, -0.45
	if head == "filler" {
		return entry{isFiller: true}, nil
	}
	name, rest, _ := strings.Cut(head, " ")
	if role, isRole := roles[name]; isRole {
		weight, err := parseWeight(rest)
		return entry{role: role, weight: weight}, err
	}
	plain, negated, hasNegated := strings.Cut(head, " not ")
	weight, err := parseWeight(plain)
	meaning := entry{role: term, weight: weight}
	switch {
	case err == nil && hasNegated:
		meaning.negated, err = parseWeight(negated)
	case weight > 0:
		meaning.negated = negatedPraise * weight
	default:
		meaning.negated = negatedBlame * weight
	}
	return meaning, err
}

func parseWeight(s string) (float32, error) {
	const most = 5
	weight, err := strconv.ParseFloat(s, 32)
	if err != nil || math.IsNaN(weight) || math.Abs(weight) > most {
		return 0, fmt.Errorf("%q is not a weight from -%d to %d", s, most, most)
	}
	return float32(weight), nil
}

// addPhrase gives a meaning to each form of a phrase. One that starts with "=" counts only where it is spelled so.
func (b *builder) addPhrase(phrase string, meaning entry) error {
	phrase, isExact := strings.CutPrefix(phrase, "=")
	forms := []id{unknown}
	for part := range strings.FieldsSeq(phrase) {
		var err error
		if forms, err = b.addPart(forms, part); err != nil {
			return err
		}
	}
	for _, form := range forms {
		if form == unknown || form == gap {
			return errors.New("it has no words")
		}
		if isExact {
			return b.addVariant(form, phrase, meaning)
		}
		b.entries[form].define(meaning)
	}
	return nil
}

// addVariant gives a phrase another meaning for one way to spell it.
func (b *builder) addVariant(phrase id, written string, meaning entry) error {
	if strings.ContainsAny(written, "|$*_") {
		return errors.New("a spelling cannot have choices or gaps")
	}
	if b.isFull() || len(b.spellings) >= mostSpellings {
		return errFull
	}
	forms := spelling{written, strings.ToUpper(written)}
	if 'a' <= written[0] && written[0] <= 'z' {
		forms[0] = written[1:]
	}
	meaning.spelling = uint8(len(b.spellings))
	b.spellings = append(b.spellings, forms)

	meaning.variant = b.entries[phrase].variant
	variant := b.newEntry()
	b.entries[variant] = meaning
	b.entries[phrase].variant = variant
	return nil
}

// define gives an entry a meaning, in place of any that it had. To be a filler is no meaning, and goes with any.
func (e *entry) define(meaning entry) {
	if meaning.isFiller {
		e.isFiller = true
		return
	}
	e.role = meaning.role
	e.weight = meaning.weight
	e.negated = meaning.negated
}

// addPart extends each form of a phrase by each choice of a part, such as "was|has_been|", "$name" or "*".
func (b *builder) addPart(forms []id, part string) ([]id, error) {
	if strings.HasPrefix(part, "$") {
		choices, found := b.sets[part]
		if !found {
			return nil, fmt.Errorf("%s is not defined above", part)
		}
		part = choices
	}
	var longer []id
	var room [8]id
	for choice := range strings.SplitSeq(part, "|") {
		words, err := b.wordsOf(room[:0], choice)
		if err != nil {
			return nil, err
		}
		for _, form := range forms {
			for _, word := range words {
				if b.isFull() {
					return nil, errFull
				}
				form = b.extend(form, word)
			}
			if len(longer) >= mostEntries {
				return nil, errFull
			}
			longer = append(longer, form)
		}
	}
	return longer, nil
}

// wordsOf appends the ids of the words of one choice.
func (b *builder) wordsOf(words []id, choice string) ([]id, error) {
	if choice == "*" {
		return append(words, gap), nil
	}
	b.doc = text.Append(b.doc[:0], choice)
	if len(b.doc) == 0 && choice != "" {
		return nil, fmt.Errorf("the tokenizer finds no word in %q", choice)
	}
	for _, token := range b.doc {
		if b.isFull() {
			return nil, errFull
		}
		words = append(words, b.addWord(token))
	}
	return words, nil
}

// addVADER gives a small weight to each word that the data files lack and VADER has. In the VADER lexicon of Hutto and
// Gilbert (2014), people rated some 7,500 words from -4 to 4.
func (b *builder) addVADER() {
	const vaderGain = 0.25 // Its words are rated out of context, so few should outweigh neutral by themselves.
	for line := range strings.Lines(string(data.MustAsset("rawdata/vaderLexicon.txt"))) {
		word, rest, _ := strings.Cut(line, "\t")
		value, _, _ := strings.Cut(rest, "\t")
		isShortOrFace := len(word) < 4 || strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' })
		if isShortOrFace || b.isFull() {
			continue
		}
		b.doc = text.Append(b.doc[:0], word)
		rating, err := parseWeight(value)
		if err != nil || b.doc[0].Is(text.Stop) {
			continue
		}
		known := b.addWord(b.doc[0])
		if e := &b.entries[known]; e.role == none {
			e.define(entry{role: term, weight: vaderGain * rating, negated: -vaderGain * rating / 2})
		}
	}
}
