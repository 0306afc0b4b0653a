package bert

import (
	"fmt"
	"slices"
	"strings"
)

// A Weight is a tensor as transformers' classifier of the family has it. A vector has one dimension.
type Weight struct {
	Name   string
	Shape  []int
	Values []float32
}

// Export returns every weight of the fine-tuned model, and the sizes that go with them.
func (e *Encoder) Export(tuned *Tuned) (Config, []Weight, error) {
	var weights []Weight
	add := func(c piece, values []float32) {
		shape := []int{c.rows, c.cols}
		if c.isVector {
			shape = shape[1:]
		}
		weights = append(weights, Weight{e.family().fullName(c.name), shape, values})
	}
	frozen := e.net.parts(-1)[:e.lowest(tuned.Layers)+1]
	for _, p := range frozen {
		for c := range p.pieces {
			values, err := e.Weights(c.name, c.rows, c.cols)
			if err != nil {
				return Config{}, nil, err
			}
			add(c, values)
		}
	}
	_, err := e.eachPart(tuned, func(p *part, values []float32) {
		for c := range p.pieces {
			theirs := make([]float32, c.rows*c.cols)
			move(theirs, c.cols, 1, values[c.first:], c.down, c.across, c.rows, c.cols)
			add(c, theirs)
		}
	})

	config := e.Config
	switch e.net.readout {
	case firstToken:
		config.modern.HeadPooling = "cls"
	case plainMean:
		config.modern.HeadPooling = "mean"
	case normalisedMean:
		exportMean(&config, add)
	}
	return config, weights, err
}

// fullName puts the prefix before the name of a weight that is the encoder's.
func (f *family) fullName(name string) string {
	module := name[:strings.LastIndex(name, ".")]
	isHeads := module == f.names.classifier || module == f.names.denseNorm || module == f.names.dense && !f.names.isDenseInEncoder
	if isHeads {
		return name
	}
	return f.prefix + name
}

// exportMean adds a layer that leaves the normalised mean of all tokens in the first, which is all that a standard head reads.
// Its attention prefers nothing, and its output drowns the residual.
func exportMean(config *Config, add func(piece, []float32)) {
	const loud = 4096 // Half precision still has room for it.
	names := &config.family().names
	weightOf := func(module string) string { return fmt.Sprintf(names.layer, config.Layers) + module + ".weight" }
	for c := range newLayer(config, config.Layers).pieces {
		values := make([]float32, c.rows*c.cols)
		switch c.name {
		case weightOf(names.qkv[2]):
			values = diagonal(c.rows, 1)
		case weightOf(names.out):
			values = diagonal(c.rows, loud)
		case weightOf(names.attendedNorm), weightOf(names.fedNorm):
			values = slices.Repeat([]float32{1}, c.cols)
		}
		add(c, values)
	}
	config.Layers++
}
