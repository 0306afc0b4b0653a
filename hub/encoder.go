// Package hub brings pretrained models in from outside: it downloads them, reads and writes their files, and runs
// language models.
package hub

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"labeltide/learn/encoder/bert"
)

// An Encoder is a pretrained model in a Hugging Face folder. It reads weights from its files when they are asked for.
type Encoder struct {
	bert.Pretrained
	// IsStatic says that it has only a tokenizer and StaticVectors.
	IsStatic bool
	// Digest changes with anything that changes the model's embeddings.
	Digest string

	dir     string
	files   []*os.File
	tensors []*tensorFile
}

// OpenEncoder reads a folder.
func OpenEncoder(dir string) (*Encoder, error) {
	e := &Encoder{dir: dir}
	if err := e.readAllButWeights(); err != nil {
		return nil, err
	}
	if err := e.openWeights(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (e *Encoder) readAllButWeights() error {
	e.IsStatic = e.isStatic()
	if e.IsStatic {
		return e.readTokenizer()
	}
	for _, step := range []func() error{e.readConfig, e.readTokenizer, e.readPooling, e.readPrefix} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Dir is the folder.
func (e *Encoder) Dir() string { return e.dir }

// Close releases the files.
func (e *Encoder) Close() (err error) {
	for _, file := range e.files {
		err = errors.Join(err, file.Close())
	}
	return err
}

// readJSON leaves into as it is if the file is missing.
func (e *Encoder) readJSON(name string, into any) (found bool, err error) {
	data, err := os.ReadFile(filepath.Join(e.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return true, fmt.Errorf("%s is damaged: %w", name, err)
	}
	return true, nil
}

const configFile = "config.json"

func (e *Encoder) readConfig() error {
	data, err := os.ReadFile(filepath.Join(e.dir, configFile))
	if err != nil {
		return fmt.Errorf("it is not a model's folder: %w", err)
	}
	e.Config, err = bert.ParseConfig(data)
	return err
}

const (
	modulesFile, poolingFile = "modules.json", "1_Pooling/config.json"
	lengthFile, promptsFile  = "sentence_bert_config.json", "config_sentence_transformers.json"
	cardFile                 = "README.md"
)

type module struct{ Type string }

// readPooling follows sentence-transformers' files.
func (e *Encoder) readPooling() error {
	var (
		modules []module
		pooling map[string]any
		length  struct {
			Most int `json:"max_seq_length"`
		}
	)
	_, modulesErr := e.readJSON(modulesFile, &modules)
	_, poolingErr := e.readJSON(poolingFile, &pooling)
	_, lengthErr := e.readJSON(lengthFile, &length)
	if err := errors.Join(modulesErr, poolingErr, lengthErr); err != nil {
		return err
	}
	for _, module := range modules {
		if kind := module.Type[strings.LastIndex(module.Type, ".")+1:]; !slices.Contains([]string{"Transformer", "Pooling", "Normalize"}, kind) {
			return fmt.Errorf("its %.40s module is not supported", kind)
		}
	}
	var modes []string
	for _, key := range slices.Sorted(maps.Keys(pooling)) {
		if mode, isMode := strings.CutPrefix(key, "pooling_mode_"); isMode && pooling[key] == true {
			modes = append(modes, mode)
		} else if key == "pooling_mode" {
			modes = append(modes, strings.Trim(fmt.Sprint(pooling[key]), "[]"))
		}
	}
	switch mode := strings.Join(modes, " and "); mode {
	case "":
	case "mean", "mean_tokens", "mean_sqrt_len_tokens":
		e.Pooling = bert.Mean
	case "cls", "cls_token":
		e.Pooling = bert.First
	default:
		return fmt.Errorf("its pooling is %.80s, and only the mean and [CLS] are supported", mode)
	}
	e.MaxTokens = min(e.MostTokens(), max(16, cmp.Or(length.Most, e.Positions)))
	return nil
}

type prompts struct {
	Prompts map[string]string `json:"prompts"`
	Default string            `json:"default_prompt_name"`
}

var e5Name = regexp.MustCompile(`(?i)(^|[/_-])e5-(small|base|large)`)

// readPrefix takes the declared prompt. The E5 models need one too, and say so only in their cards.
func (e *Encoder) readPrefix() error {
	var p prompts
	_, err := e.readJSON(promptsFile, &p)
	card, _ := os.ReadFile(filepath.Join(e.dir, cardFile))
	if e.Prefix = cmp.Or(p.Prompts[p.Default], p.Prompts["classification"]); e.Prefix == "" &&
		(e5Name.MatchString(e.dir) || strings.Contains(string(card), `"query: "`) && strings.Contains(string(card), `"passage: "`)) {
		e.Prefix = "query: "
	}
	return err
}

const weightsFile, shardsFile = "model.safetensors", "model.safetensors.index.json"

// weightFiles names the one file, or the shards.
func (e *Encoder) weightFiles() ([]string, error) {
	var index struct {
		Files map[string]string `json:"weight_map"`
	}
	if found, err := e.readJSON(shardsFile, &index); !found || err != nil {
		return []string{weightsFile}, err
	}
	names := slices.Compact(slices.Sorted(maps.Values(index.Files)))
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !filepath.IsLocal(name) }) {
		return nil, fmt.Errorf("%s is damaged", shardsFile)
	}
	return names, nil
}

func (e *Encoder) openWeights() error {
	names, err := e.weightFiles()
	if err != nil {
		return err
	}
	whole := sha256.New()
	e.describe(whole)
	for _, name := range names {
		file, err := os.Open(filepath.Join(e.dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("it has no %s (weights in another format can be converted with transformers' save_pretrained)", name)
		} else if err != nil {
			return err
		}
		e.files = append(e.files, file)
		hash := sha256.New()
		size, err := io.Copy(hash, file)
		if err != nil {
			return err
		}
		tensors, err := readTensorFile(name, e.WeightPrefix(), file, size)
		if err != nil {
			return err
		}
		sum := hex.EncodeToString(hash.Sum(nil))
		if want := e.knownSum(name); want != "" && want != sum {
			return fmt.Errorf("%s is damaged (its checksum has changed): run `labeltide models pull` again", name)
		}
		e.tensors = append(e.tensors, tensors)
		fmt.Fprintln(whole, sum)
	}
	e.Digest, e.Weights = hex.EncodeToString(whole.Sum(nil)[:16]), e.read
	return nil
}

// describe writes the settings that go into the digest. Checkpoints store the digest, so these bytes are part of the state
// format: any change makes every feed take its encoder for another.
func (e *Encoder) describe(w io.Writer) {
	c := &e.Config
	fmt.Fprintf(w, "{%d %d %d %d %d %d %d %g %g %g}%s ",
		c.Vocabulary, c.Hidden, c.Layers, c.Heads, c.Inner, c.Positions, c.Segments, c.Epsilon, c.HiddenDropout, c.AttentionDropout, c.Variant())
	e.Tokenizer.Describe(w)
	pooling := map[bert.Pooling]int{bert.Undeclared: 0, bert.Mean: 1, bert.First: 2}[e.Pooling]
	fmt.Fprintf(w, "%s %d %d\n", e.Prefix, pooling, e.MaxTokens)
}

// knownSum is a file's SHA-256 as the hub gave it: the name of its blob in the cache, or its line in a pulled folder.
func (e *Encoder) knownSum(name string) string {
	if target, err := os.Readlink(filepath.Join(e.dir, name)); err == nil && isSHA256(filepath.Base(target)) {
		return filepath.Base(target)
	}
	sums, _ := os.ReadFile(filepath.Join(e.dir, sumsFile))
	for line := range strings.Lines(string(sums)) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[1] == name {
			return fields[0]
		}
	}
	return ""
}

func (e *Encoder) read(name string, rows, cols int) (values []float32, err error) {
	for _, file := range e.tensors {
		if values, err = file.read(name, rows, cols); !errors.Is(err, bert.ErrNoWeight) {
			break
		}
	}
	return values, err
}
