package llm

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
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
	before, after                       []int32 // the chat template around a prompt
	isChat, onGPU                       bool
	limit                               int // tokens in the context, or for an encoder in one batch

	prefix []int32 // what sequence 0 holds
}

// The sequences are the shared prefix, one for each text, and one for an answer to each.
const mostTexts = 16

var offloaded = regexp.MustCompile(`offloaded ([1-9]\d*)/(\d+) layers to GPU`)

func (l *library) load(options Options) (*model, Info, error) {
	params := l.ModelDefaults().LlamaParams
	if options.Device == "cpu" {
		copy(bytesOf(&params)[native.LlamaGPULayers:], ints(0))
	}
	m := &model{library: l, handle: l.LoadModel(options.Name, params)}
	if m.handle == 0 {
		return nil, Info{}, fmt.Errorf("llama.cpp cannot load it: %s", l.cause())
	} else if !l.HasDecoder(m.handle) {
		return nil, Info{}, errors.New("it gives embeddings, not text")
	}
	m.vocabulary, m.hasEncoder = l.Vocabulary(m.handle), l.HasEncoder(m.handle)

	size, micro := int32(options.Context), int32(512)
	if m.hasEncoder { // It takes a whole prompt at once, and its memory grows with the square.
		size = min(size, 2048)
		micro = size
	} else {
		size = min(size, max(512, l.TrainedContext(m.handle)))
	}
	params = l.ContextDefaults().LlamaParams
	copy(bytesOf(&params), ints(size, size, micro, 1+2*mostTexts))
	copy(bytesOf(&params)[l.layout.Threads:], ints(int32(options.Threads), int32(options.Threads)))
	bytesOf(&params)[l.layout.Embeddings+native.LlamaUnified] = 1
	if m.hasEncoder { // Flash attention cannot take T5's position bias, and some builds abort instead of saying so.
		copy(bytesOf(&params)[l.layout.RopeScaling+native.LlamaFlashAttention:], ints(0))
	}
	if m.context = l.NewContext(m.handle, params); m.context == 0 {
		return nil, Info{}, fmt.Errorf("llama.cpp cannot make a context of %d tokens: %s", size, l.cause())
	}
	m.memory, m.limit = l.Memory(m.context), int(min(l.Context(m.context), l.Batch(m.context)))
	if m.hasEncoder {
		m.limit = min(m.limit, int(l.MicroBatch(m.context)))
	} else if m.memory == 0 {
		return nil, Info{}, errors.New("it gives embeddings, not text")
	}

	info, description := l.info(), make([]byte, 256)
	l.Describe(m.handle, description, uint64(len(description)))
	info.Model, info.Device = unix.ByteSliceToString(description), "cpu"
	if layers := offloaded.FindStringSubmatch(l.logged()); layers != nil && info.Devices[0] != "CPU" && info.Devices[0] != "BLAS" {
		m.onGPU = true
		info.Device = fmt.Sprintf("%s, %s of %s layers", info.Devices[0], layers[1], layers[2])
	}
	return m, info, m.readTemplate()
}

func (l *library) info() Info {
	return Info{Library: l.Path, Build: l.layout.Build, Devices: l.devices(), HasVectors: regexp.MustCompile(`(AVX2|NEON) = 1`).MatchString(l.SystemInfo())}
}

// readTemplate tokenizes what the chat template puts around a user's message. Only these parts may have special tokens.
func (m *model) readTemplate() error {
	const mark = "\x01\x02"
	template := m.ChatTemplate(m.handle, nil)
	if m.isChat = template != "" && !m.hasEncoder; m.isChat {
		chat, out := []native.LlamaMessage{{Role: unsafe.StringData("user\x00"), Content: unsafe.StringData(mark + "\x00")}}, make([]byte, 1<<16)
		n := m.ApplyTemplate(template, chat, 1, true, out, int32(len(out)))
		before, after, found := strings.Cut(string(out[:min(len(out), max(0, int(n)))]), mark)
		if !found {
			return errors.New("llama.cpp does not know its chat template: run it in llama-server, and give --llm the URL")
		}
		if strings.Contains(template, "enable_thinking") && strings.Contains(template, "<think>") && !strings.Contains(after, "<think>") {
			after += "<think>\n\n</think>\n\n" // The answer is wanted at once.
		}
		m.before, m.after = m.tokenize(before, false, true), m.tokenize(after, false, true)
	}
	if bos := m.BOS(m.vocabulary); !m.hasEncoder && m.AddsBOS(m.vocabulary) && (len(m.before) == 0 || m.before[0] != bos) {
		m.before = slices.Insert(m.before, 0, bos)
	}
	return nil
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
			tokens, positions, counts = append(tokens, token), append(positions, int32(p.position+n)), append(counts, 1)
			sequences, outputs = append(sequences, &pieces[i].sequence), append(outputs, 0)
		}
		if len(p.tokens) == 0 || p.position+len(p.tokens) > m.limit || len(tokens) > m.limit || p.sequence > 2*mostTexts {
			return nil, fmt.Errorf("a batch does not fit the context of %d tokens", m.limit)
		}
		outputs[len(tokens)-1], lasts = 1, append(lasts, int32(len(tokens)-1))
	}
	batch := native.LlamaBatch{
		Count: int32(len(tokens)), Tokens: &tokens[0], Positions: &positions[0], SequenceNs: &counts[0], Sequences: &sequences[0],
	}
	if wantsLogits {
		batch.Outputs = &outputs[0]
	}
	m.forget()
	status := call(m.context, batch)
	if runtime.KeepAlive(batch); status != 0 {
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
