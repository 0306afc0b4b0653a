package bert

import (
	"fmt"
	"slices"
	"sync"

	"labeltide/kernels"
)

// A stem is what the frozen layers make of a text, (tokens, Hidden). When only the top is trained it is most of the work,
// and the same in every epoch and step, so an encoder keeps some.
type stems struct {
	mu     sync.Mutex
	kept   map[string][]float32
	floats int
}

const stemFloats = 512 << 20 / 4

// withStems returns the texts with their stems below a layer. A device with its own memory computes them faster than it
// could be sent them.
func (e *Encoder) withStems(texts []Tokens, layer int) []Tokens {
	if layer <= 0 || !kernels.IsHost(e.Device) {
		return texts
	}
	var (
		missing []Tokens
		places  []int
	)
	c := &e.stems
	keys := make([]string, len(texts))
	texts = slices.Clone(texts)
	c.mu.Lock()
	for i, t := range texts {
		keys[i] = fmt.Sprint(layer, t.Second, t.IDs)
		texts[i].stem = c.kept[keys[i]]
		if texts[i].stem == nil {
			missing = append(missing, t)
			places = append(places, i)
		}
	}
	c.mu.Unlock()

	below := &net{Config: e.net.Config, embeddings: e.net.embeddings, layers: e.net.layers[:layer], rotary: e.net.rotary}
	e.eachBatch(below, missing, func(p *pass, from, _ int) {
		x := p.runLayers(false).carried()
		for i, first := range p.firsts() {
			stem := make([]float32, len(missing[from+i].IDs)*e.Hidden)
			p.Read(stem, x.View(int(first)*e.Hidden, 1, len(stem)))
			texts[places[from+i]].stem = stem
		}
	})

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, i := range places {
		c.floats += len(texts[i].stem) - len(c.kept[keys[i]])
		c.kept[keys[i]] = texts[i].stem
	}
	for key, stem := range c.kept { // At random: epochs go round, so the oldest is the next to be needed.
		if c.floats <= stemFloats {
			break
		}
		c.floats -= len(stem)
		delete(c.kept, key)
	}
	return texts
}
