package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A key is a table or a key of a TOML file, with its full path.
type key struct {
	path          []string
	line          int
	isInlineTable bool
}

func (k key) String() string { return strings.Join(k.path, ".") }

// keysOf lists the tables and keys of a document, up to its first error of syntax.
func keysOf(data []byte) []key {
	var lister keyLister
	lister.parser.Reset(data)
	var table []string
	for lister.parser.NextExpression() {
		node := lister.parser.Expression()
		if node.Kind == unstable.KeyValue {
			lister.addKeyValue(node, table)
		} else {
			table = lister.add(node, nil)
		}
	}
	return lister.keys
}

type keyLister struct {
	parser unstable.Parser
	keys   []key
}

// add lists a node's own key, which may have dots, and returns its full path.
func (l *keyLister) add(node *unstable.Node, within []string) []string {
	k := key{path: slices.Clone(within)}
	parts := node.Key()
	for parts.Next() {
		part := parts.Node()
		k.path = append(k.path, string(part.Data))
		k.line = l.parser.Shape(part.Raw).Start.Line
	}
	l.keys = append(l.keys, k)
	return k.path
}

// addKeyValue also lists the keys inside an inline table.
func (l *keyLister) addKeyValue(node *unstable.Node, within []string) {
	path := l.add(node, within)
	if node.Value().Kind != unstable.InlineTable {
		return
	}
	l.keys[len(l.keys)-1].isInlineTable = true
	members := node.Value().Children()
	for members.Next() {
		if members.Node().Kind == unstable.KeyValue {
			l.addKeyValue(members.Node(), path)
		}
	}
}

// locate puts the file, the line and the key before an error, as far as they are known.
func locate(err error, path string, keys []key) error {
	var (
		unknown *toml.StrictMissingError
		decode  *toml.DecodeError
		invalid *KeyError
	)
	switch {
	case errors.As(err, &unknown):
		first := unknown.Errors[0]
		line, _ := first.Position()
		return fmt.Errorf("%s:%d: %s: no such key", path, line, strings.Join(first.Key(), "."))
	case errors.As(err, &decode):
		line, _ := decode.Position()
		cause := plainCause(decode)
		if i := slices.IndexFunc(keys, func(k key) bool { return k.line == line }); i >= 0 {
			cause = keys[i].String() + ": " + cause
		}
		return fmt.Errorf("%s:%d: %s", path, line, cause)
	case errors.As(err, &invalid):
		if line, found := nearestLine(keys, invalid.Key); found {
			return fmt.Errorf("%s:%d: %w", path, line, err)
		}
	}
	return fmt.Errorf("%s: %w", path, err)
}

// plainCause words an error without the names of Go's types.
func plainCause(err *toml.DecodeError) string {
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	before, _, isWrongType := strings.Cut(cause, " into ")
	if !isWrongType {
		return cause
	}
	kind := strings.TrimPrefix(before, "cannot decode TOML ")
	return "a value of the wrong type (" + kind + ")"
}

// nearestLine returns the line of a key, or if the file leaves it at its default, of the nearest table around it.
func nearestLine(keys []key, name string) (line int, found bool) {
	parts := strings.Split(name, ".")
	for n := len(parts); n > 0; n-- {
		prefix := strings.Join(parts[:n], ".") + "."
		for _, k := range keys {
			if strings.HasPrefix(k.String()+".", prefix) {
				return k.line, true
			}
		}
	}
	return 0, false
}
