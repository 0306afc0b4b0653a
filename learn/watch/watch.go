package watch

import "labeltide/learn"

// A Watcher is all three. It is its own checkpoint.
type Watcher struct {
	Drift Drift `cbor:"Drift"`
	Surge Surge `cbor:"Surge"`
	Asker Asker `cbor:"Asker"`
}

// Observe takes the next records, after the engine has.
func (w *Watcher) Observe(batch []learn.Prediction, labels []string) (events []learn.Event, asks []*learn.Prediction) {
	for i := range batch {
		p := &batch[i]
		if p.Repeat || len(p.Doc) == 0 || p.Class == learn.NoClass {
			continue
		}
		if event := w.Drift.Observe(p); event != nil {
			event.To = p.Written
			events = append(events, *event)
		}
		events = append(events, w.Surge.Observe(p, labels)...)
		if ask := w.Asker.Observe(p); ask != nil {
			asks = append(asks, ask)
		}
	}
	return events, asks
}

// Forget drops the texts that it holds. It needs none of them for long.
func (w *Watcher) Forget() {
	w.Drift.Texts = nil
	w.Asker.Best = nil
}
