package record

import (
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// HTMLText returns what a reader would see of a page, with a line break between blocks.
func HTMLText(page string) string {
	var text strings.Builder
	tokens := html.NewTokenizer(strings.NewReader(page))
	hidden := false
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		if kind == html.TextToken {
			if !hidden {
				text.WriteString(strings.Map(unwrap, string(tokens.Text())))
			}
			continue
		}
		name, _ := tokens.TagName()
		tag := atom.Lookup(name)
		if isInvisible(tag) {
			hidden = kind == html.StartTagToken
		} else if !isInline(tag) {
			text.WriteByte('\n')
		}
	}
	return strings.TrimSpace(text.String())
}

func isInvisible(tag atom.Atom) bool {
	return tag == atom.Script || tag == atom.Style || tag == atom.Title
}

// isInline reports whether a tag may stand inside a sentence. So may a comment, and a tag that HTML does not define.
func isInline(tag atom.Atom) bool {
	const unknown = 0
	switch tag {
	case unknown, atom.A, atom.B, atom.I, atom.U, atom.Em, atom.Strong, atom.Span, atom.Font, atom.Code, atom.Small, atom.Mark:
		return true
	}
	return false
}

// unwrap drops the line breaks of the source, which end no sentence.
func unwrap(r rune) rune {
	if r == '\n' {
		return ' '
	}
	return r
}
