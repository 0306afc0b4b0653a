package wire

import "time"

// Done confirms an operation.
type Done struct {
	Message string `json:"message"`
}

// A Receipt says what became of a message of labels.
type Receipt struct {
	Stored    int       `json:"stored"`
	Corrected int       `json:"corrected"` // those of the stored that replaced an earlier true label
	Refused   []Refused `json:"refused"`
	Added     []string  `json:"added,omitempty"` // the labels that the feed did not have
}

// Refused is a label that became a dead letter.
type Refused struct {
	Line  int    `json:"line"`
	Cause string `json:"cause"`
}

// An Ask is a text that a feed would like a label for.
type Ask struct {
	ID         string  `json:"id"`
	Text       string  `json:"text"`
	Target     string  `json:"target,omitempty"`
	Guess      string  `json:"guess"`
	Confidence float32 `json:"confidence"`
	// Guesses has all the labels that the text is taken to have, where it may have several.
	Guesses []string `json:"guesses,omitempty"`
	// Likeliest has up to MostLikeliest labels, the best first.
	Likeliest []Score `json:"likeliest"`
	// Sample is set if the record was drawn at random. Its label counts toward the feed's accuracy only if it repeats this.
	Sample *Sample `json:"sample,omitempty"`
}

// MostLikeliest is as many as there are keys for.
const MostLikeliest = 9

// A Sample says how a randomly drawn record was answered, before anyone had labelled it.
type Sample struct {
	ID     string    `json:"id"`
	Time   time.Time `json:"time"` // as in a Result
	Given  []string  `json:"given"`
	Scores []Score   `json:"scores"` // those of at least LeastScore
	// Unadapted is what would have been given without learning from the stream. It is nil if that is not known.
	Unadapted []string `json:"unadapted"`
}

// Asks is a page of them, newest first. Before asks for the next one.
type Asks struct {
	Asks   []Ask  `json:"asks"`
	Before uint64 `json:"before"`
}

// A Checkpoint is one that a feed has kept.
type Checkpoint struct {
	ID         uint64    `json:"id"`
	Time       time.Time `json:"time"`
	Snapshot   uint64    `json:"snapshot"`
	Records    uint64    `json:"records"`
	Method     string    `json:"method"`
	Labels     []string  `json:"labels"`
	TrueLabels uint64    `json:"true_labels"` // that the feed had been given by then
	// Reason is why it was taken or is kept: routine, operation, update, promotion or replaced.
	Reason string `json:"reason"`
	// Serves says that the model which serves is this one, or has grown from it since. It is true of one checkpoint.
	Serves bool `json:"serves"`
	// Undone says that a rollback has gone back past it.
	Undone bool `json:"undone,omitempty"`
}

// A Rollback asks for an earlier model. By default that is the newest one before the model that serves.
type Rollback struct {
	To     uint64 `json:"to,omitempty"`    // a checkpoint's id
	Start  bool   `json:"start,omitempty"` // forget all that was learned from the stream
	Freeze bool   `json:"freeze,omitempty"`
}

// A Freeze stops or resumes learning.
type Freeze struct {
	Frozen bool `json:"frozen"`
}

// A Relabel renames a label, merges it into another, or deletes it with its true labels.
type Relabel struct {
	Action string `json:"action"` // rename, merge or delete
	From   string `json:"from"`
	To     string `json:"to,omitempty"`
}

// A LexiconWord is one that a feed takes as a sign of a label, or that is banned.
type LexiconWord struct {
	Word   string `json:"word"`
	Label  string `json:"label,omitempty"`
	Origin string `json:"origin"` // pinned, banned, seeded, taught or learned
}

// A Rule pins a word to a label, bans it, or clears either.
type Rule struct {
	Action string `json:"action"` // pin, ban or clear
	Word   string `json:"word"`
	Label  string `json:"label,omitempty"`
}

// A Forget names a record by its id or by its text.
type Forget struct {
	ID   string `json:"id,omitempty"`
	Text string `json:"text,omitempty"`
}

// A RenameFeed gives the state of a feed that the config no longer names to one that it does.
type RenameFeed struct {
	To string `json:"to"`
	// KeepModel names the one of the two feeds whose model stays. It is needed if the new one has learned more.
	KeepModel string `json:"keep_model,omitempty"`
}

// A RemoveFeed deletes what is left of a feed that the config no longer names.
type RemoveFeed struct {
	Force bool `json:"force,omitempty"` // also if it has true labels, or input or results that wait
}
