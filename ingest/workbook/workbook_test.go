package workbook

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readAll(rows *Rows) (byNumber map[int][]string, err error) {
	byNumber = map[int][]string{}
	for {
		cells, number, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return byNumber, nil
		}
		if err != nil {
			return byNumber, err
		}
		byNumber[number] = cells
	}
}

func TestCellsAreShownAsExcelizeShowsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []any{
		"plain", " a <b> & \"c\" ", "two\r\nlines", "語 😡", "&amp;lt;", "_x000D_", "bell\a", 7, -1234567, 0.1 + 0.2, 45335.396, true, false,
		time.Date(2024, 2, 1, 9, 30, 0, 0, time.UTC),
	}
	for _, from1904 := range []bool{false, true} {
		file := excelize.NewFile()
		must(0, file.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &from1904}))
		styles := []int{0, 0, must(file.NewStyle(&excelize.Style{CustomNumFmt: new(`00000" kg"`)}))}
		for _, builtIn := range []int{1, 2, 4, 9, 14, 22, 49} {
			styles = append(styles, must(file.NewStyle(&excelize.Style{NumFmt: builtIn})))
		}
		for range 600 {
			cell := must(excelize.CoordinatesToCellName(1+random.IntN(30), 1+random.IntN(200)))
			value := values[random.IntN(len(values))]
			must(0, file.SetCellValue("Sheet1", cell, value))
			must(0, file.SetCellStyle("Sheet1", cell, cell, styles[random.IntN(len(styles))]))
		}
		content := must(file.WriteToBuffer()).Bytes()
		got := must(readAll(must(Open(bytes.NewReader(content))).Rows("Sheet1")))
		reference := must(excelize.OpenReader(bytes.NewReader(content), excelize.Options{ShortDatePattern: "yyyy-mm-dd"}))
		for i, want := range must(reference.GetRows("Sheet1")) {
			if !slices.Equal(got[i+1], want) {
				t.Fatalf("row %d is\n%q, not\n%q", i+1, got[i+1], want)
			}
		}
	}
}

func rowsOfXML(sheet string) *Rows {
	const shared = `<sst><si/><si><r><t>ri</t></r><r><rPr><b/></rPr><t xml:space="preserve">ch </t></r><rPh><t>sound</t></rPh></si></sst>`
	book := &Book{strings: sharedStrings([]byte(shared)), numbers: newNumberFormats(excelize.NewFile())}
	return &Rows{book: book, xml: newScanner([]byte(sheet)), TimeColumn: -1}
}

const asOtherProgramsWrite = `<?xml version="1.0"?><x:worksheet xmlns:x="y"><x:sheetData>
	<x:row><x:c t='s'><x:v>1</x:v></x:c><x:c/><x:c t="inlineStr"><x:is><x:t><![CDATA[<a>]]></x:t></x:is></x:c></x:row><x:row/>
	<x:row r="9"><x:c r="B9" t="str"><x:f>A1</x:f><x:v>sum</x:v></x:c><x:c t="s"><x:v>0</x:v></x:c></x:row>
	</x:sheetData></x:worksheet>`

func TestSheetsOfOtherPrograms(t *testing.T) {
	if got := fmt.Sprintf("%#v", must(readAll(rowsOfXML(asOtherProgramsWrite)))); got !=
		`map[int][]string{1:[]string{"rich ", "", "<a>"}, 2:[]string(nil), 9:[]string{"", "sum"}}` {
		t.Error(got)
	}
	for _, damaged := range []string{"", asOtherProgramsWrite[:200], `<sheetData><row><c t="s"><v>2</v></c></row></sheetData>`} {
		if _, err := readAll(rowsOfXML(damaged)); !errors.Is(err, errDamaged) {
			t.Errorf("%q gives %v", damaged, err)
		}
	}
}

func FuzzSheet(f *testing.F) {
	f.Add(asOtherProgramsWrite)
	f.Add(`<sheetData><row><c r="XFD1" s="3"><v>1.5e3</v></c></row></sheetData>`)
	f.Fuzz(func(t *testing.T, sheet string) {
		rows, _ := readAll(rowsOfXML(sheet))
		for _, cells := range rows {
			if len(cells) > excelize.MaxColumns || len(cells) > 0 && cells[len(cells)-1] == "" {
				t.Errorf("%q", cells)
			}
		}
	})
}
