package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"labeltide/hub/llm"
)

// Load reads a TOML file over the defaults. Paths in it are relative to its folder. An error names the key and line.
// The overrides, from flags, may supply what the file lacks.
func Load(path string, overrides ...func(*Config) error) (*Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	config, keys := Default(), keysOf(data)
	if slices.ContainsFunc(keys, func(k key) bool { return len(k.path) > 1 && k.path[0] == "feeds" }) {
		clear(config.Feeds)
	}
	for _, k := range keys {
		if len(k.path) > 1 && k.path[0] == "feeds" {
			config.Feeds[k.path[1]] = NewFeed(k.path[1])
		}
	}
	if err = toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(config); err != nil {
		return nil, locate(err, path, keys)
	}
	config.resolvePaths(filepath.Dir(path))
	inFile := config.Check()
	if err = config.Override(overrides...); err != nil && inFile != nil && err.Error() == inFile.Error() {
		err = locate(err, path, keys)
	}
	return config, err
}

// Override changes settings, and then checks them all.
func (c *Config) Override(overrides ...func(*Config) error) error {
	for _, override := range overrides {
		if err := override(c); err != nil {
			return err
		}
	}
	return c.Check()
}

func (c *Config) resolvePaths(dir string) {
	paths := []*string{&c.TLSCert, &c.TLSKey, &c.NATS.Credentials, &c.NATS.NKey, &c.NATS.TLSCA, &c.NATS.TLSCert, &c.NATS.TLSKey}
	if c.State != DefaultState() {
		paths = append(paths, &c.State)
	}
	for _, feed := range c.Feeds {
		if paths = append(paths, &feed.Labelled, &feed.Prompt.Template); !llm.IsURL(feed.LLM) {
			paths = append(paths, &feed.LLM)
		}
		if _, err := os.Stat(filepath.Join(dir, feed.Encoder)); err == nil { // Otherwise it is a name on the hub.
			paths = append(paths, &feed.Encoder)
		}
	}
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
}

type key struct {
	path []string
	line int
}

func (k key) String() string { return strings.Join(k.path, ".") }

// keysOf lists the tables and keys of a document, up to its first error of syntax.
func keysOf(data []byte) (keys []key) {
	var parser unstable.Parser
	var visit func(node *unstable.Node, within []string) []string
	visit = func(node *unstable.Node, within []string) []string {
		k := key{path: slices.Clone(within)}
		for parts := node.Key(); parts.Next(); {
			k.path, k.line = append(k.path, string(parts.Node().Data)), parser.Shape(parts.Node().Raw).Start.Line
		}
		if keys = append(keys, k); node.Kind == unstable.KeyValue && node.Value().Kind == unstable.InlineTable {
			for members := node.Value().Children(); members.Next(); {
				if members.Node().Kind == unstable.KeyValue {
					visit(members.Node(), k.path)
				}
			}
		}
		return k.path
	}
	var table []string
	for parser.Reset(data); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			visit(node, table)
		} else {
			table = visit(node, nil)
		}
	}
	return keys
}

func locate(err error, path string, keys []key) error {
	var (
		unknown *toml.StrictMissingError
		decode  *toml.DecodeError
		invalid *keyError
	)
	switch {
	case errors.As(err, &unknown):
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("%s:%d: %s: no such key", path, line, strings.Join(unknown.Errors[0].Key(), "."))
	case errors.As(err, &decode):
		line, _ := decode.Position()
		cause := strings.TrimPrefix(decode.Error(), "toml: ")
		if kind, _, ok := strings.Cut(strings.TrimPrefix(cause, "cannot decode TOML "), " into "); ok {
			cause = "a value of the wrong type (" + kind + ")"
		}
		if i := slices.IndexFunc(keys, func(k key) bool { return k.line == line }); i >= 0 {
			cause = keys[i].String() + ": " + cause
		}
		return fmt.Errorf("%s:%d: %s", path, line, cause)
	case errors.As(err, &invalid): // at the key, or if it has its default, at the nearest table
		for name := invalid.key; name != ""; name = name[:max(0, strings.LastIndex(name, "."))] {
			if i := slices.IndexFunc(keys, func(k key) bool { return strings.HasPrefix(k.String()+".", name+".") }); i >= 0 {
				return fmt.Errorf("%s:%d: %w", path, keys[i].line, err)
			}
		}
	}
	return fmt.Errorf("%s: %w", path, err)
}
