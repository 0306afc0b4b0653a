package codec

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// A layout is how a struct is stored.
type layout struct {
	fields  []field // with those of embedded structs in their place
	isArray bool    // the fields are stored in order, without names
}

type field struct {
	name     string
	typ      reflect.Type
	tagged   bool
	optional bool
}

var layouts sync.Map // of *layout, by reflect.Type

func layoutOf(t reflect.Type) *layout {
	if known, ok := layouts.Load(t); ok {
		return known.(*layout)
	}
	l := &layout{}
	for f := range t.Fields() {
		tag := f.Tag.Get("cbor")
		name, rest, _ := strings.Cut(tag, ",")
		options := strings.Split(rest, ",")
		switch {
		case f.Name == "_":
			l.isArray = slices.Contains(options, "toarray")
		case tag == "-":
		case f.Anonymous && name == "" && pointedTo(f.Type).Kind() == reflect.Struct:
			l.fields = append(l.fields, layoutOf(pointedTo(f.Type)).fields...)
		case f.IsExported():
			optional := slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")
			stored := field{name: name, typ: f.Type, tagged: name != "", optional: optional}
			if name == "" {
				stored.name = f.Name
			}
			l.fields = append(l.fields, stored)
		}
	}
	layouts.Store(t, l)
	return l
}

func pointedTo(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

var innerStructs sync.Map // of reflect.Type, by reflect.Type

// innerStruct returns the struct that a type is, or holds in slices, arrays and the values of maps. It returns nil if there
// is none, or if the type decodes itself.
func innerStruct(t reflect.Type) reflect.Type {
	if known, ok := innerStructs.Load(t); ok {
		inner, _ := known.(reflect.Type)
		return inner
	}
	var inner reflect.Type
	if !decodesItself(t) {
		switch t.Kind() {
		case reflect.Struct:
			inner = t
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			inner = innerStruct(t.Elem())
		}
	}
	innerStructs.Store(t, inner)
	return inner
}

func decodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[cbor.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]())
}

// CheckTags is for tests. It lists the stored fields, reachable from a value's type, that have no name in a cbor tag.
func CheckTags(value any) error {
	return errors.Join(untagged(reflect.TypeOf(value), map[reflect.Type]bool{})...)
}

func untagged(t reflect.Type, visited map[reflect.Type]bool) (errs []error) {
	t = innerStruct(t)
	if t == nil || visited[t] {
		return nil
	}
	visited[t] = true
	l := layoutOf(t)
	for _, f := range l.fields {
		if !f.tagged && !l.isArray {
			errs = append(errs, fmt.Errorf("the stored field %s of %s has no name in a cbor tag", f.name, t))
		}
		errs = append(errs, untagged(f.typ, visited)...)
	}
	return errs
}
