package scope

import (
	"math"
	"slices"

	"labeltide/learn/text"
)

const (
	usageBits = 16
	mostWords = 400 // of a text
)

// slotsOf lists the slot of each word of a text once, without the stop words.
func slotsOf(room []uint16, doc text.Doc) []uint16 {
	slots := room[:0]
	for _, token := range doc[:min(len(doc), mostWords)] {
		if !token.Is(text.Stop) {
			slots = append(slots, uint16(token.Bare().Slot(usageBits)))
		}
	}
	slices.Sort(slots)
	return slices.Compact(slots)
}

// usageOf returns by slot how much a word is used in some texts, and measures each member by the mean of that over its words.
// Where there are few and broad classes, this tells another domain better than any class's mean does.
func usageOf(texts []string, members []member) []float32 {
	scaled := func(uses float32) float32 { return float32(math.Log1p(2 * float64(uses))) }
	uses := make([]float32, 1<<usageBits)
	slots := make([][]uint16, len(texts))
	own := make([]float32, len(texts))
	for _, m := range members {
		if m.isNone || own[m.text] > 0 {
			continue
		}
		own[m.text] = m.weight
		slots[m.text] = slotsOf(nil, text.Append(nil, texts[m.text]))
		for _, slot := range slots[m.text] {
			uses[slot] += m.weight
		}
	}
	for i := range members {
		m := &members[i]
		m.measured = 0
		for _, slot := range slots[m.text] {
			m.measured += scaled(max(0, uses[slot]-own[m.text])) / float32(len(slots[m.text]))
		}
	}
	for slot, n := range uses {
		uses[slot] = scaled(n)
	}
	return uses
}

// meanUsage is the mean over the slots of a text's words.
func meanUsage(usage []float32, slots []uint16) (mean float32) {
	for _, slot := range slots {
		mean += usage[slot] / float32(len(slots))
	}
	return mean
}
