package hub

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"labeltide/learn/encoder/bert"
)

// An ExportedFile is one file of a model's folder.
type ExportedFile struct {
	Name    string
	Size    int64
	Content io.Reader
}

func exportedFile(name string, pieces ...[]byte) ExportedFile {
	file := ExportedFile{Name: name}
	var readers []io.Reader
	for _, piece := range pieces {
		file.Size += int64(len(piece))
		readers = append(readers, bytes.NewReader(piece))
	}
	file.Content = io.MultiReader(readers...)
	return file
}

// Export returns a fine-tuned model as transformers has its family's model for sequence classification. Its tokenizer adds the
// prefix and truncates as ours does.
func Export(encoder *bert.Encoder, tuned *bert.Tuned, labels []string, maxTokens int) ([]ExportedFile, error) {
	config, weights, err := encoder.Export(tuned)
	if err != nil {
		return nil, err
	}
	config.Labels = labels
	config.IsMultiLabel = tuned.IsMultiLabel
	configJSON, configErr := config.ClassifierFile()
	tensors, tensorsErr := writeTensors(weights)
	framed, tokenizerErr := encoder.FramedTokenizer()
	if err := errors.Join(configErr, tensorsErr, tokenizerErr); err != nil {
		return nil, err
	}

	inputs := []string{"input_ids", "attention_mask"}
	if config.Segments > 1 {
		inputs = append(inputs, "token_type_ids")
	}
	pieces := encoder.Tokenizer.Pieces
	files := []ExportedFile{exportedFile(configFile, configJSON)}
	for _, file := range []struct {
		name    string
		content any
	}{
		{tokenizerFile, framed},
		{tokenizerConfigFile, map[string]any{
			"tokenizer_class":  "PreTrainedTokenizerFast", // A family's own class would put its template in place of ours.
			"model_max_length": maxTokens, "model_input_names": inputs, "split_special_tokens": true,
			"pad_token": pieces[min(max(0, config.Padding), len(pieces)-1)],
		}},
		{promptsFile, prompts{map[string]string{"classification": encoder.Prefix}, "classification"}},
	} {
		data, err := json.MarshalIndent(file.content, "", " ")
		if err != nil {
			return nil, err
		}
		files = append(files, exportedFile(file.name, data))
	}
	return append(files, exportedFile(weightsFile, tensors...)), nil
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
