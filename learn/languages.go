package learn

import (
	"labeltide/learn/language"
	"labeltide/learn/text"
)

// languages are those of recent records, and those of the true labels.
type languages struct {
	Stream language.Mix `cbor:"Stream,omitzero"`
	Taught language.Mix `cbor:"Taught,omitzero"`
}

// observe looks at every record until it has some, and then at a sample.
func (l *languages) observe(p *Prediction) {
	const enough, oneIn = 100, 32
	if !p.Repeat && (l.Stream.Texts < enough || p.Key%oneIn == 0) {
		l.Stream.Add(p.Text, p.Doc)
	}
}

// teach looks at an even sample of some true labels.
func (l *languages) teach(examples []Example) {
	const sample, enoughBytes = 200, 400
	var doc text.Doc
	for i := 0; i < len(examples); i += 1 + len(examples)/sample {
		start := text.Start(examples[i].Text, enoughBytes)
		doc = text.Append(doc[:0], start)
		l.Taught.Add(start, doc)
	}
}

// UnknownLanguages returns the shares of recent records that are in a language which the model does not know, if they are much of
// the feed. pretrained is the languages of its encoder, or nil: the model then knows those of its true labels.
func (e *Engine) UnknownLanguages(pretrained language.Set) []language.Share {
	const much = 0.25
	known := pretrained
	if known == nil {
		known = e.state.Languages.Taught.Main()
	}
	shares, sum := e.state.Languages.Stream.Beyond(known)
	if sum < much {
		return nil
	}
	return shares
}
