// Package modelfile reads and writes a trained model as one file. README.md has the format.
package modelfile

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"labeltide/learn"
)

// Format is the version that Write writes, and the newest that Open reads.
const Format = 1

// The entries of the file, which is a zip archive.
const (
	aboutEntry  = "model.json"
	partsFolder = "parts/"
)

// Limits on what a file unpacks to.
const (
	mostAboutBytes = 1 << 20
	mostBytes      = 8 << 30
)

// About says what a model is, to people and to a config.
type About struct {
	Format   int      `json:"format"`
	Version  string   `json:"labeltide"` // that wrote it
	Labels   []string `json:"labels"`
	HasTexts bool     `json:"has_texts"`
	// Config is the feed's settings that shape its answers, as TOML.
	Config string `json:"config"`
}

// A File is a model with all that it was made from, in named parts as a checkpoint has them.
type File struct {
	About
	Parts map[string][]byte
	// Digest tells one file from another. Only Open sets it.
	Digest [sha256.Size]byte
}

// Write writes it, in the name of a version of labeltide. Equal models give equal bytes.
func (f *File) Write(w io.Writer, version string) error {
	f.Version = version
	f.Format = Format
	about, err := json.MarshalIndent(f.About, "", " ")
	if err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zstd.ZipMethodWinZip, zstd.ZipCompressor(zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1)))
	add := func(name string, method uint16, data []byte) error {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: method})
		if err == nil {
			_, err = entry.Write(data)
		}
		return err
	}
	if err := add(aboutEntry, zip.Store, about); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(f.Parts)) {
		if err := add(partsFolder+name, zstd.ZipMethodWinZip, f.Parts[name]); err != nil {
			return err
		}
	}
	return archive.Close()
}

// ReadAbout reads only what a file says of itself.
func ReadAbout(path string) (About, error) {
	archive, about, err := openArchive(path)
	if err != nil {
		return about, err
	}
	return about, archive.Close()
}

func openArchive(path string) (*zip.ReadCloser, About, error) {
	archive, err := zip.OpenReader(path)
	if errors.Is(err, zip.ErrFormat) {
		return nil, About{}, fmt.Errorf("%s is cut short, or is not a file that `labeltide train` or `labeltide models save` wrote", path)
	} else if err != nil {
		return nil, About{}, err
	}
	about, err := readAbout(&archive.Reader)
	if err != nil {
		return nil, about, errors.Join(fmt.Errorf("%s: %w", path, err), archive.Close())
	}
	return archive, about, nil
}

func readAbout(archive *zip.Reader) (about About, err error) {
	entry, err := archive.Open(aboutEntry)
	if err != nil {
		return about, errors.New("it is not a labeltide model")
	}
	defer entry.Close()
	data, err := io.ReadAll(io.LimitReader(entry, mostAboutBytes))
	if err == nil {
		err = json.Unmarshal(data, &about)
	}
	switch {
	case err != nil:
		return about, fmt.Errorf("it is damaged: %w", err)
	case about.Format < 1 || about.Format > Format:
		return about, fmt.Errorf("it has format %d, from labeltide %.40s, and this one reads up to format %d: upgrade", about.Format, about.Version, Format)
	}
	return about, nil
}

// Open reads a whole file, and checks each part against its checksum.
func Open(path string) (*File, error) {
	archive, about, err := openArchive(path)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	archive.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())

	hash := sha256.New()
	var total uint64
	for _, entry := range archive.File {
		fmt.Fprintln(hash, entry.Name, entry.UncompressedSize64, entry.CRC32)
		total += min(entry.UncompressedSize64, mostBytes+1)
	}
	if total > mostBytes {
		return nil, fmt.Errorf("%s unpacks to more than %d GiB", path, mostBytes>>30)
	}
	contents := make([][]byte, len(archive.File))
	var group errgroup.Group
	group.SetLimit(4)
	for i, entry := range archive.File {
		group.Go(func() (err error) {
			contents[i], err = readEntry(entry)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("%s is damaged: copy it again: %w", path, err)
	}

	f := &File{About: about, Parts: map[string][]byte{}, Digest: [sha256.Size]byte(hash.Sum(nil))}
	for i, entry := range archive.File {
		if name, isPart := strings.CutPrefix(entry.Name, partsFolder); isPart {
			f.Parts[name] = contents[i]
		}
	}
	return f, nil
}

func readEntry(entry *zip.File) ([]byte, error) {
	reader, err := entry.Open()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	data := make([]byte, entry.UncompressedSize64)
	if _, err := io.ReadFull(reader, data); err != nil {
		return nil, err
	}
	_, err = io.Copy(io.Discard, reader) // The checksum is compared at the end.
	return data, err
}

// Decode takes a part out.
func (f *File) Decode(name string, into any) error { return learn.Decode(f.Parts, name, into) }
