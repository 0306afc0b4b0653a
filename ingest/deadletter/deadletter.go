// Package deadletter is the format in which records that could not be used are reported.
package deadletter

import (
	"encoding/base64"
	"encoding/json"
	"unicode/utf8"

	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
)

// A Letter reports a record of a message that could not be used.
type Letter struct {
	Record
	Subject  string `json:"subject"`
	Stream   string `json:"stream"`
	Sequence uint64 `json:"sequence"`
	// More has further records of a message that has many such.
	More []Record `json:"more,omitempty"`
}

// A Record is what could not be used, and why.
type Record struct {
	Cause     string `json:"cause"`
	Line      int    `json:"line"`
	Data      string `json:"data"`
	Base64    bool   `json:"base64,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
}

// Raw is the data as it came.
func (r *Record) Raw() []byte {
	if r.Base64 {
		raw, _ := base64.StdEncoding.DecodeString(r.Data) // We wrote it.
		return raw
	}
	return []byte(r.Data)
}

// Records returns all that a letter reports.
func (l *Letter) Records() []Record { return append([]Record{l.Record}, l.More...) }

// Encode returns the letter as JSON.
func (l *Letter) Encode() []byte {
	data, _ := json.Marshal(l) // It has only strings and numbers.
	return data
}

// singleLetters is how many of a message's records get a letter of their own. Each letter costs a synced write, so the
// others are packed together.
const singleLetters = 20

// For reports records of a message, in letters of at most limit bytes.
func For(m *jetstream.Message, records []record.Record, limit int) (letters []*Letter) {
	empty := Letter{Subject: m.Subject, Stream: m.Stream, Sequence: m.Sequence}
	limit -= len(empty.Encode())
	room := 0
	for i := range records {
		dead, size := deadRecord(&records[i], limit)
		if i > singleLetters && size < room {
			last := letters[len(letters)-1]
			last.More = append(last.More, dead)
			room -= size + len(",")
			continue
		}
		letter := empty
		letter.Record = dead
		letters = append(letters, &letter)
		room = limit - size
	}
	return letters
}

// deadRecord halves the data until the record fits, and also returns its size as JSON.
func deadRecord(r *record.Record, limit int) (dead Record, size int) {
	dead = Record{Cause: r.Err.Error(), Line: r.Line}
	for raw := r.Raw; ; raw = raw[:len(raw)/2] {
		dead.Data = raw
		dead.Base64 = !utf8.ValidString(raw)
		dead.Truncated = len(raw) < len(r.Raw)
		if dead.Base64 {
			dead.Data = base64.StdEncoding.EncodeToString([]byte(raw))
		}
		encoded, _ := json.Marshal(dead) // It has only strings and numbers.
		if len(encoded) <= limit || raw == "" {
			return dead, len(encoded)
		}
	}
}
