package codec

import (
	"reflect"
	"slices"
)

// The major types of RFC 8949 that have content after their head.
const (
	majorBytes = 2
	majorText  = 3
	majorArray = 4
	majorMap   = 5
	majorTag   = 6
)

const (
	indefinite = -1   // the length of an item that runs until a stop code
	stopCode   = 0xff // ends such an item
)

// A reader walks over CBOR that is known to be well formed. It copies nothing.
type reader struct{ data []byte }

// head reads the start of an item, after any tags. The length is of bytes, elements or pairs.
func (r *reader) head() (major byte, length int) {
	major = r.data[0] >> 5
	info := int(r.data[0] & 0x1f)
	r.data = r.data[1:]
	switch {
	case info < 24:
		length = info
	case info == 31:
		length = indefinite
	default:
		size := 1 << (info - 24)
		for _, b := range r.data[:size] {
			length = length<<8 | int(b)
		}
		r.data = r.data[size:]
	}
	if major == majorTag {
		return r.head()
	}
	return major, length
}

// more reports whether an item of some length goes on after so many of its elements.
func (r *reader) more(done, length int) bool {
	if length != indefinite {
		return done < length
	}
	if r.data[0] == stopCode {
		r.data = r.data[1:]
		return false
	}
	return true
}

// skip passes over an item. If that is a string in one piece, it returns its bytes.
func (r *reader) skip() []byte { return r.skipContent(r.head()) }

func (r *reader) skipContent(major byte, length int) (content []byte) {
	switch {
	case major < majorBytes || major > majorMap:
	case major <= majorText && length != indefinite:
		content = r.data[:length]
		r.data = r.data[length:]
	default:
		for i := 0; r.more(i, length); i++ {
			r.skip()
			if major == majorMap {
				r.skip()
			}
		}
	}
	return content
}

// check passes over an item that was decoded into a type, and returns the first field that it lacks.
func (r *reader) check(t reflect.Type) *MissingFieldError {
	if innerStruct(t) == nil {
		r.skip()
		return nil
	}
	major, length := r.head()
	if major != majorArray && major != majorMap { // It is null.
		r.skipContent(major, length)
		if t.Kind() == reflect.Struct {
			return layoutOf(t).firstMissing(nil)
		}
		return nil
	}
	t = pointedTo(t)
	if t.Kind() == reflect.Struct && major == majorMap {
		return r.checkFields(layoutOf(t), length)
	}
	for i := 0; r.more(i, length); i++ {
		if major == majorMap {
			r.skip()
		}
		if missing := r.check(elementType(t, i)); missing != nil {
			return missing
		}
	}
	return nil
}

func elementType(t reflect.Type, i int) reflect.Type {
	if t.Kind() == reflect.Struct {
		return layoutOf(t).fields[i].typ
	}
	return t.Elem()
}

func (r *reader) checkFields(l *layout, length int) *MissingFieldError {
	found := make([]bool, len(l.fields))
	for pair := 0; r.more(pair, length); pair++ {
		name := r.skip()
		i := slices.IndexFunc(l.fields, func(f field) bool { return f.name == string(name) })
		if i < 0 {
			r.skip()
			continue
		}
		found[i] = true
		if missing := r.check(l.fields[i].typ); missing != nil {
			missing.Path = l.fields[i].name + "." + missing.Path
			return missing
		}
	}
	return l.firstMissing(found)
}

// firstMissing takes whether each field was found, or nil if none was.
func (l *layout) firstMissing(found []bool) *MissingFieldError {
	for i, f := range l.fields {
		if !f.optional && (found == nil || !found[i]) {
			return &MissingFieldError{Path: f.name}
		}
	}
	return nil
}
