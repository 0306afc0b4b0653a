package llm

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"labeltide/native"
)

// A model is loaded in the child process. llama.cpp aborts on a batch that is too large, so run checks each.
type model struct {
	progress func() // called for each batch
	*library
	handle, vocabulary, context, memory native.Handle
	hasEncoder                          bool
	isChat                              bool
	onGPU                               bool
	limit                               int   // tokens in the context, or for an encoder in one batch
	texts                               int32 // that run together. The sequences are the shared prefix, one for each text, and one for an answer to each.

	before, after []int32 // the chat template around a prompt
	ending        string  // after, as text

	prefix []int32 // what sequence 0 holds
}

// mostTexts is how many run together in a model whose sequences share one cache. A recurrent layer has a whole state for
// each sequence instead, of up to hundreds of megabytes in all, so such a model takes one text at a time.
const mostTexts = 16

var (
	errNoText     = errors.New("it gives embeddings, not text")
	errNotNumbers = errors.New("the model's logits are not numbers: try another quantization of it")
)

// load puts as many layers on the GPUs as fit there.
func (l *library) load(options Options) (*model, Info, error) {
	info := l.info()
	gpus := gpusAmong(info.Devices)
	layers := allLayers
	if options.Device == "cpu" || len(gpus) == 0 {
		layers = 0
	}
	m, err := l.loadWith(options, layers)
	for err != nil {
		var isWorthTrying bool
		layers, isWorthTrying = fewerLayers(layers, l.logged())
		if !isWorthTrying || errors.Is(err, errNoText) {
			return nil, Info{}, err
		}
		m, err = l.loadWith(options, layers)
	}

	description := make([]byte, 256)
	l.Describe(m.handle, description, uint64(len(description)))
	info.Model = unix.ByteSliceToString(description)
	where := placement(l.logged(), gpus)
	m.onGPU = where != ""
	info.Device = cmp.Or(where, "cpu")
	info.Sequences = int(m.sequences())
	err = m.readTemplate()
	info.Ending = m.ending
	return m, info, err
}

func (l *library) loadWith(options Options, gpuLayers int) (*model, error) {
	l.forget()
	params := l.ModelDefaults().LlamaParams
	copy(bytesOf(&params)[native.LlamaGPULayers:], ints(int32(gpuLayers)))
	m := &model{library: l, handle: l.LoadModel(options.Name, params), texts: mostTexts}
	if m.handle == 0 {
		return nil, fmt.Errorf("llama.cpp cannot load it: %s", l.cause())
	}
	if !l.HasDecoder(m.handle) {
		return nil, errNoText
	}
	m.vocabulary = l.Vocabulary(m.handle)
	m.hasEncoder = l.HasEncoder(m.handle)
	if l.IsRecurrent(m.handle) || l.IsHybrid(m.handle) {
		m.texts = 1
	}
	if err := m.makeContext(options); err != nil {
		l.FreeModel(m.handle)
		return nil, err
	}
	m.memory = l.Memory(m.context)
	m.limit = int(min(l.Context(m.context), l.Batch(m.context)))
	if m.hasEncoder {
		m.limit = min(m.limit, int(l.MicroBatch(m.context)))
	} else if m.memory == 0 {
		return nil, errNoText
	}
	return m, nil
}

func (m *model) sequences() int32 { return 1 + 2*m.texts }

func (m *model) makeContext(options Options) error {
	size := int32(options.Context)
	microBatch := int32(512)
	if m.hasEncoder { // It takes a whole prompt at once, and its memory grows with the square.
		size = min(size, 2048)
		microBatch = size
	} else {
		size = min(size, max(512, m.TrainedContext(m.handle)))
	}
	params := m.ContextDefaults().LlamaParams
	fields := bytesOf(&params)
	copy(fields, ints(size, size, microBatch, m.sequences()))
	copy(fields[m.layout.Threads:], ints(int32(options.Threads), int32(options.Threads)))
	fields[m.layout.Embeddings+native.LlamaUnified] = 1
	if m.hasEncoder { // Flash attention cannot take T5's position bias, and some builds abort instead of saying so.
		copy(fields[m.layout.RopeScaling+native.LlamaFlashAttention:], ints(0))
	}
	m.context = m.NewContext(m.handle, params)
	if m.context == 0 {
		return fmt.Errorf("llama.cpp cannot make a context of %d tokens: %s", size, m.cause())
	}
	return nil
}

var vectorInstructions = regexp.MustCompile(`(AVX2|NEON) = 1`)

func (l *library) info() Info {
	return Info{Library: l.Path, Build: l.layout.Build, Devices: l.devices(), HasVectors: vectorInstructions.MatchString(l.SystemInfo())}
}

func (m *model) tokenize(text string, addSpecial, parseSpecial bool) []int32 {
	tokens := make([]int32, len(text)+8)
	n := m.Tokenize(m.vocabulary, text, int32(len(text)), tokens, int32(len(tokens)), addSpecial, parseSpecial)
	if n < 0 { // Normalising can lengthen a text.
		tokens = make([]int32, -n)
		n = m.Tokenize(m.vocabulary, text, int32(len(text)), tokens, -n, addSpecial, parseSpecial)
	}
	return tokens[:max(0, n)]
}

// A piece is tokens of one sequence, from a position on.
type piece struct {
	sequence int32
	position int
	tokens   []int32
}

// run encodes or decodes pieces. After a decode, it returns the logits that follow each, valid until the next.
func (m *model) run(call func(native.Handle, native.LlamaBatch) int32, pieces []piece, wantsLogits bool) (logits [][]float32, err error) {
	if m.progress != nil {
		defer m.progress()
	}
	var (
		tokens, positions, counts, lasts []int32
		sequences                        []*int32
		outputs                          []int8
	)
	for i, p := range pieces {
		for n, token := range p.tokens {
			tokens = append(tokens, token)
			positions = append(positions, int32(p.position+n))
			counts = append(counts, 1)
			sequences = append(sequences, &pieces[i].sequence)
			outputs = append(outputs, 0)
		}
		if len(p.tokens) == 0 || p.position+len(p.tokens) > m.limit || len(tokens) > m.limit || p.sequence >= m.sequences() {
			return nil, fmt.Errorf("a batch does not fit the context of %d tokens", m.limit)
		}
		last := len(tokens) - 1
		outputs[last] = 1
		lasts = append(lasts, int32(last))
	}
	batch := native.LlamaBatch{
		Count: int32(len(tokens)), Tokens: &tokens[0], Positions: &positions[0], SequenceNs: &counts[0], Sequences: &sequences[0],
	}
	if wantsLogits {
		batch.Outputs = &outputs[0]
	}
	m.forget()
	status := call(m.context, batch)
	runtime.KeepAlive(batch)
	if status != 0 {
		return nil, fmt.Errorf("llama.cpp failed with status %d: %s", status, m.cause())
	}
	for i := 0; wantsLogits && i < len(lasts); i++ {
		row := m.Logits(m.context, lasts[i])
		if row == nil {
			return nil, errors.New("llama.cpp gave no logits")
		}
		logits = append(logits, unsafe.Slice(row, m.VocabularySize(m.vocabulary)))
	}
	return logits, nil
}
