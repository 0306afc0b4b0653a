package streams

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/ingest/deadletter"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
)

// A Search looks for texts in one feed's messages. A text need not stand in a message as the feed has read it, since it may be
// joined from several fields, or be HTML. One goroutine uses it at a time.
type Search struct {
	// Texts are those that were asked for. FindInput adds what this feed has read in their records.
	Texts Texts
	// Cursors are the input messages that FindInput has found, oldest first, and Records all the records of each, by its time.
	Cursors []jetstream.Cursor
	Records map[int64][]checkpoint.Spared
	// Longer counts the records that have one of the texts as a part of theirs.
	Longer int

	asked   Texts
	own     *Parser
	parsers []*Parser // of every feed that reads the input

	kept      *record.Decoder // reads a text out of a result's fields
	keepsPart bool            // of the fields that make up a text
	results   map[result]bool // of the records that were found, if they have some of the text
}

// A result is known by its id and its fields, since several records may have one id.
type result struct{ id, fields string }

// NewSearch returns one for a feed. readers are the settings of all the feeds that read its input, its own too.
func (s *Streams) NewSearch(texts Texts, readers []*config.Input) *Search {
	input := &s.feed.Input
	isKept := func(field string) bool { return slices.Contains(input.Keep, field) }
	search := &Search{
		Texts:     texts,
		Records:   map[int64][]checkpoint.Spared{},
		asked:     texts,
		own:       NewParser(input),
		kept:      record.NewDecoder(input.Shape, false),
		keepsPart: len(slices.DeleteFunc(slices.Clone(input.Text), isKept)) > 0,
		results:   map[result]bool{},
	}
	for _, reader := range readers {
		search.parsers = append(search.parsers, NewParser(reader))
	}
	return search
}

// FormsOf returns a text as it was sent, and as the feed would read it.
func (s *Streams) FormsOf(sent string) Texts {
	forms := Texts{}.With(sent)
	if len(s.feed.Input.HTML) > 0 {
		forms = forms.With(record.HTMLText(sent))
	}
	return forms
}

// FindInput reads the input stream for a search: all of a stream of ours, and a user's from a cursor on.
func (s *Streams) FindInput(ctx context.Context, search *Search, usersFrom jetstream.Cursor) error {
	input := s.Get().Input
	from := uint64(1)
	if !input.Ours {
		from = max(1, usersFrom.Sequence)
	}
	return input.Each(ctx, from, func(m *jetstream.Message) error {
		search.lookAt(m)
		return nil
	})
}

func (s *Search) lookAt(m *jetstream.Message) {
	lines, hasAny := s.linesIn(m)
	if hasAny {
		s.Cursors = append(s.Cursors, m.Cursor)
	}
	for _, r := range s.own.Parse(m, 1) {
		if r.Err != nil {
			continue
		}
		if hasAny {
			s.Records[m.Time] = append(s.Records[m.Time], checkpoint.Spared{ID: r.ID, Text: r.Text, Target: r.Target})
		}
		if lines[r.Line] {
			s.addRecord(&r)
		} else if s.asked.AnyWithin(r.Text) {
			s.Longer++
		}
	}
}

// linesIn returns the lines of an input message that some feed reads as one of the texts. hasAny also counts a text that is only
// in another field, or in a record that could not be read.
func (s *Search) linesIn(m *jetstream.Message) (lines map[int]bool, hasAny bool) {
	lines = map[int]bool{}
	for _, parser := range s.parsers {
		for _, r := range parser.Parse(m, 1) {
			if r.Err == nil && s.asked.Has(r.Text) {
				lines[r.Line] = true
			}
			hasAny = hasAny || s.asked.anyInRecord(r)
		}
	}
	return lines, hasAny
}

func (s *Search) addRecord(r *record.Record) {
	s.Texts = s.Texts.With(r.Text)
	fields := fieldsOf(r)
	keepsSome := strings.TrimSpace(s.kept.Object(fields, 1).Text) != ""
	gjson.Parse(fields).ForEach(func(_, value gjson.Result) bool { // `send` may have taken the text from other fields.
		keepsSome = keepsSome || Text(value.Str).IsWithin(r.Text)
		return true
	})
	if keepsSome {
		s.results[result{r.ID, fields}] = true
	}
}

// isInResult reports whether a result's fields have one of the texts. Its record may have left the input stream long ago.
func (s *Search) isInResult(line []byte, fields string) bool {
	if s.results[result{gjson.GetBytes(line, "id").Str, fields}] || s.Texts.AnyIn([]byte(fields)) {
		return true
	}
	kept := s.kept.Object(fields, 1).Text
	if s.Texts.Has(kept) {
		return true
	}
	isMostOf := func(t Text) bool { return 2*len(kept) > len(t) && Text(kept).IsWithin(string(t)) }
	return s.keepsPart && slices.ContainsFunc(s.Texts, isMostOf)
}

// isInRecords reports whether data, which is or was input, has one of the texts.
func (s *Search) isInRecords(data []byte) bool {
	_, hasAny := s.linesIn(&jetstream.Message{Data: data})
	return hasAny || s.Texts.AnyIn(data)
}

// IsIn reports whether a message of any of the feed's streams has one of the texts.
func (s *Search) IsIn(data []byte) bool {
	m := &jetstream.Message{Data: data}
	_, inResults := s.withoutFields(m)
	_, inDeadLetter := s.withoutDeadRecords(m)
	return inResults || inDeadLetter || s.isInRecords(data)
}

// Each of the following returns what is left of a message without the texts, or nil, and whether it had any.

func (s *Search) withoutAsk(m *jetstream.Message) (rest []byte, had bool) {
	var ask wire.Ask
	if json.Unmarshal(m.Data, &ask) != nil {
		return nil, false
	}
	names := append([]string{ask.Guess}, ask.Guesses...)
	scores := ask.Likeliest
	if ask.Sample != nil {
		names = slices.Concat(names, ask.Sample.Given, ask.Sample.Unadapted)
		scores = slices.Concat(scores, ask.Sample.Scores)
	}
	for _, score := range scores {
		names = append(names, score.Label)
	}
	return nil, s.Texts.Has(ask.Text) || slices.ContainsFunc(names, s.Texts.Has)
}

func (s *Search) withoutDeadRecords(m *jetstream.Message) (rest []byte, had bool) {
	var letter deadletter.Letter
	if json.Unmarshal(m.Data, &letter) != nil {
		return nil, false
	}
	all := letter.Records()
	others := slices.DeleteFunc(letter.Records(), func(r deadletter.Record) bool { return s.isInRecords(r.Raw()) })
	if len(others) == len(all) || len(others) == 0 {
		return nil, len(others) == 0
	}
	letter.Record = others[0]
	letter.More = others[1:]
	return letter.Encode(), true
}

// withoutFields takes the fields that were passed through out of each result that has a text among them.
func (s *Search) withoutFields(m *jetstream.Message) (rest []byte, had bool) {
	if !bytes.Contains(m.Data, []byte(`"fields"`)) {
		return nil, false
	}
	for line := range bytes.Lines(m.Data) {
		fields := gjson.GetBytes(line, "fields")
		if fields.Exists() && s.isInResult(line, fields.Raw) {
			line = slices.Concat(line[:fields.Index], []byte("{}"), line[fields.Index+len(fields.Raw):])
			had = true
		}
		rest = append(rest, line...)
	}
	return rest, had
}
