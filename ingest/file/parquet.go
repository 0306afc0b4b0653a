package file

import (
	"bufio"
	"io"
	"os"

	"labeltide/ingest/parquetfile"
)

// isParquet looks at two bytes first, so as not to wait for more from a pipe. A text may start with the magic word too, but
// has no control character after it.
func isParquet(raw *bufio.Reader) bool {
	if !startsWith(raw, "PA") || !startsWith(raw, "PAR1") {
		return false
	}
	start, _ := raw.Peek(len("PAR1") + 1)
	next := start[len(start)-1]
	return next < ' ' && next != '\t' && next != '\n' && next != '\r'
}

// readParquet needs the end of the file first, so it copies a pipe into a temporary file.
func (f *reader) readParquet(source io.Reader, raw *bufio.Reader) error {
	if opened, isFile := source.(*os.File); isFile {
		if info, err := opened.Stat(); err == nil && info.Mode().IsRegular() {
			return f.readParquetAt(opened, info.Size())
		}
	}
	spool, err := os.CreateTemp("", "labeltide-*.parquet")
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil { // It lasts for as long as it is open.
		return err
	}
	size, err := io.Copy(spool, raw)
	if err != nil {
		return err
	}
	return f.readParquetAt(spool, size)
}

func (f *reader) readParquetAt(content io.ReaderAt, size int64) error {
	rows, err := parquetfile.Open(content, size)
	if err != nil {
		return err
	}
	table := rows.Table()
	if !f.isHeader(table.Names) {
		return f.noTextColumn(table.Names)
	}
	f.useNames(table.Names)
	if err := f.checkColumns(); err != nil {
		return err
	}
	for _, name := range f.decoder.TextNames() {
		rows.Texts = append(rows.Texts, findColumn(table.Names, name))
	}
	f.objectTable = table
	return rows.Each(func(object string, number int) error {
		if len(object) > MaxRecordBytes {
			return errTooLong
		}
		return f.yieldObject(object, number)
	})
}
