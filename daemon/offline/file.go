package offline

import (
	"context"
	"slices"

	"labeltide/ingest/record"
)

// StandardInput is the name of the file that can be read only once.
const StandardInput = "-"

// A File can be read from its start, some more than once.
type File struct {
	Name string
	Read func(ctx context.Context, use func([]record.Record) error) error
}

// InMemory returns a file of these records.
func InMemory(name string, records []record.Record) File {
	read := func(_ context.Context, use func([]record.Record) error) error {
		return use(slices.Clone(records))
	}
	return File{Name: name, Read: read}
}

// readAll returns a file's records.
func (f File) readAll(ctx context.Context) ([]record.Record, error) {
	var all []record.Record
	err := f.Read(ctx, func(records []record.Record) error {
		all = append(all, records...)
		return nil
	})
	return all, err
}
