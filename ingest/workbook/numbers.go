package workbook

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// numberFormats shows numbers as a workbook's styles do. Excelize formats only cells, so each style gets one in a scratch book.
type numberFormats struct {
	source, scratch *excelize.File
	cells           map[int]string // by the source's style
	from1904        bool           // the workbook counts days from 1904, not 1900
}

const scratchSheet = "Sheet1"

func newNumberFormats(source *excelize.File) *numberFormats {
	properties, _ := source.GetWorkbookProps() // Without them the default holds.
	from1904 := properties.Date1904 != nil && *properties.Date1904
	scratch := excelize.NewFile(excelize.Options{ShortDatePattern: "yyyy-mm-dd"})
	_ = scratch.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &from1904}) // A new book has them.
	return &numberFormats{source: source, scratch: scratch, cells: map[int]string{}, from1904: from1904}
}

// show returns a number as it is shown, but a long one with all its digits.
func (f *numberFormats) show(stored string, style int) (string, error) {
	number, err := strconv.ParseFloat(stored, 64)
	isPlain := style == 0 && !strings.ContainsAny(stored, ".eE")
	if err != nil || isPlain {
		return stored, nil //nolint:nilerr // what is no number has no format
	}
	cell, err := f.cellWith(style)
	if err != nil {
		return "", err
	}
	if err := f.scratch.SetCellDefault(scratchSheet, cell, stored); err != nil {
		return "", err
	}
	shown, err := f.scratch.GetCellValue(scratchSheet, cell)
	if strings.Contains(shown, "E+") {
		return strconv.FormatFloat(number, 'f', -1, 64), nil
	}
	return shown, err
}

func (f *numberFormats) cellWith(style int) (string, error) {
	if cell, known := f.cells[style]; known {
		return cell, nil
	}
	original, err := f.source.GetStyle(style)
	if err != nil { // The workbook lacks that style, and so shows the number plainly.
		original = &excelize.Style{}
	}
	copied, err := f.scratch.NewStyle(&excelize.Style{NumFmt: original.NumFmt, CustomNumFmt: original.CustomNumFmt})
	cell := fmt.Sprint("A", 1+copied)
	f.cells[style] = cell
	return cell, cmp.Or(err, f.scratch.SetCellStyle(scratchSheet, cell, cell, copied))
}

// asTime returns all that a number of days says of a time, whatever its style shows of that.
func (f *numberFormats) asTime(stored string) (string, bool) {
	const lastYear = 3000 // A larger number is a Unix time.
	days, err := strconv.ParseFloat(stored, 64)
	if err != nil {
		return "", false
	}
	t, err := excelize.ExcelDateToTime(days, f.from1904)
	return t.Round(time.Second).Format(time.DateTime), err == nil && t.Year() < lastYear && days < 366*lastYear
}
