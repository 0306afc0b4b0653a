package hub

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// A Client fetches models into a cache that has the layout of Hugging Face's own, so the two share it.
type Client struct {
	Endpoint, Token, Cache string
	// Assets is the folder for what is worked out from models. If it is empty, nothing of that is kept.
	Assets  string
	Offline bool
	// Progress, if set, is told of each download, and given its bytes.
	Progress func(file string, done, size int64) io.WriteCloser
}

// FromEnvironment follows the variables that huggingface_hub does.
func FromEnvironment() *Client {
	caches, _ := os.UserCacheDir()
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(caches, "huggingface"))
	token, _ := os.ReadFile(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home, "token")))
	offline := strings.ToUpper(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE")))
	return &Client{
		Endpoint: strings.TrimSuffix(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		Token:    strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"), string(token))),
		Cache:    cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub")),
		Assets:   cmp.Or(os.Getenv("HF_ASSETS_CACHE"), filepath.Join(home, "assets")),
		Offline:  slices.Contains([]string{"1", "ON", "YES", "TRUE"}, offline),
	}
}

// A repo is a model on the hub, at a branch, tag or commit.
type repo struct {
	*Client
	name, revision string
	commit         string // once the hub has said
}

var hubName = regexp.MustCompile(`^((?:\w[\w.-]*/)?\w[\w.-]*)(?:@(\w[\w.-]*))?$`)

// The hub has moved the first BERTs, which everyone still knows without an owner.
var ownerless = regexp.MustCompile(`^bert-(base|large)-[\w-]+$`)

func (c *Client) repo(name string) (*repo, error) {
	parts := hubName.FindStringSubmatch(name)
	if parts == nil {
		return nil, errors.New("there is no such folder, and it is not a name like intfloat/e5-small-v2")
	}
	return &repo{Client: c, name: ownerless.ReplaceAllString(parts[1], "google-bert/$0"), revision: cmp.Or(parts[2], "main")}, nil
}

func (r *repo) path(parts ...string) string {
	return filepath.Join(r.Cache, r.folder(), filepath.Join(parts...))
}

func (r *repo) folder() string { return "models--" + strings.ReplaceAll(r.name, "/", "--") }

// cached is the folder of the revision's files, as far as the cache has any.
func (r *repo) cached() string {
	commit, _ := os.ReadFile(r.path("refs", r.revision))
	return r.path("snapshots", cmp.Or(strings.TrimSpace(string(commit)), r.revision))
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

// isWhole reports whether a folder has the files that an encoder cannot do without.
func isWhole(dir string) bool {
	weights, err := (&Encoder{dir: dir}).weightFiles()
	return err == nil && exists(dir, configFile) && (exists(dir, tokenizerFile) || exists(dir, vocabularyFile)) &&
		!slices.ContainsFunc(weights, func(name string) bool { return !exists(dir, name) }) &&
		(!exists(dir, modulesFile) || exists(dir, poolingFile))
}

// Encoder opens a folder, or a model of the hub's. It uses the network only for one that is not in the cache.
func (c *Client) Encoder(ctx context.Context, name string) (*Encoder, error) {
	dir, err := name, error(nil)
	if !exists(name) {
		var r *repo
		if r, err = c.repo(name); err == nil {
			if dir = r.cached(); !isWhole(dir) {
				dir, err = r.pull(ctx)
			}
		}
	}
	var e *Encoder
	if err == nil {
		e, err = OpenEncoder(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("encoder %s: %w", name, err)
	}
	return e, nil
}

// Pull brings the cache's copy of an encoder up to date, verifies each file, and returns their folder.
func (c *Client) Pull(ctx context.Context, name string) (dir string, err error) {
	r, err := c.repo(name)
	if err == nil {
		dir, err = r.pull(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("model %s: %w", name, err)
	}
	return dir, nil
}

func (r *repo) pull(ctx context.Context) (string, error) {
	config, err := r.fetch(ctx, configFile)
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(config)
	if err == nil { // An unsupported model is refused before its weights come.
		_, err = parseConfig(data)
	}
	dir := filepath.Dir(config)
	for _, name := range []string{
		tokenizerFile, tokenizerConfigFile, vocabularyFile, modulesFile, poolingFile, lengthFile, promptsFile, cardFile, shardsFile,
	} {
		if err == nil {
			if _, err = r.fetch(ctx, name); errors.Is(err, fs.ErrNotExist) {
				err = nil
			}
		}
	}
	if err != nil {
		return "", err
	}
	weights, err := (&Encoder{dir: dir}).weightFiles()
	for _, name := range weights {
		if err == nil {
			_, err = r.fetch(ctx, name)
		}
	}
	if err != nil {
		return "", err
	}
	return dir, r.remember()
}

// remember points the revision at the commit that was fetched.
func (r *repo) remember() error {
	if err := os.MkdirAll(r.path("refs"), 0o755); err != nil || r.revision == r.commit {
		return err
	}
	return renameio.WriteFile(r.path("refs", r.revision), []byte(r.commit), 0o644)
}

const sumsFile = "SHA256SUMS"

// CopyFolder copies a model out of the cache, with a list of checksums that sha256sum can read.
func CopyFolder(to, from string) error {
	var sums []byte
	err := filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(from, path)
		if err != nil || entry.IsDir() {
			return errors.Join(err, os.MkdirAll(filepath.Join(to, name), 0o755))
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		hash := sha256.New()
		err = writeFile(filepath.Join(to, name), io.TeeReader(file, hash))
		sums = fmt.Appendf(sums, "%x  %s\n", hash.Sum(nil), name)
		return err
	})
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(to, sumsFile), sums, 0o644)
}

// writeFile leaves the whole file, or none.
func writeFile(path string, content io.Reader) error {
	file, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o644), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // it does nothing after a success
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
