// Package workbook reads the rows of an .xlsx file. Excelize opens it and formats its numbers. The sheets and their strings are
// read with a lexer, since encoding/xml alone would take longer than labelling the texts does.
package workbook

import (
	"encoding/xml"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/xuri/excelize/v2"
)

// maxBytes bounds a workbook once it is unpacked. Unlike a text file, it is held in memory.
const maxBytes = 1 << 30

var errNoWorkbook = fmt.Errorf("not an .xlsx workbook of up to %d GiB unpacked: save it as CSV, or if it is a zip archive, unpack it", maxBytes>>30)

// A Book is an open workbook.
type Book struct {
	file    *excelize.File
	parts   map[string]string // the path of each sheet in the archive, by its name
	strings []string          // that cells share
	numbers *numberFormats
}

// Open reads all of a workbook.
func Open(r io.Reader) (*Book, error) {
	limits := excelize.Options{UnzipSizeLimit: maxBytes, UnzipXMLSizeLimit: maxBytes}
	file, err := excelize.OpenReader(io.LimitReader(r, maxBytes), limits)
	if err != nil || file.SheetCount == 0 || file.WorkBook == nil {
		return nil, errNoWorkbook
	}
	b := &Book{file: file, parts: map[string]string{}, numbers: newNumberFormats(file)}
	var main string
	for _, link := range b.linksOf("") {
		if strings.HasSuffix(link.Type, "/officeDocument") {
			main = link.Target
		}
	}
	for _, link := range b.linksOf(main) {
		for _, sheet := range file.WorkBook.Sheets.Sheet {
			if sheet.ID == link.ID {
				b.parts[sheet.Name] = link.Target
			}
		}
		if strings.HasSuffix(link.Type, "/sharedStrings") {
			b.strings = sharedStrings(b.part(link.Target))
		}
	}
	return b, nil
}

// part is empty if the archive lacks it. Its path matches in any letter case.
func (b *Book) part(name string) (content []byte) {
	for key, value := range b.file.Pkg.Range {
		if strings.EqualFold(fmt.Sprint(key), name) {
			content, _ = value.([]byte)
		}
	}
	return content
}

// A link leads from one part of the archive to another.
type link struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

// linksOf returns a part's links, or for "" the archive's, with their targets as whole paths.
func (b *Book) linksOf(name string) []link {
	folder, base := path.Split(name)
	var all struct{ Relationship []link }
	_ = xml.Unmarshal(b.part(folder+"_rels/"+base+".rels"), &all) // Without links, each sheet says that it is damaged.
	for i := range all.Relationship {
		link := &all.Relationship[i]
		target, isWhole := strings.CutPrefix(link.Target, "/")
		if !isWhole {
			target = path.Join(folder, target)
		}
		link.Target = target
	}
	return all.Relationship
}

// Sheets lists their names in order.
func (b *Book) Sheets() []string { return b.file.GetSheetList() }

// IsVisible takes one of Sheets.
func (b *Book) IsVisible(sheet string) bool {
	visible, _ := b.file.GetSheetVisible(sheet) // The name is from the book's own list.
	return visible
}

// Rows starts to read one of Sheets.
func (b *Book) Rows(sheet string) *Rows {
	return &Rows{book: b, xml: newScanner(b.part(b.parts[sheet])), TimeColumn: -1}
}

// Close releases the workbook.
func (b *Book) Close() error { return b.file.Close() }
