package parquetfile

import (
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"

	"labeltide/ingest/record"
)

// groupBytes bounds the cells that are held back for one row group.
const groupBytes = 16 << 20

// A Writer writes rows of cells. An empty cell is a null.
type Writer struct {
	file  *parquet.GenericWriter[any]
	kinds []record.Kind
	row   parquet.Row // reused
	held  int         // bytes
}

// NewWriter takes a table whose names all differ, and which has a kind for each.
func NewWriter(out io.Writer, table *record.Table) *Writer {
	columns := orderedGroup{Group: parquet.Group{}, order: table.Names}
	for i, name := range table.Names {
		columns.Group[name] = parquet.Optional(nodeOf(table.Kinds[i]))
	}
	schema := parquet.NewSchema("results", columns)
	return &Writer{file: parquet.NewGenericWriter[any](out, schema, parquet.Compression(&parquet.Snappy)), kinds: table.Kinds}
}

// An orderedGroup keeps its columns in their order, where a Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	order []string
}

func (g orderedGroup) Fields() []parquet.Field {
	fields := g.Group.Fields()
	slices.SortFunc(fields, func(a, b parquet.Field) int { return slices.Index(g.order, a.Name()) - slices.Index(g.order, b.Name()) })
	return fields
}

func nodeOf(kind record.Kind) parquet.Node {
	switch kind {
	case record.Boolean:
		return parquet.Leaf(parquet.BooleanType)
	case record.Integer:
		return parquet.Int(64)
	case record.Number:
		return parquet.Leaf(parquet.DoubleType)
	case record.Time:
		return parquet.Timestamp(parquet.Microsecond)
	}
	return parquet.Encoded(parquet.String(), &parquet.Plain)
}

// Write takes a cell for each column.
func (w *Writer) Write(cells []string) error {
	const cellOverhead = 8
	w.row = w.row[:0]
	for i, cell := range cells {
		w.held += cellOverhead + len(cell)
		if cell == "" {
			w.row = append(w.row, parquet.NullValue().Level(0, 0, i))
			continue
		}
		value, err := valueOf(cell, w.kinds[i])
		if err != nil {
			return err
		}
		w.row = append(w.row, value.Level(0, 1, i))
	}
	if _, err := w.file.WriteRows([]parquet.Row{w.row}); err != nil {
		return err
	}
	if w.held < groupBytes {
		return nil
	}
	w.held = 0
	return w.file.Flush()
}

func valueOf(cell string, kind record.Kind) (parquet.Value, error) {
	switch kind {
	case record.Boolean:
		truth, err := strconv.ParseBool(cell)
		return parquet.BooleanValue(truth), err
	case record.Integer:
		n, err := strconv.ParseInt(cell, 10, 64)
		return parquet.Int64Value(n), err
	case record.Number:
		x, err := strconv.ParseFloat(cell, 64)
		return parquet.DoubleValue(x), err
	case record.Time:
		t, err := time.Parse(time.RFC3339Nano, cell)
		return parquet.Int64Value(t.UnixMicro()), err
	}
	return parquet.ByteArrayValue([]byte(cell)), nil
}

// Flush does nothing, since the file cannot be read before it is closed.
func (*Writer) Flush() error { return nil }

// Close writes the rest of the file.
func (w *Writer) Close() error { return w.file.Close() }
