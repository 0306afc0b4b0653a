package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"labeltide/daemon/config"
	"labeltide/state"
)

// A LogEntry records who or what changed a feed. It has no text of a record.
type LogEntry struct {
	Time    time.Time `json:"time"`
	Feed    string    `json:"feed"`
	Kind    string    `json:"kind"` // labels, promotion, rollback, operation or config
	By      string    `json:"by"`
	Message string    `json:"message"`
}

// Journals of JSON keep a feed's log and its events, and the config that the log last saw.
func (f *feed) journal(name string) state.Journal[json.RawMessage] {
	keep := 400 * 24 * time.Hour
	switch name {
	case "events":
		keep = MaxHistory
	case "config":
		keep = 0
	}
	return state.Journal[json.RawMessage]{Feed: f.store, Name: name, Keep: keep}
}

func (f *feed) note(journal string, at time.Time, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		err = f.journal(journal).Put(map[time.Time]json.RawMessage{at: data})
	}
	return err
}

// audit adds to the log. What is done again after a crash has the same time, and stands there once.
func (f *feed) audit(at time.Time, kind, by, format string, v ...any) error {
	return f.note("log", at, LogEntry{at.UTC(), f.Name, kind, by, fmt.Sprintf(format, v...)})
}

type callerKey struct{}

// caller names the token and address of the request that ctx is for.
func caller(ctx context.Context) string {
	name, _ := ctx.Value(callerKey{}).(string)
	return name
}

// viaHeader carries the caller of a message that came over HTTP.
const viaHeader = "Labeltide-Via"

func (f *feed) auditLabels(at time.Time, by string, labels []state.Label) error {
	const named = 20
	if len(labels) == 0 {
		return nil
	}
	counts, parts := map[string]int{}, []string{}
	for _, l := range labels {
		counts[l.Label]++
	}
	for _, label := range sortedKeys(counts)[:min(named, len(counts))] {
		parts = append(parts, fmt.Sprintf("%d %q", counts[label], label))
	}
	return f.audit(at, "labels", by, "%d taught: %s", len(labels), strings.Join(parts, ", "))
}

// flatten adds each setting under its key in a config file.
func flatten(settings map[string]string, prefix string, value reflect.Value) {
	for field, member := range value.Fields() {
		key := field.Tag.Get("toml")
		if member.Kind() == reflect.Pointer && !member.IsNil() {
			member = member.Elem()
		}
		switch _, isText := member.Interface().(fmt.Stringer); {
		case key == "-":
		case field.Anonymous:
			flatten(settings, prefix, member)
		case member.Kind() == reflect.Struct && !isText:
			flatten(settings, prefix+key+".", member)
		default:
			settings[prefix+key] = fmt.Sprint(member)
		}
	}
}

func settingsOf(feed *config.Feed) map[string]string {
	settings := map[string]string{}
	if flatten(settings, "", reflect.ValueOf(*feed)); feed.LLM != "" {
		settings["llm"] = llmName(feed)
	}
	return settings
}

// auditConfig logs how the settings differ from those of the feed's last run, or from the defaults.
func (f *feed) auditConfig() error {
	before, now := settingsOf(config.NewFeed(f.Name)), settingsOf(f.Feed)
	last, _ := f.journal("config").Newest(1, time.Time{})
	for _, data := range last {
		_ = json.Unmarshal(data, &before) // At worst the log lists more than has changed.
	}
	var changes []string
	for _, key := range slices.Sorted(maps.Keys(now)) {
		if now[key] != before[key] {
			changes = append(changes, fmt.Sprintf("%s: %.200q → %.200q", key, before[key], now[key]))
		}
	}
	if len(changes) == 0 && len(last) > 0 {
		return nil
	} else if len(changes) == 0 {
		changes = []string{"every default"}
	}
	if err := f.audit(time.Now(), "config", "config", "%s", strings.Join(changes, "; ")); err != nil {
		return err
	}
	return f.note("config", time.Now(), now)
}
