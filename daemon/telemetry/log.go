package telemetry

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/state"
)

// The journals of JSON that an Audit keeps.
const (
	Log        = "log"
	Events     = "events"
	lastConfig = "config" // the settings that the log last saw
)

// An Audit is the stored record of what has changed a feed.
type Audit struct {
	feed  string
	store *state.Feed
}

func (a *Audit) journal(name string) state.Journal[json.RawMessage] {
	keep := map[string]time.Duration{Log: 400 * 24 * time.Hour, Events: wire.MaxHistory, lastConfig: 0}
	return state.Journal[json.RawMessage]{Feed: a.store, Name: name, Keep: keep[name]}
}

// Events is the journal of the feed's events.
func (a *Audit) Events() state.Journal[json.RawMessage] { return a.journal(Events) }

// Newest returns up to so many entries of a journal, oldest first.
func (a *Audit) Newest(journal string, most int) ([]json.RawMessage, error) {
	return a.journal(journal).Newest(most, time.Time{})
}

func (a *Audit) entry(at time.Time, kind, by, message string) json.RawMessage {
	entry := wire.LogEntry{Time: at.UTC(), Feed: a.feed, Kind: kind, By: by, Message: message}
	data, _ := json.Marshal(entry) // It has only strings, and a time that NATS or the clock gave.
	return data
}

// Record adds to the log.
func (a *Audit) Record(kind, by, message string) error {
	now := time.Now()
	return a.journal(Log).Put(map[time.Time]json.RawMessage{now: a.entry(now, kind, by, message)})
}

// Continues reports whether one feed's state has grown out of another's, such as a backup: its log has the other's last entry.
func Continues(later, earlier *state.Feed) (bool, error) {
	last, err := (&Audit{store: earlier}).Newest(Log, 1)
	var entry wire.LogEntry
	if len(last) == 0 || json.Unmarshal(last[0], &entry) != nil {
		return false, err
	}
	return (&Audit{store: later}).journal(Log).Has(entry.Time)
}

// A Lesson is the true labels of one message.
type Lesson struct {
	By     string
	Labels []state.Label
}

// Lessons returns the change that logs them. What is taught again after a crash has the same time, and stands there once.
func (a *Audit) Lessons(lessons []Lesson) state.Change {
	const mostNamed = 20
	entries := map[time.Time]json.RawMessage{}
	for _, lesson := range lessons {
		if len(lesson.Labels) == 0 {
			continue
		}
		counts := map[string]int{}
		for _, l := range lesson.Labels {
			for _, label := range l.Judged().Yes {
				counts[label]++
			}
		}
		var parts []string
		for _, label := range slices.Sorted(maps.Keys(counts))[:min(mostNamed, len(counts))] {
			parts = append(parts, fmt.Sprintf("%d %q", counts[label], label))
		}
		at := time.Unix(0, lesson.Labels[0].Time)
		message := fmt.Sprintf("%d taught: %s", len(lesson.Labels), cmp.Or(strings.Join(parts, ", "), "no label"))
		entries[at] = a.entry(at, "labels", fmt.Sprintf("%.80s", lesson.By), message)
	}
	return a.journal(Log).Add(entries)
}

// Config logs how the settings differ from those of the feed's last run, or from the defaults.
func (a *Audit) Config(feed *config.Feed) error {
	before := config.NewFeed(feed.Name).Describe()
	last, _ := a.Newest(lastConfig, 1)
	for _, data := range last {
		_ = json.Unmarshal(data, &before) // At worst the log lists more than has changed.
	}
	now := feed.Describe()
	var changes []string
	for _, key := range slices.Sorted(maps.Keys(now)) {
		if now[key] != before[key] {
			changes = append(changes, config.DescribeChange(key, before[key], now[key]))
		}
	}
	if len(changes) == 0 && len(last) > 0 {
		return nil
	} else if len(changes) == 0 {
		changes = []string{"every default"}
	}
	if err := a.Record("config", "config", strings.Join(changes, "; ")); err != nil {
		return err
	}
	data, _ := json.Marshal(now) // It has only strings.
	return a.journal(lastConfig).Put(map[time.Time]json.RawMessage{time.Now(): data})
}

// hide looks for a name in quotes, as a message has it, as a string of JSON, and in a list with commas.
func (a *Audit) hide(label, standIn string) []state.Change {
	escaped := func(s string) []byte {
		quoted, _ := json.Marshal(s) // A string cannot fail.
		return quoted[1 : len(quoted)-1]
	}
	forms := func(name string) [][]byte {
		plain := escaped(name)
		return [][]byte{
			escaped(strconv.Quote(name)),
			fmt.Appendf(nil, `"%s"`, plain), fmt.Appendf(nil, " %s,", plain), fmt.Appendf(nil, ` %s"`, plain),
		}
	}
	old, replacements := forms(label), forms(standIn)
	replace := func(entry *json.RawMessage) bool {
		hidden := *entry
		for i := range old {
			hidden = bytes.ReplaceAll(hidden, old[i], replacements[i])
		}
		changed := !bytes.Equal(hidden, *entry)
		*entry = hidden
		return changed
	}
	return []state.Change{a.journal(Log).Amend(replace), a.journal(Events).Amend(replace)}
}
