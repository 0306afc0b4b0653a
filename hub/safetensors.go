package hub

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/x448/float16"

	"labeltide/kernels"
	"labeltide/learn/encoder/bert"
)

// A tensorFile is a safetensors file: the length of a JSON header, the header, and the data.
type tensorFile struct {
	name    string
	data    *io.SectionReader
	tensors map[string]tensorInfo // by their names in BertModel
}

type tensorInfo struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

var typeBytes = map[string]int64{"F32": 4, "F16": 2, "BF16": 2}

// Older files have these spellings.
var plainName = strings.NewReplacer("LayerNorm.gamma", "LayerNorm.weight", "LayerNorm.beta", "LayerNorm.bias")

func readTensorFile(name string, file io.ReaderAt, size int64) (*tensorFile, error) {
	const maxHeader = 16 << 20
	var length [8]byte
	_, err := file.ReadAt(length[:], 0)
	n := int64(binary.LittleEndian.Uint64(length[:]))
	if string(length[:]) == "version " {
		return nil, fmt.Errorf("%s is a Git LFS pointer, not the weights: run git lfs pull", name)
	} else if err != nil || n < 2 || n > min(maxHeader, size-8) {
		return nil, fmt.Errorf("%s is damaged, or not a safetensors file", name)
	}
	var header map[string]json.RawMessage
	if err := json.NewDecoder(io.NewSectionReader(file, 8, n)).Decode(&header); err != nil {
		return nil, fmt.Errorf("%s has a damaged header: %w", name, err)
	}
	delete(header, "__metadata__")
	f := &tensorFile{name, io.NewSectionReader(file, 8+n, size-8-n), map[string]tensorInfo{}}
	for key, raw := range header {
		var info tensorInfo
		if err := json.Unmarshal(raw, &info); err != nil || info.Offsets[0] < 0 || info.Offsets[1] < info.Offsets[0] {
			return nil, fmt.Errorf("%s has a damaged header, at %.80q", name, key)
		}
		if info.Offsets[1] > f.data.Size() {
			return nil, fmt.Errorf("%s is cut short: copy or pull it again", name)
		}
		f.tensors[plainName.Replace(strings.TrimPrefix(key, "bert."))] = info
	}
	return f, nil
}

func (f *tensorFile) read(name string, rows, cols int) ([]float32, error) {
	info, found := f.tensors[name]
	switch n := int64(rows) * int64(cols); {
	case !found:
		return nil, fmt.Errorf("%w: %s", bert.ErrNoWeight, name)
	case !slices.Equal(info.Shape, []int{rows, cols}) && (rows != 1 || !slices.Equal(info.Shape, []int{cols})):
		return nil, fmt.Errorf("%s has the shape %v in %s, and config.json calls for %d×%d", name, info.Shape, f.name, rows, cols)
	case typeBytes[info.Type] == 0:
		return nil, fmt.Errorf("%s is of type %.20s: only F32, F16 and BF16 weights are supported", name, info.Type)
	case info.Offsets[1]-info.Offsets[0] != n*typeBytes[info.Type]:
		return nil, fmt.Errorf("%s has a damaged header, at %s", f.name, name)
	}
	values := make([]float32, rows*cols)
	raw := kernels.Bytes(values)[:info.Offsets[1]-info.Offsets[0]]
	if _, err := f.data.ReadAt(raw, info.Offsets[0]); err != nil {
		return nil, fmt.Errorf("reading %s: %w", f.name, err)
	}
	for i := len(values) - 1; info.Type != "F32" && i >= 0; i-- { // backward, since it widens in place
		if half := binary.LittleEndian.Uint16(raw[2*i:]); info.Type == "F16" {
			values[i] = float16.Frombits(half).Float32()
		} else {
			values[i] = math.Float32frombits(uint32(half) << 16)
		}
	}
	if slices.ContainsFunc(values, func(v float32) bool { return !(v > -1e6 && v < 1e6) }) {
		return nil, fmt.Errorf("%s is damaged: %s has values that no weight has", f.name, name)
	}
	return values, nil
}

// A tensorWriter collects the pieces of a safetensors file.
type tensorWriter struct {
	header map[string]any
	data   [][]byte
	size   int64
}

func (w *tensorWriter) add(name string, shape []int, values []float32) {
	if w.header == nil {
		w.header = map[string]any{"__metadata__": map[string]string{"format": "pt"}}
	}
	w.header[name] = tensorInfo{"F32", shape, [2]int64{w.size, w.size + 4*int64(len(values))}}
	w.data, w.size = append(w.data, kernels.Bytes(values)), w.size+4*int64(len(values))
}

func (w *tensorWriter) pieces() ([][]byte, error) {
	header, err := json.Marshal(w.header)
	if err != nil || w.header == nil {
		return nil, errors.Join(err, errors.New("there are no weights to write"))
	}
	header = append(header, "       "[:-len(header)&7]...)
	return append([][]byte{binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header}, w.data...), nil
}
