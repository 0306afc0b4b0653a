package tokenizer

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// A charMap is SentencePiece's normaliser: a table of what some characters and short clusters of them become.
//
// It is stored as the size of a trie in bytes, that trie, and the replacements, each ended by a zero. The trie is a double array
// of the library Darts, whose leaves hold the places of the replacements.
type charMap struct {
	units        []dartsUnit
	replacements string
	isKept       [256]bool // the ASCII characters that stay as they are, unless a mark follows
}

type dartsUnit uint32

func (u dartsUnit) hasLeaf() bool  { return u>>8&1 == 1 }
func (u dartsUnit) value() int     { return int(u &^ (1 << 31)) }
func (u dartsUnit) label() uint32  { return uint32(u) & (1<<31 | 0xff) }
func (u dartsUnit) offset() uint32 { return uint32(u>>10) << (u & (1 << 9) >> 6) }

func newCharMap(encoded string) (normaliser, error) {
	const unitBytes = 4
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) < 2*unitBytes || int(binary.LittleEndian.Uint32(data)) > len(data)-unitBytes {
		return nil, errors.New("its tokenizer's map of characters is damaged")
	}
	size := int(binary.LittleEndian.Uint32(data))
	m := &charMap{units: make([]dartsUnit, size/unitBytes), replacements: string(data[unitBytes+size:])}
	for i := range m.units {
		m.units[i] = dartsUnit(binary.LittleEndian.Uint32(data[unitBytes*(1+i):]))
	}
	for char := range rune(utf8.RuneSelf) {
		_, isReplaced := m.lookUp(string(char))
		m.isKept[char] = !isReplaced
	}
	return m.apply, nil
}

// unit returns one that leads nowhere for a place beyond the end, which only a damaged map has.
func (m *charMap) unit(at uint32) dartsUnit {
	if int(at) >= len(m.units) {
		return 1 << 31
	}
	return m.units[at]
}

// lookUp returns the replacement of the shortest start of a text that has one.
func (m *charMap) lookUp(text string) (replacement string, found bool) {
	at := m.unit(0).offset()
	for _, b := range []byte(text) {
		at ^= uint32(b)
		unit := m.unit(at)
		if b == 0 || unit.label() != uint32(b) {
			break
		}
		at ^= unit.offset()
		if unit.hasLeaf() {
			place := min(m.unit(at).value(), len(m.replacements))
			replacement, _, _ = strings.Cut(m.replacements[place:], "\x00")
			return replacement, true
		}
	}
	return "", false
}

// keptStart counts the first bytes of a text that surely stay as they are.
func (m *charMap) keptStart(text string) int {
	n := 0
	for n < len(text) && m.isKept[text[n]] {
		n++
	}
	if n > 0 && n < len(text) && text[n] >= utf8.RuneSelf {
		n-- // A mark may join the last of them.
	}
	return n
}

func (m *charMap) apply(text string) string {
	if m.keptStart(text) == len(text) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	for text != "" {
		kept := m.keptStart(text)
		out.WriteString(text[:kept])
		var cluster string
		cluster, text, _, _ = uniseg.FirstGraphemeClusterInString(text[kept:], -1)
		m.writeCluster(&out, cluster)
	}
	return out.String()
}

// writeCluster follows Hugging Face: a short cluster is replaced as a whole if its start has a replacement.
func (m *charMap) writeCluster(out *strings.Builder, cluster string) {
	const longBytes = 6
	if len(cluster) < longBytes {
		if replacement, found := m.lookUp(cluster); found {
			out.WriteString(replacement)
			return
		}
	}
	for _, char := range cluster {
		if replacement, found := m.lookUp(string(char)); found {
			out.WriteString(replacement)
		} else {
			out.WriteRune(char)
		}
	}
}
