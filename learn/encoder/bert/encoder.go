package bert

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"labeltide/kernels"
	"labeltide/learn/text"
	"labeltide/learn/tokenizer"
)

// Tokens is a text as an encoder reads it.
type Tokens struct {
	IDs    []int32
	Second int // where the second segment starts, or 0

	stem []float32
}

// An Encoder is a pretrained model on a device. It is immutable, and safe for concurrent use.
type Encoder struct {
	*Pretrained
	Device    kernels.Device
	Precision kernels.Precision

	net         net
	prefix      []int32
	afterPrefix *tokenizer.Tokenizer
	stems       stems
	streams     chan kernels.Stream
}

// NewEncoder loads a model for inference at a precision.
func NewEncoder(model *Pretrained, device kernels.Device, precision kernels.Precision) (*Encoder, error) {
	if !device.Supports(precision) {
		return nil, fmt.Errorf("%s has no %s", device.Name(), precision)
	} else if !kernels.IsHost(device) && model.Hidden/model.Heads > kernels.MaxGPUHead {
		return nil, fmt.Errorf("its heads are wider than %d, so it runs on the CPU only", kernels.MaxGPUHead)
	}
	e := &Encoder{
		Pretrained: model, Device: device, Precision: precision,
		net: net{Config: &model.Config, readout: model.readout(), embeddings: newEmbeddings(&model.Config)}, streams: make(chan kernels.Stream, device.Streams()),
	}
	e.prefix, e.afterPrefix = model.Tokenizer.Following(model.Prefix)
	e.stems.kept = map[string][]float32{}
	for range cap(e.streams) {
		e.streams <- device.NewStream(kernels.Use{Precision: precision})
	}
	for i := range model.Layers {
		e.net.layers = append(e.net.layers, newLayer(&model.Config, i))
	}
	if model.family().isModern {
		e.each(1, func(s kernels.Stream, _ int) { e.net.rotary = newRotaryTables(&model.Config, device, s) })
	}
	parts := e.net.parts(-1)
	errs := make([]error, len(parts))
	e.each(len(parts), func(s kernels.Stream, i int) {
		var values []float32
		values, errs[i] = parts[i].read(model.Weights)
		if errs[i] == nil {
			parts[i].pack(device, s, precision, values)
		}
	})
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	return e, nil
}

// parts lists them upward from a layer, or with -1 from the embeddings.
func (n *net) parts(from int) (parts []*part) {
	if from < 0 {
		parts = append(parts, &n.embeddings.part)
	}
	for _, l := range n.layers[max(0, from):] {
		parts = append(parts, &l.part)
	}
	if n.head != nil {
		parts = append(parts, &n.head.part)
	}
	return parts
}

// each shares jobs out among the streams. It holds one for a job at a time, so a short call never waits for a long one.
func (e *Encoder) each(jobs int, do func(s kernels.Stream, job int)) {
	var taken atomic.Int32
	kernels.Parallel(min(jobs, cap(e.streams)), func(int) {
		for job := int(taken.Add(1)) - 1; job < jobs; job = int(taken.Add(1)) - 1 {
			s := <-e.streams
			func() {
				defer func() { e.streams <- s }()
				defer s.Reset()
				do(s, job)
			}()
		}
	})
}

// A Cut says what is kept of a text that is too long.
type Cut bool

// People often give their verdict last, so embeddings keep both ends. A classifier keeps the start, as it will in
// Hugging Face's tokenizer once it is exported.
const (
	KeepStart Cut = false
	KeepEnds  Cut = true
)

// Tokenize returns up to limit tokens for a text, with its target as the second segment.
func (e *Encoder) Tokenize(whole, target string, limit int, cut Cut) Tokens {
	frame := &e.Tokenizer.Frame
	first := e.afterPrefix.Append(nil, text.Clip(whole))
	var second []int32
	room := min(limit, e.MostTokens()) - 2 - len(e.prefix)
	if target != "" {
		second = e.afterPrefix.Append(nil, text.Clip(target))
		room -= len(frame.Between)
	}
	room = max(2, room)
	// The longer segment gives way first.
	keep := min(len(second), max(room-len(first), room/2))
	if len(second) >= len(first) {
		keep = min(len(second), max(room-len(first), room-room/2))
	}
	second = second[:keep]
	keep = min(len(first), room-keep)
	if cut == KeepEnds {
		copy(first[keep/2:], first[len(first)-(keep-keep/2):])
	}
	t := Tokens{IDs: slices.Concat([]int32{frame.Opens}, e.prefix, first[:keep])}
	if target != "" {
		t.IDs = append(t.IDs, frame.Between...)
		if e.Segments > 1 {
			t.Second = len(t.IDs)
		}
		t.IDs = append(t.IDs, second...)
	}
	t.IDs = append(t.IDs, frame.Ends)
	return t
}

// FramedTokenizer returns a tokenizer.json that gives what Tokenize does.
func (e *Encoder) FramedTokenizer() (*tokenizer.File, error) {
	return e.afterPrefix.Framed(e.prefix, e.Segments)
}

// cutBatches returns where batches of up to so many tokens start, and the end. A longer text is a batch by itself.
func cutBatches(texts []Tokens, most int) []int {
	starts := []int{0}
	tokens := 0
	for i, t := range texts {
		tokens += len(t.IDs)
		if tokens > most && i > starts[len(starts)-1] {
			starts = append(starts, i)
			tokens = len(t.IDs)
		}
	}
	return append(starts, len(texts))
}

// filledUp adds texts of filler to a batch, until it has a shape that the device is likely to have seen.
func (e *Encoder) filledUp(texts []Tokens) []Tokens {
	device, replays := e.Device.(kernels.Replayer)
	if !replays {
		return texts
	}
	tokens := 0
	for _, t := range texts {
		tokens += len(t.IDs)
	}
	bucketTokens, bucketTexts := device.Bucket(tokens, len(texts))
	spareTokens := bucketTokens - tokens
	spareTexts := bucketTexts - len(texts)
	if spareTokens > spareTexts*e.MostTokens() {
		return texts
	}
	filled := slices.Clip(texts)
	for ; spareTexts > 0; spareTexts-- {
		length := spareTokens / spareTexts
		filled = append(filled, Tokens{IDs: make([]int32, length)})
		spareTokens -= length
	}
	return filled
}

// eachBatch calls do with a pass over each batch, and the range of its texts. On a GPU, filler may follow them in the pass.
func (e *Encoder) eachBatch(n *net, texts []Tokens, do func(p *pass, from, to int)) {
	if len(texts) == 0 {
		return
	}
	kernels.Shrinking(func() {
		starts := cutBatches(texts, e.Device.BatchRows())
		e.each(len(starts)-1, func(s kernels.Stream, job int) {
			batch := e.filledUp(texts[starts[job]:starts[job+1]])
			do(n.newPass(s, batch, n.Layers, nil), starts[job], starts[job+1])
		})
	})
}

// run returns a row of a width for each text. A text's row does not depend on the others.
func (e *Encoder) run(n *net, texts []Tokens, width int, write func(p *pass, out []float32)) [][]float32 {
	out := make([]float32, len(texts)*width)
	most := max(1, e.Device.BatchRows()*e.Device.Streams()/2) // It bounds the stems in hand.
	for from := 0; from < len(texts); from += most {
		e.eachBatch(n, e.withStems(texts[from:min(len(texts), from+most)], n.lowest), func(p *pass, first, end int) {
			rows := out[(from+first)*width : (from+end)*width]
			if len(p.texts) == end-first {
				write(p, rows)
				return
			}
			withFiller := make([]float32, len(p.texts)*width)
			write(p, withFiller)
			copy(rows, withFiller)
		})
	}
	return slices.Collect(slices.Chunk(out, width))
}

// Embed returns each text's embedding, with the pooling that the model declares and a length of 1.
func (e *Encoder) Embed(texts []Tokens) [][]float32 {
	return e.run(&e.net, texts, e.Hidden, func(p *pass, out []float32) {
		if e.Pooling == First {
			p.Read(out, p.encode(true))
		} else {
			p.Read(out, p.meanOf(p.encode(false)))
		}
		for embedding := range slices.Chunk(out, e.Hidden) {
			toUnitLength(embedding)
		}
	})
}

func toUnitLength(v []float32) {
	kernels.Scale(v, float32(1/math.Sqrt(float64(kernels.Dot(v, v))+1e-24)))
}
