package results

import (
	"encoding/json"
	"maps"
	"time"

	"labeltide/learn"
)

// EncodeEvent writes one as JSON. Its time is that of the records which it is about, or else when it was noticed.
func EncodeEvent(e learn.Event, feed string, noticed time.Time) ([]byte, error) {
	body := map[string]any{"event": e.Kind, "feed": feed, "time": noticed.UTC(), "noticed": noticed.UTC(), "message": e.Message}
	if e.To != 0 {
		body["time"] = time.Unix(0, e.To).UTC()
	}
	if e.From != 0 {
		body["from"] = time.Unix(0, e.From).UTC()
		body["to"] = time.Unix(0, e.To+1).UTC() // As in a search, it is the first moment that does not count.
	}
	maps.Copy(body, e.Details)
	return json.Marshal(body)
}
