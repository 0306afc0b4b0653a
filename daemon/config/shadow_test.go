package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadFeedA(t *testing.T, toml string) (*Feed, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.toml")
	if err := os.WriteFile(path, []byte(toml), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := Load(path)
	if err != nil {
		return nil, err
	}
	return config.Feeds["a"], nil
}

func TestAShadowChangesOnlyWhatItNames(t *testing.T) {
	const written = "[feeds.a]\nmin_confidence = 0.5\nbert.batch = 8\nseed_words = {negative = ['bad']}\n"
	want := `bert.rate: "2e-05" → "0.001"; min_confidence: "0.5" → "0"; seed_words: "map[negative:[bad]]" → "map[positive:[fine]]"`
	for _, shadow := range []string{
		"[feeds.a.shadow]\nmin_confidence = 0\nseed_words.positive = ['fine']\n[feeds.a.shadow.bert]\nrate = 0.001",
		"shadow = {min_confidence = 0, bert = {rate = 0.001}, seed_words = {positive = ['fine']}}",
	} {
		feed, err := loadFeedA(t, written+shadow)
		if err != nil {
			t.Fatal(err)
		}
		candidate, err := feed.Candidate()
		if got := strings.Join(feed.DescribeChangesTo(candidate), "; "); err != nil || got != want {
			t.Errorf("got %s, %v", got, err)
		}
		promoted := feed.WithPromoted(feed.ChangesTo(candidate))
		if left := promoted.ChangesTo(candidate); left != nil {
			t.Errorf("a promotion leaves out %v", left)
		}
	}
}

func TestAPromotedSettingYieldsToANewValueInTheConfig(t *testing.T) {
	candidate := NewFeed("a")
	candidate.Method = "cst"
	candidate.Seed = 2
	edited := NewFeed("a")
	edited.Seed = 3
	feed := edited.WithPromoted(NewFeed("a").ChangesTo(candidate))
	if feed.Method != "cst" || feed.Seed != 3 || len(feed.Promoted) != 1 {
		t.Errorf("%+v", feed)
	}
}

func TestMistakesInAShadowOrAWebhookAreLocated(t *testing.T) {
	for toml, want := range map[string]string{
		"[feeds.a.shadow]\nmethod = 'nope'":                                             ":2: feeds.a.shadow.method",
		"[feeds.a.shadow]\nmethdo = 'cst'":                                              ":2: feeds.a.shadow.methdo: no such key",
		"[feeds.a.shadow]\noutput.subject = 'x'":                                        ":2: feeds.a.shadow.output.subject: is not a setting of the model",
		"[feeds.a.shadow]\nfrom = 'gone.model'":                                         ":2: feeds.a.shadow.from",
		"[feeds.a.shadow]":                                                              ":1: feeds.a.shadow: must have",
		"nats = {url = 'nats://127.0.0.1:1', replicas = 1}\n[feeds.a.shadow]\nseed = 2": "a feed that daemons share",
		"[feeds.a.webhook]\nurl = 'ftp://host/hunter2'":                                 ":2: feeds.a.webhook.url: must be a URL",
		"[feeds.a.webhook]\nsecret_env = 'X'":                                           "feeds.a.webhook.url: is needed",
		"[feeds.a.webhook]\nurl_file = 'f'\nevents = ['x']":                             `:3: feeds.a.webhook.events: "x" is not one of`,
	} {
		if _, err := loadFeedA(t, toml); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", toml, err, want)
		}
	}
}
