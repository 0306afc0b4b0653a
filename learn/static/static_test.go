package static

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/encoder/bert/berttest"
)

func never() bool { return false }

func distilled(t *testing.T) (*bert.Encoder, *Vectors) {
	t.Helper()
	encoder, err := bert.NewEncoder(berttest.Random(berttest.Tiny, "cat", "dog"), cpu.New(1), kernels.F32)
	if err != nil {
		t.Fatal(err)
	}
	vectors, err := Distil(encoder, never)
	if err != nil {
		t.Fatal(err)
	}
	return encoder, vectors
}

func TestEachKnownTokenHasAVectorOfItsOwn(t *testing.T) {
	_, v := distilled(t)
	tokens := v.Append(nil, "Cat 😡 dog")
	if len(tokens) != 2 {
		t.Fatalf("the tokens are %v", tokens)
	}
	cat, dog := make([]float32, v.Dim), make([]float32, v.Dim)
	v.Read(cat, tokens[0])
	v.Read(dog, tokens[1])
	if output := length(cat[:v.Dim/2]); output < 0.98 || output > 1.02 || kernels.Dot(cat, dog) > kernels.Dot(cat, cat)/2 {
		t.Errorf("the output has a length of %g, and the product with another token's is %g", output, kernels.Dot(cat, dog))
	}
}

func TestBytesComeBackUnlessDamaged(t *testing.T) {
	encoder, v := distilled(t)
	data := v.Bytes()
	if back, err := FromBytes(encoder, data); err != nil || !reflect.DeepEqual(back, v) {
		t.Errorf("they came back changed, with the error %v", err)
	}
	if _, err := FromBytes(encoder, data[:len(data)/2]); err == nil {
		t.Error("half of the bytes were taken")
	}
	data[len(data)/2] ^= 1
	if _, err := FromBytes(encoder, data); err == nil {
		t.Error("a flipped bit was taken")
	}
}

func TestDistillingStops(t *testing.T) {
	encoder, _ := distilled(t)
	if _, err := Distil(encoder, func() bool { return true }); !errors.Is(err, ErrStopped) {
		t.Error(err)
	}
}

func TestADominantDirectionIsLevelledAndOthersStay(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var even, lopsided [][]float32
	for range 1000 {
		x := make([]float32, 64)
		for i := range x {
			x[i] = float32(rng.NormFloat64())
		}
		even = append(even, slices.Clone(x))
		x[3] *= 20
		lopsided = append(lopsided, x)
	}
	before := slices.Clone(even[0])
	level(even)
	level(lopsided)
	if _, along, total := mainDirection(lopsided); along > total/20 || !slices.Equal(even[0], before) {
		t.Errorf("the main direction has %g of %g, and an even vector went from %v to %v", along, total, before, even[0])
	}
}
