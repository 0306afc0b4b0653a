package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	startsArray = regexp.MustCompile(`^\s*\[\s*\{\s*("|\}|$)`)
	// People also write "{hugs} see you soon".
	startsAside = regexp.MustCompile(`^\{[^":}]+\}+\s*[^\s{]`)
)

// StartsArray reports whether a text starts like an array of objects.
func StartsArray(s string) bool { return startsArray.MatchString(s) }

// LooksLikeJSON reports whether a text starts like an object, or an array of them.
func LooksLikeJSON(s string) bool {
	s = strings.TrimLeft(s, " \t\r\n")
	switch {
	case strings.HasPrefix(s, `{"`):
		return true
	case strings.HasPrefix(s, "{"):
		return !startsAside.MatchString(s)
	case strings.HasPrefix(s, "["):
		return StartsArray(s)
	}
	return false
}

// whyNoObject says what is wrong with a text that is not one valid object.
func whyNoObject(raw string) error {
	if err := json.Unmarshal([]byte(raw), new(json.RawMessage)); err != nil {
		return fmt.Errorf("invalid JSON: %w", err)
	}
	return errors.New("not a JSON object")
}

// Scalar keeps a number as it was written, so that a long id loses no digit.
func Scalar(value *gjson.Result) string {
	if value.Type == gjson.String || value.Type == gjson.Null {
		return value.Str
	}
	return value.Raw
}

// onOneLine returns a value's JSON without white space, in valid UTF-8.
func onOneLine(value *gjson.Result) string {
	return strings.ToValidUTF8(value.Get("@ugly").Raw, "\ufffd")
}

// AppendString adds s to b as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendString(b []byte, s string) []byte { return gjson.AppendJSONString(b, s) }

// appendName starts another member in a list of an object's members. Its value has to follow.
func appendName(members []byte, name string) []byte {
	if len(members) > 0 {
		members = append(members, ',')
	}
	members = AppendString(members, name)
	return append(members, ':')
}

func appendUnlessEmpty(members []byte, name, value string) []byte {
	if value == "" {
		return members
	}
	members = appendName(members, name)
	return AppendString(members, value)
}

// appendObject adds a list of members to b, in braces.
func appendObject(b, members []byte) []byte {
	b = append(b, '{')
	b = append(b, members...)
	return append(b, '}')
}
