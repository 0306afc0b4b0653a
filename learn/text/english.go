package text

import "strings"

// Only English has these lists. In other languages every word counts, and the models learn which ones matter.
const (
	stopWords = `a an the this that these those some any each every both either other another such own same
		i me my myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers herself
		it its itself they them their theirs themselves who whom whose which what when where how there here
		i'm im i've ive i'd i'll we're we've we'd we'll you're you've you'd you'll he'd he'll she'd she'll it'll
		they're they've they'd they'll s t d m re ve ll ca wo u ur
		am is are was were be been being have has had having do does did doing will shall can may
		and or as of at by for with about between into through during before after to from in on under
		again further then once than so very really quite also all more most because while until if up down out over
		br amp quot lt gt`
	negations = `not no never neither nor cannot without hardly barely scarcely n't ain't aint
		don't dont doesn't doesnt didn't didnt isn't isnt aren't arent wasn't wasnt weren't werent
		can't cant couldn't couldnt won't wont wouldn't wouldnt shouldn't shouldnt mustn't needn't
		haven't havent hasn't hasnt hadn't hadnt`
	contrasts = `but however although though yet`
)

const englishBits = 12

// A wordTable has the words above, with their flags. No two share a slot, so one look finds a word.
type wordTable struct {
	slots  [1 << englishBits]Token
	spread uint64 // the factor that takes a word to its slot
}

var english = func() *wordTable {
	var words []Token
	for _, list := range []struct {
		words string
		flags Token
	}{{stopWords, Stop}, {negations, negates}, {contrasts, Stop | endsNegation}} {
		for word := range strings.FieldsSeq(list.words) {
			words = append(words, tokenOf(word)|list.flags)
		}
	}
	table := &wordTable{spread: 1}
	for !table.fill(words) { // About one factor in 500 will do.
		table.spread += 2
	}
	return table
}()

func (w *wordTable) slotOf(token Token) *Token {
	return &w.slots[uint64(token.Bare())*w.spread>>(64-englishBits)]
}

// fill leaves the table empty if two words would share a slot.
func (w *wordTable) fill(words []Token) bool {
	for i, word := range words {
		if slot := w.slotOf(word); *slot == 0 {
			*slot = word
			continue
		}
		for _, added := range words[:i] {
			*w.slotOf(added) = 0
		}
		return false
	}
	return true
}

// withFlags adds the flags that a word has by itself.
func withFlags(token Token) Token {
	if entry := *english.slotOf(token); entry.Bare() == token {
		token = entry
	}
	return token
}

// ending returns the length of the ending to drop from a word of some length, given its last three bytes, little-endian.
// It leaves short words alone: "wine" is not "win".
func ending(tail uint64, length int) int {
	switch last, pair := byte(tail>>16), uint16(tail>>8); {
	case length < 4 || !mayEnd[last]:
		return 0
	case length >= 7 && tail&0xffffff == 'i'|'n'<<8|'g'<<16:
		return 3
	case length >= 6 && (pair == 'e'|'d'<<8 || pair == 'e'|'s'<<8 || pair == 'l'|'y'<<8):
		return 2
	case last == 's' && pair != 's'|'s'<<8, length >= 5 && (last == 'e' || pair == 'e'|'d'<<8):
		return 1
	}
	return 0
}

var mayEnd = [256]bool{'d': true, 'e': true, 'g': true, 's': true, 'y': true}
