package hub

import (
	"encoding/binary"
	"encoding/json"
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
	tensors map[string]tensorInfo // by their names without the family's prefix
}

type tensorInfo struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// A numberType is how a tensor's elements are stored.
type numberType struct {
	bytes int
	value func([]byte) float32
}

var little = binary.LittleEndian

var numberTypes = map[string]numberType{
	"F32":  {bytes: 4}, // It is read straight into place.
	"F16":  {2, func(b []byte) float32 { return float16.Frombits(little.Uint16(b)).Float32() }},
	"BF16": {2, func(b []byte) float32 { return math.Float32frombits(uint32(little.Uint16(b)) << 16) }},
	"F64":  {8, func(b []byte) float32 { return float32(math.Float64frombits(little.Uint64(b))) }},
	"I8":   {1, func(b []byte) float32 { return float32(int8(b[0])) }},
	"I32":  {4, func(b []byte) float32 { return float32(int32(little.Uint32(b))) }},
	"I64":  {8, func(b []byte) float32 { return float32(int64(little.Uint64(b))) }},
}

// Older files have these spellings.
var plainName = strings.NewReplacer("LayerNorm.gamma", "LayerNorm.weight", "LayerNorm.beta", "LayerNorm.bias")

func readTensorFile(name, prefix string, file io.ReaderAt, size int64) (*tensorFile, error) {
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
		f.tensors[plainName.Replace(strings.TrimPrefix(key, prefix))] = info
	}
	return f, nil
}

// read returns one of an encoder's weights.
func (f *tensorFile) read(name string, rows, cols int) ([]float32, error) {
	info, found := f.tensors[name]
	isVector := rows == 1 && slices.Equal(info.Shape, []int{cols})
	switch {
	case found && !isVector && !slices.Equal(info.Shape, []int{rows, cols}):
		return nil, fmt.Errorf("%s has the shape %v in %s, and config.json calls for %d×%d", name, info.Shape, f.name, rows, cols)
	case found && !slices.Contains([]string{"F32", "F16", "BF16"}, info.Type):
		return nil, fmt.Errorf("%s is of type %.20s: only F32, F16 and BF16 weights are supported", name, info.Type)
	}
	values, _, err := f.readAny(name)
	return values, err
}

// readAny returns a tensor of any shape and type.
func (f *tensorFile) readAny(name string) (values []float32, shape []int, err error) {
	info, found := f.tensors[name]
	if !found {
		return nil, nil, fmt.Errorf("%w: %s", bert.ErrNoWeight, name)
	}
	stored, isKnown := numberTypes[info.Type]
	if !isKnown {
		return nil, nil, fmt.Errorf("%s is of type %.20s, which is not supported", name, info.Type)
	}
	size := info.Offsets[1] - info.Offsets[0]
	shaped := float64(stored.bytes) // It cannot overflow.
	for _, n := range info.Shape {
		shaped *= float64(max(0, n))
	}
	if size == 0 || float64(size) != shaped {
		return nil, nil, fmt.Errorf("%s has a damaged header, at %s", f.name, name)
	}

	values = make([]float32, size/int64(stored.bytes))
	raw := kernels.Bytes(values)
	if stored.value != nil {
		raw = make([]byte, size)
	}
	if _, err := f.data.ReadAt(raw, info.Offsets[0]); err != nil {
		return nil, nil, fmt.Errorf("reading %s: %w", f.name, err)
	}
	for i := 0; stored.value != nil && i < len(values); i++ {
		values[i] = stored.value(raw[i*stored.bytes:])
	}
	if slices.ContainsFunc(values, func(v float32) bool { return !(v > -1e6 && v < 1e6) }) {
		return nil, nil, fmt.Errorf("%s is damaged: %s has values that no weight has", f.name, name)
	}
	return values, info.Shape, nil
}

// writeTensors returns the pieces of a safetensors file.
func writeTensors(weights []bert.Weight) ([][]byte, error) {
	infos := map[string]any{"__metadata__": map[string]string{"format": "pt"}}
	var data [][]byte
	var size int64
	for _, w := range weights {
		raw := kernels.Bytes(w.Values)
		infos[w.Name] = tensorInfo{"F32", w.Shape, [2]int64{size, size + int64(len(raw))}}
		data = append(data, raw)
		size += int64(len(raw))
	}
	header, err := json.Marshal(infos)
	for len(header)%8 != 0 {
		header = append(header, ' ')
	}
	return append([][]byte{little.AppendUint64(nil, uint64(len(header))), header}, data...), err
}
