package hub

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"labeltide/learn/encoder/bert"
)

// An ExportedFile is one file of a model's folder.
type ExportedFile struct {
	Name    string
	Size    int64
	Content io.Reader
}

// Export returns a fine-tuned model as transformers' BertForSequenceClassification. Its tokenizer adds the prefix and
// truncates as ours does.
func Export(encoder *bert.Encoder, tuned *bert.Tuned, labels []string, maxTokens int) (files []ExportedFile, err error) {
	add := func(name string, pieces ...[]byte) {
		file, readers := ExportedFile{Name: name}, []io.Reader{}
		for _, piece := range pieces {
			file.Size, readers = file.Size+int64(len(piece)), append(readers, bytes.NewReader(piece))
		}
		file.Content = io.MultiReader(readers...)
		files = append(files, file)
	}
	addJSON := func(name string, value any) {
		data, jsonErr := json.MarshalIndent(value, "", " ")
		err = errors.Join(err, jsonErr)
		add(name, data)
	}

	var weights tensorWriter
	config, err := encoder.Export(tuned, func(name string, rows, cols int, values []float32) {
		shape := []int{rows, cols}
		if strings.HasSuffix(name, ".bias") || strings.Contains(name, "LayerNorm") {
			shape = shape[1:]
		}
		if !strings.HasPrefix(name, "classifier") {
			name = "bert." + name
		}
		weights.add(name, shape, values)
	})
	names, ids := map[string]string{}, map[string]int{}
	for class, label := range labels {
		names[strconv.Itoa(class)], ids[label] = label, class
	}
	addJSON(configFile, struct {
		bert.Config
		Architectures []string          `json:"architectures"`
		Type          string            `json:"model_type"`
		Activation    string            `json:"hidden_act"`
		Names         map[string]string `json:"id2label"`
		IDs           map[string]int    `json:"label2id"`
	}{config, []string{"BertForSequenceClassification"}, "bert", "gelu", names, ids})
	addJSON(tokenizerFile, exportedTokenizer(encoder))
	addJSON(tokenizerConfigFile, object{ // BertTokenizer would put its own template in place of ours.
		"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": maxTokens,
		"model_input_names": []string{"input_ids", "token_type_ids", "attention_mask"},
		"pad_token":         encoder.Tokenizer.Pieces[0], "split_special_tokens": true,
	})
	addJSON(promptsFile, prompts{map[string]string{"classification": encoder.Prefix}, "classification"})

	pieces, weightsErr := weights.pieces()
	add(weightsFile, pieces...)
	return files, errors.Join(err, weightsErr)
}

type object = map[string]any

func exportedTokenizer(e *bert.Encoder) object {
	t, vocabulary := e.Tokenizer, map[string]int{}
	for id, piece := range t.Pieces {
		if piece != "" {
			vocabulary[piece] = id
		}
	}
	special := func(name string, ids ...int32) object {
		var pieces []string
		for _, id := range ids {
			pieces = append(pieces, t.Pieces[id])
		}
		return object{"id": name, "ids": ids, "tokens": pieces}
	}
	step := func(kind, id string, segment int) object { return object{kind: object{"id": id, "type_id": segment}} }
	single, second := []object{step("SpecialToken", "[CLS]", 0), step("Sequence", "A", 0), step("SpecialToken", "[SEP]", 0)}, min(1, e.Segments-1)
	return object{
		"version": "1.0", "added_tokens": []object{},
		"normalizer": object{
			"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": t.SplitChinese, "strip_accents": t.StripAccents, "lowercase": t.Lowercase,
		},
		"pre_tokenizer": object{"type": "BertPreTokenizer"},
		"post_processor": object{
			"type": "TemplateProcessing", "single": single, "pair": append(single, step("Sequence", "B", second), step("SpecialToken", "[SEP]", second)),
			"special_tokens": object{"[CLS]": special("[CLS]", t.Append([]int32{e.Opens}, e.Prefix)...), "[SEP]": special("[SEP]", e.Ends)},
		},
		"decoder": object{"type": "WordPiece", "prefix": t.Continuation, "cleanup": true},
		"model": object{
			"type": "WordPiece", "unk_token": t.Unknown, "continuing_subword_prefix": t.Continuation,
			"max_input_chars_per_word": t.MaxWordRunes, "vocab": vocabulary,
		},
	}
}

// Save writes the file into a folder, whole or not at all.
func (f ExportedFile) Save(dir string) error {
	if !filepath.IsLocal(f.Name) {
		return fmt.Errorf("%.80q is not a file's name", f.Name)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return writeFile(filepath.Join(dir, f.Name), f.Content)
}
