package config

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"labeltide/ingest/embedded"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/kernels/devicepool"
	"labeltide/learn"
	"labeltide/learn/method"
)

// A KeyError says what is wrong with one setting.
type KeyError struct{ Key, Cause string }

func (e *KeyError) Error() string { return e.Key + ": " + e.Cause }

// A checker keeps the first thing that is wrong.
type checker struct {
	prefix string
	err    error
}

func (c *checker) that(ok bool, key, format string, v ...any) {
	if !ok && c.err == nil {
		c.err = &KeyError{strings.TrimSuffix(c.prefix+key, "."), fmt.Sprintf(format, v...)}
	}
}

func (c *checker) works(key string, err error) { c.that(err == nil, key, "%v", err) }

func (c *checker) file(key, path string) {
	if path != "" {
		_, err := os.Stat(path)
		c.works(key, err)
	}
}

// FeedNames lists the feeds in order.
func (c *Config) FeedNames() []string { return slices.Sorted(maps.Keys(c.Feeds)) }

// Check returns the first setting that is wrong.
func (c *Config) Check() error {
	var check checker
	if c.checkListener(&check, "listen", c.Listen); c.NATS.URL == "" {
		c.checkListener(&check, "nats.listen", c.NATS.Listen)
	}
	check.that((c.TLSCert == "") == (c.TLSKey == ""), "tls_key", "and tls_cert are needed together")
	check.that(len(c.Feeds) <= MaxFeeds, "feeds", "there are more than %d", MaxFeeds)
	check.that(c.DiskBudget == nil || c.DiskBudget.N >= leastBudget*int64(len(c.Feeds)), "disk_budget", `must be a size of at least "512MiB" for each feed`)
	check.that(c.NATS.Replicas >= 0 && c.NATS.Replicas <= 5, "nats.replicas", "must be from 1 to 5")
	if check.err != nil {
		return check.err
	}
	check.works("device", devicepool.CheckName(c.Device))
	check.that(c.State != "", "state", "must name a folder")

	check.that(c.NATS.SyncEvery.Duration >= 0, "nats.sync_every", `must be a duration such as "1s"`)
	remote := c.NATS.Remote
	check.that(remote.URL != "" || remote == jetstream.Remote{}, "nats.url", "is needed for credentials, TLS, a domain or replicas")
	check.that(remote.Credentials == "" || remote.NKey == "", "nats.nkey", "cannot be used with credentials")
	check.that((remote.TLSCert == "") == (remote.TLSKey == ""), "nats.tls_key", "and tls_cert are needed together")
	check.file("nats.credentials", remote.Credentials)
	check.file("nats.nkey", remote.NKey)
	check.file("nats.tls_ca", remote.TLSCA)
	check.file("nats.tls_cert", remote.TLSCert)
	check.file("nats.tls_key", remote.TLSKey)

	var taken []string
	for _, name := range c.FeedNames() {
		check.prefix = "feeds." + name + "."
		c.Feeds[name].check(&check)
		c.checkShadow(&check, c.Feeds[name])
		for _, s := range c.Feeds[name].ownSubjects() {
			check.that(!jetstream.Overlap(taken, s.subject), s.key, "%s is already in use for something else", s.subject)
			taken = append(taken, s.subject)
		}
	}
	for _, name := range c.FeedNames() {
		check.prefix = "feeds." + name + "."
		for _, subject := range c.Feeds[name].InputSubjects() {
			check.that(!jetstream.Overlap(append(taken, "$JS.>", "_INBOX.>"), subject), "input.subjects",
				"%s would also take in labeltide's own messages: narrow it", subject)
		}
	}
	return check.err
}

type keyedSubject struct{ key, subject string }

// OutputFilter matches all of a feed's results.
func (f *Feed) OutputFilter() string { return strings.ReplaceAll(f.Output.Subject, LabelToken, "*") }

func (f *Feed) ownSubjects() []keyedSubject {
	return []keyedSubject{
		{"output.subject", f.OutputFilter()}, {"subjects.labels", f.Subjects.Labels}, {"subjects.dead", f.Subjects.Dead},
		{"subjects.ask", f.Subjects.Ask}, {"subjects.events", f.Subjects.Events}, {"subjects.classify", f.Subjects.Classify},
	}
}

// OwnSubjects lists every subject of the feed but its input.
func (f *Feed) OwnSubjects() (subjects []string) {
	for _, s := range f.ownSubjects() {
		subjects = append(subjects, s.subject)
	}
	return subjects
}

var feedName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func (f *Feed) check(check *checker) {
	check.that(feedName.MatchString(f.Name), "", "a feed's name has up to 64 letters, digits, hyphens and underscores")
	check.works("method", method.Check(f.Method))
	if f.Labels != nil {
		_, err := learn.NewLabelSet(f.Labels)
		check.works("labels", err)
	}
	f.checkFiles(check)
	check.that(f.SentiStream.Similarity > 0 && f.SentiStream.Similarity <= 1, "sentistream.similarity", "must be above 0, up to 1")
	check.that(f.SentiStream.Threshold >= 0 && f.SentiStream.Threshold < 1, "sentistream.threshold", "must be from 0 to below 1")
	f.checkModels(check)
	check.that(f.MinConfidence >= 0 && f.MinConfidence < 1, "min_confidence", "must be from 0 to below 1")
	f.checkShape(check)
	check.that(f.AskShare >= 0 && f.AskShare <= 1, "ask_share", "must be from 0 to 1")
	check.that(f.Lead > 0, "lead", "must be at least 1")
	check.that(f.LabelWindow >= 0, "label_window", "must not be negative")
	check.that(f.CheckpointEvery.Duration > 0, "checkpoint_every", `must be a duration such as "90s"`)

	f.Webhook.check(check)

	in := f.Input
	for i, subject := range in.Subjects {
		check.that(server.IsValidSubject(subject), "input.subjects", "%q is not a subject", subject)
		check.that(!jetstream.Overlap(in.Subjects[:i], subject), "input.subjects", "%s overlaps another of them", subject)
	}
	start, isTime := in.StartTime()
	check.that(isTime || in.StartsNew() || in.Start == "all", "input.start", `must be "all", "new" or a time such as 2026-05-01T00:00:00Z`)
	check.that(f.KeepTexts.Duration >= time.Minute, "keep_texts", `must be a duration of at least "1m"`)
	check.that(!start.After(time.Now()), "input.start", "lies in the future")
	// It must have room for a message of any size beside those that checkpoints hold on to.
	check.that(in.MaxBytes.N >= 8*embedded.MaxPayload, "input.max_bytes", `must be a size of at least "64MiB"`)
	check.that(slices.Contains([]string{record.FormatAuto, record.FormatJSON, record.FormatText}, in.Format),
		"input.format", `must be "auto", "json" or "text"`)
	check.that(slices.Contains([]string{"", record.DayFirst, record.MonthFirst}, in.Dates), "input.dates", `must be "day-first" or "month-first"`)
	check.that(len(in.Text) > 0 && !slices.Contains(in.Text, ""), "input.text", "must name at least one field")
	for _, name := range in.HTML {
		check.that(slices.Contains(in.Text, name), "input.html", "%q is not one of the text fields", name)
	}

	tokens := slices.DeleteFunc(strings.Split(f.Output.Subject, "."), func(token string) bool { return token == LabelToken })
	fixed := strings.Join(tokens, ".")
	check.that(server.IsValidPublishSubject(fixed) && !strings.ContainsAny(fixed, "{}") && !strings.HasPrefix(f.Output.Subject, "{"),
		"output.subject", "must be a subject without wildcards, in which %s is a whole token and not the first", LabelToken)
	check.that(f.Output.MaxAge.Duration >= time.Second, "output.max_age", `must be a duration of at least "1s", such as "168h"`)
	check.that(f.Output.MaxBytes.N >= 1<<20, "output.max_bytes", `must be a size of at least "1MiB"`)
	check.that(f.Results.MaxBytes.N >= 16<<20, "results.max_bytes", `must be a size of at least "16MiB"; to keep none, set results.keep = false`)
	for _, s := range f.ownSubjects()[1:] {
		check.that(server.IsValidPublishSubject(s.subject), s.key, "%q is not a subject without wildcards", s.subject)
	}
}
