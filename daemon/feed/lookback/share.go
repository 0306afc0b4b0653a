package lookback

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/archive"
	"labeltide/daemon/fault"
	"labeltide/daemon/pace"
	"labeltide/daemon/telemetry"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/peers"
)

// A question is put to every daemon of a feed. It has one of its members.
type question struct {
	Extent bool
	Bounds []time.Time
	Split  *split
	Pick   *archive.Pick
	Events int // the most
	Erase  *erasure
}

type split struct {
	Span  wire.Span
	Field string
}

// An answer is one daemon's, from what it holds itself.
type answer struct {
	First, Last time.Time
	Counts      []wire.Counts
	Groups      archive.Groups
	Picked      archive.Picked
	Events      []json.RawMessage
	Erased      int
	Failure     string
}

// Texts need not be valid UTF-8, and times need their nanoseconds.
var (
	encoding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339NanoUTC}.EncMode()
	decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: 1 << 24}.DecMode()
)

// share stays among the feed's daemons until ctx ends. They find each other by the lineage of their model.
func (l *Lookback) share(ctx context.Context, conn *jetstream.Conn) {
	defer func() { l.peers.Swap(nil).Leave() }()
	joined := ""
	for more := true; more; more = pace.Sleep(ctx, 100*time.Millisecond) {
		lineage := l.options.Link.Snapshot.Load().Progress.Lineage
		if lineage == joined {
			continue
		}
		group, err := peers.Join(ctx, conn, l.subject(lineage), l.name(), l.answerPeer)
		l.options.Telemetry.Health.Report("joining the other daemons", err)
		if err == nil {
			l.peers.Swap(group).Leave()
			joined = lineage
		}
	}
}

// subject is an inbox, which a daemon may use in any case. It cannot be guessed without the feed's model.
func (l *Lookback) subject(lineage string) string {
	return fmt.Sprintf("_INBOX.labeltide.%x", sha256.Sum256([]byte(l.options.Config.Name+" "+lineage)))
}

func (l *Lookback) name() string {
	host, _ := os.Hostname() // The folder may differ too.
	return fmt.Sprintf("%s (--state %s)", host, l.options.Disk.Dir())
}

func (l *Lookback) answerPeer(ctx context.Context, data []byte) []byte {
	var own answer
	err := fault.Catch(func() (err error) {
		var q question
		if err = decoding.Unmarshal(data, &q); err == nil {
			own, err = l.answer(ctx, &q)
		}
		return err
	})
	if err != nil {
		own = answer{Failure: err.Error()}
	}
	encoded, _ := encoding.Marshal(&own) // It has only plain values.
	return encoded
}

func (l *Lookback) answer(ctx context.Context, q *question) (a answer, err error) {
	if err := l.CatchUp(); err != nil {
		return a, err
	}
	rename := l.followServing()
	switch {
	case q.Extent:
		a.First, a.Last = l.tally.Extent()
	case q.Bounds != nil:
		a.Counts, err = l.tally.Between(q.Bounds)
	case q.Events > 0:
		a.Events, err = l.options.Telemetry.Audit.Newest(telemetry.Events, q.Events)
	case q.Erase != nil:
		a.Erased, err = l.eraseHere(q.Erase)
	case l.archive == nil:
	case q.Split != nil:
		a.Groups, err = l.archive.Split(ctx, q.Split.Span, q.Split.Field, rename)
	case q.Pick != nil:
		var picked *archive.Picked
		if picked, err = l.archive.Pick(ctx, q.Pick, rename); err == nil {
			a.Picked = *picked
		}
	default:
		err = errors.New("this version does not know the question")
	}
	return a, err
}

// ask returns the answers of all the daemons that give one, this one's first, and names the others.
func (l *Lookback) ask(ctx context.Context, q *question, patience time.Duration) (answers []answer, missing []string, err error) {
	var (
		asking sync.WaitGroup
		theirs map[string][]byte
	)
	if group := l.peers.Load(); group != nil {
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		data, _ := encoding.Marshal(q) // It has only plain values.
		asking.Go(func() { theirs, missing = group.Ask(waiting, data) })
	}
	own, err := l.answer(ctx, q)
	asking.Wait()

	answers = []answer{own}
	for name, data := range theirs {
		var a answer
		if err := decoding.Unmarshal(data, &a); err != nil {
			a.Failure = err.Error()
		}
		if a.Failure == "" {
			answers = append(answers, a)
		} else {
			missing = append(missing, name+": "+a.Failure)
		}
	}
	slices.Sort(missing)
	return answers, missing, err
}
