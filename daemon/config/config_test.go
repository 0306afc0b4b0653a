package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func load(t *testing.T, content string) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "c.toml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestKeysLieOverTheDefaults(t *testing.T) {
	c, err := load(t, `
state = "here"
[feeds.a]
lead = 7
sentistream.lexicon_update = false
input = { subjects = ["mail.>"], start = 2024-05-01T00:00:00Z, max_bytes = "200MiB", text = ["x"] }
[feeds.b.input]
stream = "THEIRS"
start = "new"
[feeds.c]
`)
	if err != nil {
		t.Fatal(err)
	}
	a, b := c.Feeds["a"], c.Feeds["b"]
	start, _ := a.Input.StartTime()
	if len(c.Feeds) != 3 || !filepath.IsAbs(c.State) || a.Lead != 7 || a.SentiStream.LexiconUpdate || !a.SentiStream.DynamicThreshold ||
		start.Month() != time.May || a.Input.MaxBytes.N != 200<<20 || a.Input.ID != "id" || len(a.Input.Text) != 1 ||
		!b.Input.StartsNew() || b.InputSubjects() != nil || b.Lead != NewFeed("").Lead || c.Feeds["c"].InputSubjects()[0] != "labeltide.in.c" {
		t.Errorf("%+v\n%+v\n%+v", c, a, b)
	}
}

func TestErrorsNameTheKeyAndLine(t *testing.T) {
	for content, want := range map[string]string{
		"\nfeeds = {a = {lead = 7}}":                              ":2: feeds: give each feed a table of its own, as in [feeds.NAME]",
		"\nlisen = 1":                                             ":2: lisen: no such key",
		"[feeds.a]\n\n[feeds.a.input]\nsubject = 1":               ":4: feeds.a.input.subject: no such key",
		"[feeds.a]\nlead = 'x'":                                   ":2: feeds.a.lead: a value of the wrong type",
		"[feeds.a]\nlead = 0":                                     ":2: feeds.a.lead: must be",
		"[feeds.a]\nmethod = 'magic'":                             `:2: feeds.a.method: unknown method "magic"`,
		"[feeds.a]\ncheckpoint_every = '5 parsecs'":               ":2: feeds.a.checkpoint_every: ",
		"[feeds.a]\ncheckpoint_every = 60":                        ":2: feeds.a.checkpoint_every: ",
		"[feeds.a]\nlabels = ['x', 'X']":                          ":2: feeds.a.labels: a label set has",
		"[feeds.a]\nlabelled = 'missing.csv'":                     ":2: feeds.a.labelled: ",
		"[feeds.a]\n\ninput = { subjects = ['>'] }":               ":3: feeds.a.input.subjects: > would also",
		"[feeds.a]\noutput.subject = 'x.is{label}'":               ":2: feeds.a.output.subject: ",
		"[feeds.a]\n[feeds.b]\nsubjects.dead = 'labeltide.out.a'": ":3: feeds.b.subjects.dead: ",
		"\n[feeds.'a b']":                                         ":2: feeds.a b: a feed's name",
		"[nats]\ndomain = 'hub'":                                  ":1: nats.url: is needed",
		"device = 'cpu'\nlisten = \n":                             ":2: ",
	} {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), "c.toml"+want) {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

func TestBeyondLoopbackNeedsTLSOrAChoice(t *testing.T) {
	for address, loopback := range map[string]bool{"localhost:1": true, "[::1]:1": true, ":1": false, "0.0.0.0:1": false, "box:1": false} {
		for _, set := range []func(*Config){func(c *Config) { c.Listen = address }, func(c *Config) { c.NATS.Listen = address }} {
			c := Default()
			set(c)
			err := c.Check()
			if c.NoTLS = true; (err == nil) != loopback || c.Check() != nil {
				t.Error(address, err)
			}
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("disk_budget = '1GB'\n[feeds.a]\nstep = 5\ninput = { start = 2024-01-01, text = ['a'] }\n[feeds.b.bert]\nlayers = 2")
	path := filepath.Join(f.TempDir(), "c.toml")
	f.Fuzz(func(t *testing.T, toml string) {
		if err := os.WriteFile(path, []byte(toml), 0o600); err != nil {
			t.Fatal(err)
		}
		if c, err := Load(path); err == nil && len(c.Feeds) == 0 || err != nil && !strings.HasPrefix(err.Error(), path) {
			t.Error(c, err)
		}
	})
}

func TestFeedsMayBeWrittenInline(t *testing.T) {
	for _, content := range []string{
		"[feeds]\na = {lead = 7, input.text = ['x']}\nb = {}",
		"feeds.a.lead = 7\nfeeds.a.input.text = ['x']\nfeeds.b = {}",
	} {
		c, err := load(t, content)
		if err != nil {
			t.Fatal(content, err)
		}
		a, b := c.Feeds["a"], c.Feeds["b"]
		if len(c.Feeds) != 2 || a.Lead != 7 || a.Input.ID != "id" || a.Input.Text[0] != "x" || b.Lead != NewFeed("").Lead {
			t.Errorf("%s: %+v", content, c.Feeds)
		}
	}
}
