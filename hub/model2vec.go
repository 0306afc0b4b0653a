package hub

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"labeltide/kernels"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/static"
)

// isStatic reports whether the folder is in Model2Vec's format: a tokenizer and a table of vectors, with no network.
func (e *Encoder) isStatic() bool {
	var config struct {
		Type string `json:"model_type"`
	}
	var modules []module
	_, _ = e.readJSON(configFile, &config) // Damage is reported when they are read in full.
	_, _ = e.readJSON(modulesFile, &modules)
	return config.Type == "model2vec" || slices.ContainsFunc(modules, func(m module) bool { return strings.HasSuffix(m.Type, ".StaticEmbedding") })
}

// StaticVectors returns the vectors of a static model. Its tokens may share rows of the table, and each have a weight.
func (e *Encoder) StaticVectors() (*static.Vectors, error) {
	file := e.tensors[0]
	table, shape, err := file.readAny("embeddings")
	if errors.Is(err, bert.ErrNoWeight) {
		table, shape, err = file.readAny("embedding.weight") // as sentence-transformers saves it
	}
	if err != nil {
		return nil, err
	}
	const widest = 4096
	if len(shape) != 2 || shape[1] > widest {
		return nil, fmt.Errorf("its vectors have the shape %v, and a table up to %d wide is needed", shape, widest)
	}
	tokens := len(e.Tokenizer.Pieces)
	rows, rowsErr := file.readByToken("mapping", tokens)
	weights, weightsErr := file.readByToken("weights", tokens)
	if err := errors.Join(rowsErr, weightsErr); err != nil {
		return nil, err
	}
	isOutside := func(row float32) bool { return row < 0 || int(row) >= shape[0] }
	if rows == nil && shape[0] < tokens || slices.ContainsFunc(rows, isOutside) {
		return nil, fmt.Errorf("its %d vectors do not fit the %d pieces of its tokenizer", shape[0], tokens)
	}

	dim := shape[1]
	return static.FromTable(e.Tokenizer, dim, func(x []float32, token int32) {
		row := int(token)
		if rows != nil {
			row = int(rows[token])
		}
		copy(x, table[row*dim:])
		if weights != nil {
			kernels.Scale(x, weights[token])
		}
	}), nil
}

// readByToken returns a tensor that has a number for each token, or nil if there is none.
func (f *tensorFile) readByToken(name string, tokens int) ([]float32, error) {
	if _, found := f.tensors[name]; !found {
		return nil, nil
	}
	values, _, err := f.readAny(name)
	if err == nil && len(values) < tokens {
		err = fmt.Errorf("%s has %d %s for %d tokens", f.name, len(values), name, tokens)
	}
	return values, err
}
