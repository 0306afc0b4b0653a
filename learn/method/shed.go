package method

import (
	"fmt"

	"labeltide/learn"
)

// ShedTexts drops every text from an engine whose method came from New.
func ShedTexts(engine *learn.Engine) error {
	m := engine.Method().(*identified)
	shedder, can := m.Method.(learn.TextShedder)
	if !can {
		return fmt.Errorf("the method %s has texts in its prompt", m.identity.Method)
	}
	engine.ShedTexts(shedder)
	return nil
}
