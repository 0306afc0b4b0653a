// Package parquetfile reads the rows of a Parquet file as JSON objects, and writes rows of cells as Parquet.
package parquetfile

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/tidwall/gjson"

	"labeltide/ingest/record"
)

// A Reader holds one page of each column at a time.
type Reader struct {
	file    *parquet.File
	columns []column // in the order of the schema's leaves
	// Texts are the columns that have to be UTF-8. Other bytes become base64.
	Texts []int
}

// A column is a leaf of the schema. One inside a group is named by its path, with dots.
type column struct {
	name      string
	key       []byte // as in a JSON object, with its colon
	logical   format.LogicalTypeValue
	physical  parquet.Kind
	isList    bool
	listLevel int      // the definition level from which a list is there, if only empty
	classes   []string // what its numbers stand for, in a data set from Hugging Face
}

// Open reads a file's schema.
func Open(content io.ReaderAt, size int64) (r *Reader, err error) {
	defer catchDamage(&err)
	file, err := parquet.OpenFile(content, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, fmt.Errorf("not a whole Parquet file: %v", err) //nolint:errorlint // an EOF here is no proper end
	}
	r = &Reader{file: file}
	for _, field := range file.Schema().Fields() {
		r.addColumns(field, column{name: field.Name()}, 0)
	}
	description, _ := file.Lookup("huggingface")
	features := gjson.Get(description, "info.features")
	for i := range r.columns {
		c := &r.columns[i]
		feature := features.Get(gjson.Escape(c.name))
		for _, path := range []string{"names", "feature.names", "0.names"} { // A list has them one level down.
			for _, class := range feature.Get(path).Array() {
				c.classes = append(c.classes, class.String())
			}
		}
	}
	return r, nil
}

// catchDamage turns the library's panic over a damaged file into an error.
func catchDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the Parquet file is damaged: %v", cause)
	}
}

// addColumns adds the leaves below a node. c and level describe the way down to it.
func (r *Reader) addColumns(node parquet.Node, c column, level int) {
	if node.Repeated() && !c.isList {
		c.isList = true
		c.listLevel = level
	}
	if !node.Required() {
		level++
	}
	if node.Leaf() {
		c.key = append(record.AppendString(nil, c.name), ':')
		c.physical = node.Type().Kind()
		if logical := node.Type().LogicalType(); logical != nil {
			c.logical = logical.Value
		}
		r.columns = append(r.columns, c)
		return
	}
	fields := node.Fields()
	for _, field := range fields {
		inner := c
		isPartOfList := len(fields) == 1 && (field.Repeated() || node.Repeated()) // as in tags.list.element
		if !isPartOfList {
			inner.name += "." + field.Name()
		}
		r.addColumns(field, inner, level)
	}
}

// Table names the columns, and says what each holds.
func (r *Reader) Table() *record.Table {
	table := &record.Table{Separator: ','}
	for _, c := range r.columns {
		table.Names = append(table.Names, c.name)
		table.Kinds = append(table.Kinds, c.kind())
	}
	return table
}

func (c *column) kind() record.Kind {
	if c.isList || c.classes != nil {
		return record.Text
	}
	switch logical := c.logical.(type) {
	case *format.TimestampType:
		return record.Time
	case *format.DateType, *format.DecimalType:
		return record.Text
	case *format.IntType:
		if !logical.IsSigned && logical.BitWidth == 64 {
			return record.Text
		}
	}
	switch c.physical {
	case parquet.Boolean:
		return record.Boolean
	case parquet.Int32, parquet.Int64:
		return record.Integer
	case parquet.Float, parquet.Double:
		return record.Number
	case parquet.Int96:
		return record.Time
	}
	return record.Text
}

// Each calls use with each row and its number from 1, and returns io.EOF after the last.
func (r *Reader) Each(use func(object string, number int) error) error {
	number := 0
	var object []byte
	for _, group := range r.file.RowGroups() {
		err := eachRow(group, func(row parquet.Row) (err error) {
			number++
			object, err = r.appendObject(object[:0], row)
			if err != nil {
				return fmt.Errorf("row %d: %w", number, err)
			}
			return use(string(object), number)
		})
		if err != nil {
			return err
		}
	}
	return io.EOF
}

func eachRow(group parquet.RowGroup, use func(parquet.Row) error) (err error) {
	defer catchDamage(&err)
	rows := group.Rows()
	defer rows.Close()
	batch := make([]parquet.Row, 64)
	for left := group.NumRows(); left > 0; {
		n, err := rows.ReadRows(batch)
		if n == 0 || err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("the Parquet file is damaged: %v", err) //nolint:errorlint // an EOF here is no proper end
		}
		for _, row := range batch[:n] {
			if err := use(row); err != nil {
				return err
			}
		}
		left -= int64(n)
	}
	return nil
}

func (r *Reader) appendObject(b []byte, row parquet.Row) ([]byte, error) {
	if !r.isWhole(row) {
		return nil, errors.New("the Parquet file is damaged: a column has ended early")
	}
	b = append(b, '{')
	for i, values := range row.Range {
		c := &r.columns[i]
		if slices.Contains(r.Texts, i) && slices.ContainsFunc(values, isBinary) {
			return nil, fmt.Errorf("the column %q is not UTF-8", c.name)
		}
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, c.key...)
		if c.isList && values[0].DefinitionLevel() >= c.listLevel {
			b = c.appendList(b, values)
		} else {
			b = c.appendValue(b, values[0])
		}
	}
	return append(b, '}'), nil
}

// isWhole reports whether a row has values of each column, in order. The library leaves out one whose page is too short.
func (r *Reader) isWhole(row parquet.Row) bool {
	next := 0
	for _, value := range row {
		if value.Column() == next {
			next++
		} else if value.Column() != next-1 {
			return false
		}
	}
	return next == len(r.columns)
}

func isBinary(v parquet.Value) bool {
	return v.Kind() == parquet.ByteArray && !utf8.Valid(v.ByteArray())
}

func (c *column) appendList(b []byte, values []parquet.Value) []byte {
	b = append(b, '[')
	start := len(b)
	for _, v := range values {
		if v.IsNull() {
			continue
		}
		if len(b) > start {
			b = append(b, ',')
		}
		b = c.appendValue(b, v)
	}
	return append(b, ']')
}

const (
	null          = "null"
	secondsPerDay = 24 * 60 * 60
)

func (c *column) appendValue(b []byte, v parquet.Value) []byte {
	if v.IsNull() {
		return append(b, null...)
	}
	if decimal, is := c.logical.(*format.DecimalType); is {
		return appendDecimal(b, v, int(decimal.Scale))
	}
	switch c.physical {
	case parquet.Boolean:
		return strconv.AppendBool(b, v.Boolean())
	case parquet.Int32:
		return c.appendInteger(b, int64(v.Int32()), uint64(v.Uint32()))
	case parquet.Int64:
		return c.appendInteger(b, v.Int64(), v.Uint64())
	case parquet.Float:
		return appendFloat(b, float64(v.Float()), 32)
	case parquet.Double:
		return appendFloat(b, v.Double(), 64)
	case parquet.Int96: // Spark's time: nanoseconds of the day, and the Julian day.
		const julianDayOf1970 = 2440588
		parts := v.Int96()
		return appendTime(b, time.Unix((int64(parts[2])-julianDayOf1970)*secondsPerDay, int64(parts[1])<<32|int64(parts[0])))
	}
	data := v.ByteArray()
	if _, isUUID := c.logical.(*format.UUIDType); isUUID {
		return fmt.Appendf(b, `"%x-%x-%x-%x-%x"`, data[:4], data[4:6], data[6:8], data[8:10], data[10:])
	}
	if !utf8.Valid(data) {
		return record.AppendString(b, base64.StdEncoding.EncodeToString(data))
	}
	return record.AppendString(b, string(data))
}

// appendInteger is given the same bits read in both ways.
func (c *column) appendInteger(b []byte, n int64, unsigned uint64) []byte {
	if c.classes != nil {
		if n < 0 || n >= int64(len(c.classes)) { // -1 marks a row without a label.
			return append(b, null...)
		}
		return record.AppendString(b, c.classes[n])
	}
	switch logical := c.logical.(type) {
	case *format.TimestampType:
		unit := logical.Unit.Value.Duration()
		perSecond := int64(time.Second / unit)
		return appendTime(b, time.Unix(n/perSecond, n%perSecond*int64(unit)))
	case *format.DateType:
		return record.AppendString(b, time.Unix(n*secondsPerDay, 0).UTC().Format(time.DateOnly))
	case *format.IntType:
		if !logical.IsSigned {
			return strconv.AppendUint(b, unsigned, 10)
		}
	}
	return strconv.AppendInt(b, n, 10)
}

func appendTime(b []byte, t time.Time) []byte {
	return record.AppendString(b, t.UTC().Format(time.RFC3339Nano))
}

// appendFloat takes NaN for a gap, as pandas does.
func appendFloat(b []byte, x float64, bits int) []byte {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return append(b, null...)
	}
	return strconv.AppendFloat(b, x, 'f', -1, bits)
}

// appendDecimal reads a whole number of units, which in bytes is big-endian in two's complement.
func appendDecimal(b []byte, v parquet.Value, scale int) []byte {
	const largestScale = 76 // of any writer
	scale = min(max(0, scale), largestScale)
	units := new(big.Int)
	switch v.Kind() {
	case parquet.Int32:
		units.SetInt64(int64(v.Int32()))
	case parquet.Int64:
		units.SetInt64(v.Int64())
	default:
		data := v.ByteArray()
		units.SetBytes(data)
		if len(data) > 0 && data[0] >= 0x80 {
			units.Sub(units, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
		}
	}
	perWhole := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return append(b, new(big.Rat).SetFrac(units, perWhole).FloatString(scale)...)
}
