// Package llm runs a language model: through llama.cpp in a child process, or on a server with OpenAI's API.
package llm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"labeltide/native"
)

// ErrNoLibrary says that llama.cpp is not installed.
var ErrNoLibrary = errors.New("libllama is not installed")

// A library is llama.cpp, of a layout that has been recognised. Only the child process loads it.
type library struct {
	*native.Llama
	layout native.LlamaLayout

	mu     sync.Mutex
	log    strings.Builder // since the last batch
	errors []byte
}

func knownBuilds() string {
	var builds []string
	for _, layout := range native.LlamaLayouts {
		builds = append(builds, layout.Build)
	}
	return strings.Join(builds, ", ")
}

func openLibrary() (l *library, err error) {
	l = &library{}
	l.Llama, err = native.OpenLlama(func(level int32, text string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.log.Len() < 1<<20 {
			l.log.WriteString(text)
			if level == native.LlamaError {
				l.errors = append(l.errors, text...)
			}
		}
	})
	if errors.Is(err, native.ErrNotInstalled) {
		return nil, fmt.Errorf("%w: install llama.cpp (builds that work: %s), and name its libllama.so in LABELTIDE_LIBLLAMA", ErrNoLibrary, knownBuilds())
	} else if err != nil {
		return nil, fmt.Errorf("libllama cannot be used (%w); builds that work: %s", err, knownBuilds())
	}
	if l.layout, err = recognise(new(l.ModelDefaults()), new(l.ContextDefaults())); err != nil {
		return nil, fmt.Errorf("%s: %w", l.Path, err)
	}
	l.LoadBackends(filepath.Dir(l.Path))
	l.Init()
	return l, nil
}

func bytesOf[T any](params *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(params)), unsafe.Sizeof(*params))
}

func ints(values ...int32) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, values) // Their size is fixed.
	return data
}

// recognise tells a layout by where its defaults lie, since the library does not say which build it is.
func recognise(model, context *native.LlamaDefaults) (native.LlamaLayout, error) {
	has := func(params *native.LlamaDefaults, offset int, want []byte) bool {
		return bytes.HasPrefix(bytesOf(params)[offset:], want)
	}
	for _, layout := range native.LlamaLayouts {
		if has(model, 0, ints(0, 0, 0, 0, -1)) && has(context, 0, ints(512, 2048, 512, 1)) && has(context, layout.Threads, ints(4, 4)) &&
			has(context, layout.RopeScaling, ints(-1, -1, -1, -1)) && has(context, layout.KeyType, ints(1, 1)) &&
			has(context, layout.Embeddings, []byte{0, 1, 1, 1, 1, 0}) &&
			!slices.ContainsFunc(append(context.Spare[:], model.Spare[:]...), func(word uint64) bool { return word != 0 }) {
			return layout, nil
		}
	}
	return native.LlamaLayout{}, fmt.Errorf("this build of llama.cpp lays out its settings in a way that labeltide does not know; builds that work: %s", knownBuilds())
}

func (l *library) logged() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.String()
}

func (l *library) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.log.Reset()
	l.errors = nil
}

// cause returns what the library has said about errors.
func (l *library) cause() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(strings.Fields(fmt.Sprintf("%.400s", l.errors)), " ")
}

func (l *library) devices() (names []string) {
	for i := range l.DeviceCount() {
		names = append(names, l.DeviceName(l.Device(i)))
	}
	return names
}
