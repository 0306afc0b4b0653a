package workbook

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"
)

// Rows are those of one sheet.
type Rows struct {
	// TimeColumn is the place of the column whose numbers are times, or -1.
	TimeColumn int

	book   *Book
	xml    *scanner
	number int // of the last row, from 1
}

var errDamaged = errors.New("the sheet is damaged")

// Next returns the next row that is stored, up to its last cell that is not empty. After the last it returns io.EOF.
func (r *Rows) Next() (cells []string, number int, err error) {
	for r.xml.next("sheetData") {
		switch string(r.xml.name) {
		case "chartsheet", "dialogsheet":
			return nil, 0, io.EOF
		case "row":
			stated, _ := strconv.Atoi(r.xml.place) // Without one, it is the next.
			r.number = max(r.number+1, stated)
			cells, err = r.readCells()
			if err != nil {
				err = fmt.Errorf("row %d: %w", r.number, err)
			}
			return cells, r.number, err
		}
	}
	if r.xml.hasEnded {
		return nil, 0, errDamaged
	}
	return nil, 0, io.EOF
}

func (r *Rows) readCells() (cells []string, err error) {
	column := 0 // from 1
	for r.xml.next("row") {
		if string(r.xml.name) != "c" {
			continue
		}
		column++
		if r.xml.place != "" {
			column, err = excelize.ColumnNameToNumber(strings.TrimRight(r.xml.place, "0123456789"))
		}
		if err != nil || column <= len(cells) || column > excelize.MaxColumns {
			return nil, errDamaged
		}
		cell, err := r.readCell(column-1 == r.TimeColumn)
		if err != nil {
			return nil, err
		}
		if !utf8.ValidString(cell) {
			return nil, errDamaged
		}
		if cell != "" {
			cells = append(cells, make([]string, column-len(cells))...)
			cells[column-1] = cell
		}
	}
	return cells, nil
}

// readCell returns a cell as it is shown. A formula has the value that was last saved.
func (r *Rows) readCell(isTime bool) (string, error) {
	cellType := r.xml.cellType
	style, _ := strconv.Atoi(r.xml.style) // Without one, it is the first.
	var stored string
	for r.xml.next("c") {
		switch string(r.xml.name) {
		case "v":
			stored = r.xml.content()
		case "is":
			stored = r.xml.text("is")
		}
	}
	switch {
	case stored == "":
		return "", nil
	case cellType == "s":
		i, err := strconv.Atoi(strings.TrimSpace(stored))
		if err != nil || i < 0 || i >= len(r.book.strings) {
			return "", errDamaged
		}
		return r.book.strings[i], nil
	case cellType == "b":
		return strings.ToUpper(strconv.FormatBool(stored == "1")), nil
	case cellType != "" && cellType != "n":
		return stored, nil
	}
	shown, err := r.book.numbers.show(stored, style)
	if isTime && shown != stored { // A number that is shown as it is may be a year.
		if t, is := r.book.numbers.asTime(stored); is {
			return t, nil
		}
	}
	return shown, err
}
