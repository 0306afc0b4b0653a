package erasure

import (
	"slices"
	"time"

	"labeltide/daemon/feed/streams"
	"labeltide/state"
)

// A Job is a forgetting that has begun. It stays in the state file until it is done, since once it is half done neither an id nor
// a true label leads to the text any more.
type Job struct {
	Began int64         `cbor:"Began"` // in Unix nanoseconds, which tells it from the others
	ID    string        `cbor:"ID"`    // of the records, if they were named so
	Texts streams.Texts `cbor:"Texts"`
	// Deleted are true labels of the texts that have left the store, and that a model may still have.
	Deleted []state.Label `cbor:"Deleted"`
	// IsCarried says that it comes from CarryTexts.
	IsCarried bool `cbor:"IsCarried"`
}

func jobsNote(store *state.Feed) state.Note[[]Job] {
	return state.Note[[]Job]{Feed: store, Name: "forgetting"}
}

// Jobs lists those that a feed has yet to finish.
func Jobs(store *state.Feed) ([]Job, error) { return jobsNote(store).Get() }

// Begin stores the job, unless it is stored.
func (j *Job) Begin(store *state.Feed) error {
	if j.Began != 0 {
		return nil
	}
	j.Began = time.Now().UnixNano()
	return store.Apply(addJobs(store, *j))
}

// End removes the job, and overwrites the room that it took.
func (j *Job) End(store *state.Feed) error {
	without := func(jobs []Job) []Job {
		return slices.DeleteFunc(jobs, func(other Job) bool { return other.Began == j.Began })
	}
	if err := store.Apply(jobsNote(store).Update(without)); err != nil {
		return err
	}
	return store.Scrub()
}

// CopyJobs has one feed finish those of another, which is about to go.
func CopyJobs(from, to *state.Feed) error {
	theirs, err := Jobs(from)
	if err != nil {
		return err
	}
	return to.Apply(addJobs(to, theirs...))
}

func addJobs(store *state.Feed, added ...Job) state.Change {
	return jobsNote(store).Update(func(jobs []Job) []Job { return append(jobs, added...) })
}

// A tombstone says that a text was forgotten, or the name of a label hidden, so that older state does not bring it back.
type tombstone struct {
	Text    state.TextID `cbor:"Text"`
	StandIn string       `cbor:"StandIn"` // for a label
	Time    int64        `cbor:"Time"`    // in Unix nanoseconds
}

func tombstonesNote(store *state.Feed) state.Note[[]tombstone] {
	return state.Note[[]tombstone]{Feed: store, Name: "forgotten"}
}

func addTombstones(store *state.Feed, added ...tombstone) state.Change {
	return tombstonesNote(store).Update(func(all []tombstone) []tombstone { return append(all, added...) })
}

func idOf(text string) state.TextID { return state.IdentifyText(text, "") }

// Bury notes that some texts have been forgotten.
func Bury(store *state.Feed, texts streams.Texts) error {
	var added []tombstone
	for _, text := range texts {
		added = append(added, tombstone{Text: idOf(string(text)), Time: time.Now().UnixNano()})
	}
	return store.Apply(addTombstones(store, added...))
}

// BuryLabel notes that a label's name has been hidden.
func BuryLabel(store *state.Feed, label, standIn string) error {
	return store.Apply(addTombstones(store, tombstone{Text: idOf(label), StandIn: standIn, Time: time.Now().UnixNano()}))
}
