package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/ingest/natstest"
	"labeltide/ingest/record"
	"labeltide/internal/slow"
	"labeltide/learn"
	"labeltide/learn/learntest"
)

// An operation is a daemon under a random operator, beside a model of what it must then hold.
type operation struct {
	*process
	rng    *rand.Rand
	stream *learntest.Stream
	probe  []learn.Example
	config string // its path
	url    string // of NATS
	client *natstest.Client

	feed     string
	names    [2]string         // of the two classes that the stream has
	extras   []string          // further labels
	labels   map[string]string // by text
	frozen   bool
	sent     int     // records
	serial   int     // makes names and texts unique
	accuracy float64 // what it must stay near
}

const operationSeeds = "seed_words = { a = ['c0x1', 'c0x2'], b = ['c1x1', 'c1x2'] }\n"

func (o *operation) writeConfig(feed, settings string) {
	const subjects = "input.subjects = ['texts']\noutput.subject = 'answers'\ncheckpoint_every = '2s'\n"
	check(o.T, os.WriteFile(o.config, []byte("[feeds."+feed+"]\n"+subjects+settings), 0o600))
}

func (o *operation) try(stdin string, args ...string) (string, error) {
	return invoke(o.T, stdin, append(args, "--state", o.state)...)
}

func (o *operation) do(stdin string, args ...string) string {
	o.Helper()
	out, err := o.try(stdin, args...)
	check(o.T, err)
	return out
}

func (o *operation) unique(prefix string) string {
	o.serial++
	return fmt.Sprint(prefix, o.serial)
}

func (o *operation) pick(list []string) string { return list[o.rng.IntN(len(list))] }

func (o *operation) send(records int) {
	var body []byte
	for _, e := range o.stream.Take(records) {
		body = record.AppendRecord(body, &record.Record{ID: fmt.Sprint(o.sent), Text: e.Text, HasText: true})
		o.sent++
	}
	o.client.Send("texts", string(body))
}

func (o *operation) teach(text, label string) {
	o.do(fmt.Sprintf(`{"text":%q,"label":%q,"new":true}`, text, label), "teach", "-")
	o.labels[text] = label
}

// relabel changes the model. An empty name deletes.
func (o *operation) relabel(from, to string) {
	for text, label := range o.labels {
		if label == from && to == "" {
			delete(o.labels, text)
		} else if label == from {
			o.labels[text] = to
		}
	}
	o.extras = slices.DeleteFunc(o.extras, func(label string) bool { return label == from })
}

func (o *operation) withExtra(do func(label string)) {
	if len(o.extras) == 0 {
		o.addLabel()
	}
	do(o.pick(o.extras))
}

func (o *operation) addLabel() {
	o.extras = append(o.extras, o.unique("extra"))
	o.teach(o.unique("an unusual text "), o.extras[len(o.extras)-1])
}

func (o *operation) reload(feed, settings string) {
	stamp := o.unique("'labeltide.ask.") + "'"
	o.writeConfig(feed, settings+"subjects.ask = "+stamp)
	check(o.T, o.Process.Signal(syscall.SIGHUP))
	natstest.Eventually(o.T, "it has reloaded", func() bool {
		log, _ := o.try("", "log")
		return strings.Contains(log, strings.Trim(stamp, "'")+`\"`)
	})
	o.ready()
}

func (o *operation) rollBack(flags ...string) {
	_, err := o.try("", append([]string{"rollback"}, flags...)...)
	if err != nil && !strings.Contains(err.Error(), "no such earlier") {
		o.Fatal(err)
	}
}

func (o *operation) actions() map[string]func() {
	return map[string]func(){
		"send": func() { o.send(1 + o.rng.IntN(300)) },
		"teach": func() {
			class := o.rng.IntN(2)
			o.teach(o.stream.Text(class), o.names[class])
		},
		"mistype a label": func() {
			if _, err := o.try(fmt.Sprintf(`{"text":"x","label":{"name":"%s"}}`+"\n"+`{"text":"y","label":"%[1]s_"}`, o.names[0]), "teach", "-"); err == nil {
				o.Fatal("it was stored")
			}
		},
		"add a label": o.addLabel,
		"rename": func() {
			class, name := o.rng.IntN(2), o.unique("name")
			o.do("", "labels", "rename", o.names[class], name)
			o.relabel(o.names[class], name)
			o.names[class] = name
		},
		"change the case": func() {
			o.do("", "labels", "rename", o.names[0], strings.ToUpper(o.names[0]))
			o.relabel(o.names[0], strings.ToUpper(o.names[0]))
			o.names[0] = strings.ToUpper(o.names[0])
		},
		"merge": func() {
			o.withExtra(func(label string) {
				o.do("", "labels", "merge", label, o.names[1])
				o.relabel(label, o.names[1])
			})
		},
		"delete": func() {
			o.withExtra(func(label string) {
				o.do("", "labels", "delete", label)
				o.relabel(label, "")
			})
		},
		"forget": func() {
			text := o.unique("a private text ")
			o.teach(text, o.names[0])
			o.do("", "forget", "--text", text)
			delete(o.labels, text)
		},
		"pin and ban": func() {
			o.do("", "lexicon", "pin", o.unique("pinned"), o.names[1])
			o.do("", "lexicon", "ban", o.unique("banned"))
		},
		"freeze or resume": func() {
			o.frozen = !o.frozen
			o.do("", "freeze", fmt.Sprint("--off=", !o.frozen))
		},
		"roll back twice, and return": func() {
			o.do("", "freeze", fmt.Sprint("--off=", !o.frozen))
			newest := strings.Fields(strings.Split(o.do("", "rollback", "--list"), "\n")[1])[4]
			o.rollBack()
			o.rollBack()
			for line := range strings.Lines(o.do("", "rollback", "--list")) {
				if cells := strings.Fields(line); strings.Contains(line, "rolled back from") && cells[4] == newest {
					o.rollBack("--to", cells[0])
					break
				}
			}
		},
		"kill": func() {
			o.send(100)
			time.Sleep(time.Duration(o.rng.IntN(30)) * time.Millisecond)
			o.process = o.again().ready()
		},
		"restart": func() {
			o.shutDown()
			o.process = o.again().ready()
		},
		"reload without seed words": func() { o.reload(o.feed, "") },
		"reload with another seed":  func() { o.reload(o.feed, operationSeeds+fmt.Sprintln("seed =", o.rng.IntN(100))) },
		"rename the feed": func() {
			old := o.feed
			o.feed = o.unique("feed")
			o.reload(o.feed, "")
			o.do("", "feeds", "rename", old, o.feed)
			o.ready()
		},
		"back up and restore": func() {
			backup := filepath.Join(o.TempDir(), "backup")
			o.do("", "backup", backup)
			o.teach(o.stream.Text(0), o.names[0])
			o.shutDown()
			o.do("", "restore", backup)
			o.process = o.again().ready()
		},
	}
}

// verify checks the stored labels, the label set, the results and the accuracy.
func (o *operation) verify(after string) {
	o.Helper()
	ids := map[string]bool{}
	lines := o.client.Lines("LABELTIDE_OUT_first", o.sent)
	for _, line := range lines {
		ids[line.Get("id")] = true
	}
	if len(lines) != o.sent || len(ids) != o.sent {
		o.Fatalf("after %s, %d records have %d results with %d ids", after, o.sent, len(lines), len(ids))
	}

	stored := map[string]string{}
	for line := range strings.Lines(o.do("", "labels", "export")) {
		var label wire.TrueLabel
		check(o.T, json.Unmarshal([]byte(line), &label))
		stored[label.Text] = label.Label
	}
	if !maps.Equal(stored, o.labels) {
		o.Fatalf("after %s, it has the labels %v, want %v", after, stored, o.labels)
	}

	want := slices.Concat(o.names[:], o.extras)
	natstest.Eventually(o.T, fmt.Sprint("after ", after, ", its labels are ", want), func() bool {
		s, _ := o.status()
		isWanted := !slices.ContainsFunc(s.Labels, func(label string) bool { return !slices.Contains(want, label) })
		return isWanted && (len(s.Labels) == len(want) || o.frozen) && s.Frozen == o.frozen && s.LearnerLag == 0
	})
	accuracy := o.measure()
	if accuracy < o.accuracy-0.015 {
		o.Fatalf("after %s, accuracy went from %.3f to %.3f", after, o.accuracy, accuracy)
	}
}

func (o *operation) measure() float64 {
	var body []byte
	for _, e := range o.probe {
		body = record.AppendRecord(body, &record.Record{Text: e.Text, HasText: true})
	}
	reply, err := o.client.Conn().Request("labeltide.classify."+o.feed, body, time.Minute)
	check(o.T, err)
	right := 0
	for i, line := range slices.Collect(strings.Lines(string(reply.Data))) {
		right += strings.Count(line, fmt.Sprintf(`"label":%q`, o.names[o.probe[i].Class]))
	}
	return float64(right) / float64(len(o.probe))
}

func TestCrashAndOperateAtRandom(t *testing.T) {
	slow.Test(t)
	for seed := range thorough[uint64](1, 8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			o := &operation{
				process: &process{T: t},
				rng:     rand.New(rand.NewPCG(seed, 0)),
				stream:  learntest.NewStream(2, seed),
				config:  write(t, "c.toml", ""),
				url:     natstest.Start(t, "").URL,
				feed:    "first",
				names:   [2]string{"a", "b"},
				labels:  map[string]string{},
			}
			o.probe = o.stream.Take(1000)
			o.client = natstest.Connect(t, o.url)
			o.writeConfig(o.feed, operationSeeds)
			o.process = serve(t, t.TempDir(), "--config", o.config, "--nats-url", o.url)
			untaught := o.measure()
			o.send(5000)
			o.awaitLearned(5000, 0)
			if o.accuracy = o.measure(); o.accuracy < untaught+0.15 {
				t.Fatalf("learning took it from %.2f only to %.2f", untaught, o.accuracy)
			}

			actions := o.actions()
			names := slices.Repeat(slices.Sorted(maps.Keys(actions)), thorough(1, 3))
			o.rng.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
			for _, name := range names {
				t.Log(name)
				actions[name]()
				o.verify(name)
			}
		})
	}
}
