package learn

// DiscardStep drops the records since the last step without learning from them.
func (e *Engine) DiscardStep() { e.dropPending() }
