package tokenizer

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Frame is the tokens that go around a text, as in Opens text Ends, or Opens text Between second Ends.
// A static model may have none, and then Opens and Ends are None.
// A Frame is the tokens that go around a text, as in Opens text Ends, or Opens text Between second Ends.
// A static model has none, and then Opens and Ends are None.
type Frame struct {
	Opens, Ends int32
	Between     []int32
}

// frame finds the tokens around a text by their usual names.
func (f *File) frame(pieces []string) Frame {
	post := gjson.ParseBytes(f.PostProcessor)
	usualNames := [][2]string{{"[CLS]", "[SEP]"}, {"<s>", "</s>"}}
	if slices.Index(pieces, "<s>") == 0 { // MPNet has both pairs, and uses this one.
		slices.Reverse(usualNames)
	}
	for _, names := range usualNames {
		frame := Frame{Opens: int32(slices.Index(pieces, names[0])), Ends: int32(slices.Index(pieces, names[1]))}
		isUnused := post.IsObject() && !mentions(post, names[1])
		if frame.Opens == None || frame.Ends == None || isUnused {
			continue
		}
		frame.Between = []int32{frame.Ends}
		isRoBERTas := post.Get("type").Str == "RobertaProcessing" || !post.IsObject() && names[0] == "<s>"
		const doubledPair = 6 // Opens, the text, Ends twice, the second text and Ends
		if isRoBERTas || post.Get("pair.#").Int() == doubledPair {
			frame.Between = append(frame.Between, frame.Ends)
		}
		return frame
	}
	return Frame{Opens: None, Ends: None}
}

// mentions reports whether a JSON value has a string anywhere in it.
func mentions(value gjson.Result, text string) bool {
	if value.Type != gjson.JSON {
		return value.Str == text
	}
	for _, inner := range value.ForEach {
		if mentions(inner, text) {
			return true
		}
	}
	return false
}

// Following returns the ids of a prefix, and the tokenizer for the texts that follow it. In BPE, a space at the prefix's end
// belongs to a text's first word.
func (t *Tokenizer) Following(prefix string) ([]int32, *Tokenizer) {
	trimmed := strings.TrimSuffix(prefix, " ")
	own, isBPE := t.model.(*bpe)
	if !isBPE || trimmed == prefix {
		return t.Append(nil, prefix), t
	}
	unspaced := *own
	unspaced.addsSpace = false
	ids := unspaced.append(nil, t.normalise(trimmed))
	spaced := *own
	spaced.addsSpace = true
	splitter := maps.Clone(*t.File.Splitter.flattened("pretokenizers")[0])
	splitter["add_prefix_space"] = true
	following := *t
	following.model = &spaced
	following.File = new(*t.File)
	following.File.Splitter = &splitter
	return ids, &following
}

// Framed returns the file with a template that puts a prefix after Opens. segments is how many the encoder tells apart.
func (t *Tokenizer) Framed(prefix []int32, segments int) (*File, error) {
	type object = map[string]any
	special := object{}
	frame := func(name string, segment int, ids ...int32) object {
		var pieces []string
		for _, id := range ids {
			pieces = append(pieces, t.Pieces[id])
		}
		special[name] = object{"id": name, "ids": ids, "tokens": pieces}
		return object{"SpecialToken": object{"id": name, "type_id": segment}}
	}
	sequence := func(name string, segment int) object {
		return object{"Sequence": object{"id": name, "type_id": segment}}
	}
	second := min(1, max(0, segments-1))
	opens := frame(t.Pieces[t.Opens], 0, append([]int32{t.Opens}, prefix...)...)
	ends := t.Pieces[t.Ends]
	pair := []object{opens, sequence("A", 0)}
	for range t.Between {
		pair = append(pair, frame(ends, 0, t.Ends))
	}
	pair = append(pair, sequence("B", second), frame(ends, second, t.Ends))
	template, err := json.Marshal(object{
		"type": "TemplateProcessing", "single": []object{opens, sequence("A", 0), frame(ends, 0, t.Ends)}, "pair": pair, "special_tokens": special,
	})
	if err != nil {
		return nil, fmt.Errorf("writing the tokenizer's template: %w", err)
	}
	file := *t.File
	file.PostProcessor = template
	file.Model.Type = file.Model.Kind()
	return &file, nil
}
