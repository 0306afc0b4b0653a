package config

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"labeltide/hub/llm"
)

// An Override changes settings, as a flag does.
type Override = func(*Config) error

// Load reads a TOML file, or with "" none, over the defaults. Paths in it are relative to its folder. An error names the key and line.
// The overrides may supply what the file lacks. A feed that starts from a model file has that file's settings for its defaults.
func Load(path string, overrides ...Override) (*Config, error) {
	var data []byte
	var err error
	if path != "" {
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	keys := keysOf(data)
	// The decoder would replace the feeds, and with them their defaults.
	if i := slices.IndexFunc(keys, func(k key) bool { return k.isInlineTable && k.String() == "feeds" }); i >= 0 {
		return nil, fmt.Errorf("%s:%d: feeds: give each feed a table of its own, as in [feeds.NAME]", path, keys[i].line)
	}
	decode := func(origins map[string]*Feed) (*Config, error) {
		config := Default()
		config.prepareFeeds(keys)
		if err := config.startFromFiles(origins); err != nil {
			return nil, err
		}
		decoder := toml.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(config); err != nil {
			return nil, locate(err, path, keys)
		}
		config.noteShadowKeys(keys)
		config.resolvePaths(filepath.Dir(path))
		return config, nil
	}

	// The first reading shows which model files are named.
	first, err := decode(nil)
	if err != nil {
		return nil, err
	}
	_ = first.Override(overrides...) // The second meets any error that remains.
	config, err := decode(first.Feeds)
	if err != nil {
		return nil, err
	}

	fileErr := config.Check()
	err = config.Override(overrides...)
	isFromFile := path != "" && err != nil && fileErr != nil && err.Error() == fileErr.Error()
	if isFromFile {
		return config, locate(err, path, keys)
	}
	return config, err
}

// prepareFeeds gives each feed that a file names its defaults, for the file to be decoded over. They replace the default feed.
func (c *Config) prepareFeeds(keys []key) {
	feeds := map[string]*Feed{}
	for _, k := range keys {
		if len(k.path) > 1 && k.path[0] == "feeds" {
			name := k.path[1]
			feeds[name] = NewFeed(name)
		}
	}
	if len(feeds) > 0 {
		c.Feeds = feeds
	}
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

// resolvePaths puts dir before each relative path.
func (c *Config) resolvePaths(dir string) {
	paths := []*string{&c.TLSCert, &c.TLSKey, &c.NATS.Credentials, &c.NATS.NKey, &c.NATS.TLSCA, &c.NATS.TLSCert, &c.NATS.TLSKey}
	if c.State != DefaultState() {
		paths = append(paths, &c.State)
	}
	for _, feed := range c.Feeds {
		paths = append(paths, feed.pathsIn(dir)...)
		if feed.Shadow != nil {
			paths = append(paths, feed.Shadow.pathsIn(dir)...)
		}
	}
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
}

// pathsIn returns those of a feed's settings that are paths, for a config in dir.
func (f *Feed) pathsIn(dir string) []*string {
	paths := []*string{&f.From, &f.Prompt.Template, &f.Webhook.URLFile, &f.Webhook.SecretFile}
	for i := range f.Labelled {
		paths = append(paths, &f.Labelled[i])
	}
	for i := range f.HeldOut {
		paths = append(paths, &f.HeldOut[i])
	}
	if !llm.IsURL(f.LLM) {
		paths = append(paths, &f.LLM)
	}
	if _, err := os.Stat(filepath.Join(dir, f.Encoder)); err == nil { // Otherwise it is a name on the hub.
		paths = append(paths, &f.Encoder)
	}
	return paths
}
