package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// A charClass is what BPE's words are runs of.
type charClass uint8

const (
	wideClass charClass = iota // of a byte that is not ASCII: its character has to be decoded
	letterClass
	numberClass
	spaceClass
	otherClass
)

func classOf(char rune) charClass {
	switch {
	case unicode.IsLetter(char):
		return letterClass
	case unicode.IsNumber(char):
		return numberClass
	case unicode.IsSpace(char):
		return spaceClass
	}
	return otherClass
}

var byteClasses = func() (classes [256]charClass) {
	for char := range rune(utf8.RuneSelf) {
		classes[char] = classOf(char)
	}
	return classes
}()

func firstClass(text string) (class charClass, size int) {
	if class = byteClasses[text[0]]; class != wideClass {
		return class, 1
	}
	char, size := utf8.DecodeRuneInString(text)
	return classOf(char), size
}

var contractions = []string{"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}

// firstWordBytes is the length of a text's first word, as GPT-2 splits them. A word is an English contraction, or a run of letters,
// of digits or of other signs, which may have one space before it. The rest of the white space makes words of its own.
func firstWordBytes(text string) int {
	if text[0] == '\'' {
		for _, contraction := range contractions {
			if strings.HasPrefix(text, contraction) {
				return len(contraction)
			}
		}
	}
	end := 0
	if text[0] == ' ' && len(text) > 1 {
		end = 1
	}
	class, size := firstClass(text[end:])
	end += size
	for end < len(text) {
		if byteClasses[text[end]] == class {
			end++
			continue
		}
		next, size := firstClass(text[end:])
		if next != class {
			break
		}
		end += size
	}
	if class != spaceClass || end == len(text) {
		return end
	}
	_, last := utf8.DecodeLastRuneInString(text[:end])
	if last == end {
		return end
	}
	return end - last // The last of the white space is left for the next word.
}
