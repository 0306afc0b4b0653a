package bert

import (
	"slices"
	"strings"
)

// Export visits every weight of the fine-tuned model, by its name and shape in BertModel and its classifier. It
// returns the sizes that go with them.
func (e *Encoder) Export(tuned *Tuned, visit func(name string, rows, cols int, values []float32)) (Config, error) {
	frozen := e.net.parts(-1)[:e.lowest(tuned.Layers)+1]
	for _, p := range frozen {
		if err := p.eachPiece(func(name string, rows, cols, _, _, _ int) error {
			values, err := e.Weights(name, rows, cols)
			if err == nil {
				visit(name, rows, cols, values)
			}
			return err
		}); err != nil {
			return Config{}, err
		}
	}
	_, err := e.eachPart(tuned, func(p *part, values []float32) {
		_ = p.eachPiece(func(name string, rows, cols, first, down, across int) error {
			piece := make([]float32, rows*cols)
			move(piece, cols, 1, values[first:], down, across, rows, cols)
			visit(name, rows, cols, piece)
			return nil
		})
	})
	config := e.Config
	if e.net.onMean {
		exportMean(&config, visit)
	}
	return config, err
}

// exportMean adds a layer that leaves the normalised mean of all tokens in [CLS], which is all that a standard head reads.
// Its attention prefers nothing, and its output drowns the residual.
func exportMean(config *Config, visit func(name string, rows, cols int, values []float32)) {
	const loud = 4096 // Half precision still has room for it.
	_ = newLayer(config, config.Layers).eachPiece(func(name string, rows, cols, _, _, _ int) error {
		values := make([]float32, rows*cols)
		switch {
		case strings.HasSuffix(name, "value.weight"):
			values = diagonal(rows, cols, 1)
		case strings.HasSuffix(name, "attention.output.dense.weight"):
			values = diagonal(rows, cols, loud)
		case strings.HasSuffix(name, "LayerNorm.weight"):
			values = slices.Repeat([]float32{1}, cols)
		}
		visit(name, rows, cols, values)
		return nil
	})
	config.Layers++
}
