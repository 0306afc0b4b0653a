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
	isMissing := func(name string) bool { return !exists(dir, name) }
	return err == nil && exists(dir, configFile) && hasTokenizer(dir) && !slices.ContainsFunc(weights, isMissing)
}

// knowsUsage reports whether the cache has the files that say how the model is pooled and prompted, or knows that there are none.
// transformers fetches neither these nor the model's card, and whatever fetches the card takes them too.
func (r *repo) knowsUsage(dir string) bool {
	if exists(dir, modulesFile) {
		return exists(dir, poolingFile) || r.isKnownMissing(dir, poolingFile) || (&Encoder{dir: dir}).isStatic()
	}
	return exists(dir, cardFile) || r.isKnownMissing(dir, modulesFile)
}

// missingFolder has an empty file for each that the hub lacks, by commit.
const missingFolder = ".no_exist"

func (r *repo) isKnownMissing(dir, file string) bool {
	return exists(r.path(missingFolder, filepath.Base(dir), file))
}

// Encoder opens a folder, or a model of the hub's. It uses the network only for files that are not in the cache.
func (c *Client) Encoder(ctx context.Context, name string) (e *Encoder, err error) {
	dir, err := c.folderOf(ctx, name)
	if err == nil {
		e, err = OpenEncoder(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("encoder %s: %w", name, err)
	}
	return e, nil
}

func (c *Client) folderOf(ctx context.Context, name string) (string, error) {
	if exists(name) {
		return name, nil
	}
	r, err := c.repo(name)
	if err != nil {
		return "", err
	}
	dir := r.cached()
	if !isWhole(dir) {
		return r.pull(ctx)
	}
	if r.knowsUsage(dir) {
		return dir, nil
	}
	r.commit = filepath.Base(dir)
	if err := r.fetchOptional(ctx, usageFiles); err != nil {
		return "", fmt.Errorf("the cache lacks the files that say how it is pooled (to do without, name its folder %s): %w", dir, err)
	}
	return dir, nil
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

// usageFiles are those of sentence-transformers, and the card. The last two show that those before them are there.
var usageFiles = []string{poolingFile, lengthFile, promptsFile, modulesFile, cardFile}

func (r *repo) pull(ctx context.Context) (string, error) {
	config, err := r.fetch(ctx, configFile)
	if err != nil {
		return "", err
	}
	dir := filepath.Dir(config)
	if err := r.fetchOptional(ctx, slices.Concat(usageFiles, []string{tokenizerFile, tokenizerConfigFile, shardsFile})); err != nil {
		return "", err
	}
	if !exists(dir, tokenizerFile) {
		if err := r.fetchOptional(ctx, []string{piecesFile, bpePiecesFile, mergesFile, addedFile}); err != nil {
			return "", err
		}
	}
	e := &Encoder{dir: dir}
	if err := e.readAllButWeights(); err != nil { // What cannot be run is refused before its weights come.
		return "", err
	}
	weights, err := e.weightFiles()
	if err != nil {
		return "", err
	}
	for _, name := range weights {
		if _, err := r.fetch(ctx, name); err != nil {
			return "", err
		}
	}
	return dir, r.remember()
}

// fetchOptional notes in the cache which of the files the hub lacks.
func (r *repo) fetchOptional(ctx context.Context, files []string) error {
	for _, name := range files {
		_, err := r.fetch(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			marker := r.path(missingFolder, r.commit, name)
			err = errors.Join(os.MkdirAll(filepath.Dir(marker), 0o755), os.WriteFile(marker, nil, 0o644))
		}
		if err != nil {
			return err
		}
	}
	return nil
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
