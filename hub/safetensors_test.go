package hub

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
)

func tensors(header, data string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+data...)
}

var halves = tensors(`{"bert.a.LayerNorm.gamma":{"dtype":"F16","shape":[2],"data_offsets":[0,4]},`+
	`"b":{"dtype":"BF16","shape":[1,2],"data_offsets":[4,8]}}`, "\x00\x3c\x00\xc1\x80\x3f\x20\xc0")

func TestHalfPrecisionAndOldNames(t *testing.T) {
	file, err := readTensorFile("x", "bert.", bytes.NewReader(halves), int64(len(halves)))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a.LayerNorm.weight", "b"} {
		if values, err := file.read(name, 1, 2); !slices.Equal(values, []float32{1, -2.5}) {
			t.Error(name, values, err)
		}
	}
}

func FuzzSafetensors(f *testing.F) {
	f.Add(halves)
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := readTensorFile("x", "bert.", bytes.NewReader(data), int64(len(data))); err == nil {
			if values, err := file.read("b", 1, 2); err == nil && len(values) != 2 {
				t.Error(values)
			}
		}
	})
}
