package file

import (
	"bufio"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// How compressed files start.
const (
	gzipMagic = "\x1f\x8b"
	zstdMagic = "\x28\xb5"
)

func startsWith(raw *bufio.Reader, magic string) bool {
	start, _ := raw.Peek(len(magic)) // A file that is too short, or cannot be read, does not start so.
	return string(start) == magic
}

// unpack returns the content of a file that may be compressed. packed counts the bytes that raw has read.
func unpack(raw *bufio.Reader, packed *meter) (content io.Reader, release func(), err error) {
	switch {
	case startsWith(raw, gzipMagic):
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return nil, nil, err
		}
		return &unpacked{Reader: unzipped, packed: packed}, func() {}, nil
	case startsWith(raw, zstdMagic):
		unzipped, err := zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(256<<20))
		if err != nil {
			return nil, nil, err
		}
		return &unpacked{Reader: unzipped, packed: packed}, unzipped.Close, nil
	}
	return raw, func() {}, nil
}

// An unpacked file is refused if it grows as no real one does.
type unpacked struct {
	io.Reader
	packed *meter
	read   int
}

func (u *unpacked) Read(p []byte) (int, error) {
	const (
		alwaysAllowed = 64 << 20 // bytes
		maxRatio      = 200
	)
	if u.read > alwaysAllowed+maxRatio*u.packed.read {
		return 0, fmt.Errorf("it unpacks to more than %d times its size: if that is meant, unpack it first", maxRatio)
	}
	n, err := u.Reader.Read(p)
	u.read += n
	return n, err
}
