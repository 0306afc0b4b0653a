package archive

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"labeltide/state"
)

// rewriteName is that of a segment while it is written anew.
const rewriteName = "rewrite.tmp"

// Unwanted says what is to be forgotten. A test that is nil holds for nothing.
type Unwanted struct {
	Text     func(text string) bool
	InFields func(object []byte) bool
	Label    func(name string) bool
}

// Erase removes the results whose text is unwanted, the kept fields that have such a text, and the labels of such a name.
// It returns how many results have changed.
func (a *Archive) Erase(unwanted Unwanted) (erased int, err error) {
	a.files.Lock()
	err = a.flush(true)
	segments, listErr := listSegments(a.options.Dir)
	a.files.Unlock()
	if err = errors.Join(err, listErr); err != nil {
		return 0, err
	}
	for _, s := range segments {
		count, err := a.eraseFrom(s, unwanted)
		if err != nil {
			return erased, err
		}
		erased += count
	}
	return erased, nil
}

func (a *Archive) eraseFrom(s segment, unwanted Unwanted) (erased int, err error) {
	a.files.Lock()
	defer a.files.Unlock()
	var rest []numberedBlock
	err = readBlocks(s.path, func(blocks []*storedBlock) error {
		if !slices.ContainsFunc(blocks, func(b *storedBlock) bool { return b.holds(unwanted) }) {
			return nil
		}
		for number, b := range blocks {
			kept, count := b.without(unwanted)
			rest = append(rest, numberedBlock{kept, uint64(number)})
			erased += count
		}
		return nil
	})
	if errors.Is(err, state.ErrDamaged) {
		return 0, a.discard(s, err)
	} else if err != nil || rest == nil {
		return 0, err
	}
	return erased, replace(s.path, rest)
}

func replace(path string, blocks []numberedBlock) error {
	dir := filepath.Dir(path)
	rewritten := filepath.Join(dir, rewriteName)
	if err := writeBlocks(rewritten, blocks); err != nil {
		return errors.Join(err, os.Remove(rewritten))
	}
	if err := os.Rename(rewritten, path); err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (b *storedBlock) hasText(row int, unwanted Unwanted) bool {
	return unwanted.Text != nil && unwanted.Text(string(b.cell(textColumn, row)))
}

func (b *storedBlock) hasInFields(row int, unwanted Unwanted) bool {
	fields := b.cell(fieldsColumn, row)
	return unwanted.InFields != nil && len(fields) > 0 && unwanted.InFields([]byte(asObject(fields)))
}

func (b *storedBlock) holds(unwanted Unwanted) bool {
	for row := range b.head.Count {
		if b.hasText(row, unwanted) || b.hasInFields(row, unwanted) {
			return true
		}
	}
	return unwanted.Label != nil && slices.ContainsFunc(b.head.Labels, unwanted.Label)
}

// without returns a copy that shares no memory with the file, and how many results differ in it.
func (b *storedBlock) without(unwanted Unwanted) (kept *block, erased int) {
	kept = &block{head: head{Labels: b.head.Labels, Relabels: b.head.Relabels, Last: b.head.Last}}
	for class, label := range kept.head.Labels {
		if unwanted.Label != nil && unwanted.Label(label) {
			kept.head.Labels[class] = ""
		}
	}
	for row := range b.head.Count {
		if b.hasText(row, unwanted) {
			erased++
			continue
		}
		for i := range kept.columns {
			cell := b.cell(i, row)
			if i == fieldsColumn && b.hasInFields(row, unwanted) {
				cell = nil
				erased++
			}
			kept.columns[i].addBytes(cell)
		}
		kept.addRow(b.place(row), b.confidence(row))
	}
	return kept, erased
}

// Clear deletes all results.
func (a *Archive) Clear() error {
	a.files.Lock()
	defer a.files.Unlock()
	a.dropOpenBlock()
	a.active = segment{}
	return os.RemoveAll(a.options.Dir)
}
