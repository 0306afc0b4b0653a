package record

import (
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// htmlText returns what a reader would see of a page, with a line break between blocks.
func htmlText(page string) string {
	var text strings.Builder
	tokens, hidden := html.NewTokenizer(strings.NewReader(page)), false
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		if kind == html.TextToken {
			if !hidden {
				text.WriteString(strings.Map(unwrap, string(tokens.Text())))
			}
			continue
		}
		name, _ := tokens.TagName()
		switch atom.Lookup(name) {
		case atom.Script, atom.Style, atom.Title:
			hidden = kind == html.StartTagToken
		case 0, atom.A, atom.B, atom.I, atom.U, atom.Em, atom.Strong, atom.Span, atom.Font, atom.Code, atom.Small, atom.Mark:
		default:
			text.WriteByte('\n')
		}
	}
	return strings.TrimSpace(text.String())
}

// unwrap drops the line breaks of the source, which end no sentence.
func unwrap(r rune) rune {
	if r == '\n' {
		return ' '
	}
	return r
}
