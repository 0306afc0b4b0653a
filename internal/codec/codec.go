// Package codec reads stored CBOR strictly. A plain decoder leaves a field that the data lacks at zero, so a renamed Go
// field would load as an empty model. Here that is an error.
//
// Every stored field has its name in a tag, as in `cbor:"Name"`. A field that older state lacks is tagged omitempty or
// omitzero, and keeps whatever value it had when the data does not have it.
package codec

import (
	"math"
	"reflect"

	"github.com/fxamacker/cbor/v2"
)

// Texts need not be valid UTF-8. They are stored either as text strings all the same, or as byte strings.
var decoding, _ = cbor.DecOptions{
	MaxArrayElements:    math.MaxInt32,
	MaxMapPairs:         math.MaxInt32,
	UTF8:                cbor.UTF8DecodeInvalid,
	ByteStringToString:  cbor.ByteStringToStringAllowed,
	FieldNameByteString: cbor.FieldNameByteStringAllowed,
	FieldNameMatching:   cbor.FieldNameMatchingCaseSensitive,
}.DecMode()

// Unmarshal decodes data into a pointer. It fails if a stored struct, at any depth, lacks a field that is not optional.
func Unmarshal(data []byte, into any) error {
	if err := decoding.Unmarshal(data, into); err != nil {
		return err
	}
	r := reader{data: data}
	if missing := r.check(reflect.TypeOf(into).Elem()); missing != nil {
		return missing
	}
	return nil
}

// A MissingFieldError names a field that stored data lacks.
type MissingFieldError struct {
	Path string // the stored names from the outermost struct inward, with dots between them
}

func (e *MissingFieldError) Error() string { return "the stored field " + e.Path + " is missing" }
