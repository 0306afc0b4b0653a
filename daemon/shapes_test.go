package daemon

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/recipe"
	"labeltide/ingest/natstest"
	"labeltide/ingest/record"
	"labeltide/learn/learntest"
)

// withTags returns the config of a feed with three labels, of which a text may have any.
func (h *harness) withTags(feed string) (toml string, stream *learntest.Stream) {
	stream = learntest.NewStream(3, 1)
	var rows []byte
	for _, e := range stream.Tagged(200) {
		row := recipe.RecordOf(recipe.Named(e, stream.Labels()))
		rows = record.AppendRecord(rows, &row)
	}
	return fmt.Sprintf("[feeds.%s]\nmulti_label = true\nlabelled = %q\n", feed, h.file("tags.jsonl", string(rows))), stream
}

// bringSubject sends usual texts and then some on a word, each with a suffix, and waits until the feed has noticed that.
func (h *harness) bringSubject(feed string, stream *learntest.Stream, word, suffix string) {
	before := h.feed(feed)
	texts := learntest.Texts(stream.Take(1000))
	for i := 800; i < len(texts); i += 5 {
		texts[i] = stream.Strange(word, 15) + suffix
	}
	h.submit("/v1/feeds/"+feed+"/texts", jsonLines(texts, int(before.Learned)))
	natstest.Eventually(h, "a new subject", func() bool {
		now := h.feed(feed)
		return now.Subjects > before.Subjects && now.Learned == before.Learned+1000
	})
}

func (h *harness) subjects() (subjects []wire.Subject) {
	check(h, h.api.Get(h.Context(), "default", "subjects", &subjects))
	return subjects
}

const firstAndLast = "c0x1 c0x2 c0x3 w1 w2 c2x1 c2x2 c2x3"

func TestAResultGoesToTheSubjectOfEachOfItsLabels(t *testing.T) {
	h, _, c := withServer(t, "")
	toml, _ := h.withTags("default")
	h.start(toml + `output.subject = "tagged.{label}"`)
	c.Send(in, firstAndLast, "w1 w2 w3")
	var subjects []string
	for _, line := range c.Lines(results, 3) {
		subjects = append(subjects, line.Subject)
	}
	slices.Sort(subjects)
	h.equal(strings.Join(subjects, " "), "tagged.%none tagged.class00 tagged.class02")
	h.contains(h.classify("w1 w2 w3"), `"label":null,"reason":"no label applies","labels":[]`)
	h.awaitLearned(2, 0)
	h.contains(h.get("/metrics"), `label="class00",outcome="labelled"} 1`, `label="class02",outcome="labelled"} 1`, "label_threshold_ratio")
}

func TestVerdictsOnSingleLabelsAreStoredRenamedAndExported(t *testing.T) {
	h := withEmbedded(t, "")
	toml, _ := h.withTags("default")
	h.restart(toml)
	say := func(verdict string) wire.Receipt {
		return h.teach(h.api.Token, `{"text":"`+firstAndLast+`",`+verdict+`}`)
	}
	say(`"not":"class00"`)
	say(`"also":["class01","parking"]`)
	h.contains(fmt.Sprint(say(`"also":"rude","not":"unheard"`)), `"unheard" under "not" is not one of the labels`)
	h.equal(h.labels(), "class00 class01 class02 parking")
	check(t, h.post("relabel", wire.Relabel{Action: "merge", From: "class01", To: "parking"}))
	check(t, h.post("relabel", wire.Relabel{Action: "rename", From: "class00", To: "delay"}))
	h.restart(toml)
	h.contains(h.get(feedAPI+"labels"), `"also":["parking"],"not":["delay"]`)
	h.contains(h.classify(firstAndLast), `"delay":0.0100`, `"parking":0.9900`)

	say(`"label":"delay"`)
	check(t, h.post("relabel", wire.Relabel{Action: "delete", From: "delay"}))
	h.contains(h.get(feedAPI+"labels"), `"label":[]`)
	h.contains(h.classify(firstAndLast), `"labels":[]`)
}

func TestAFeedRefusesVerdictsOfAnotherShape(t *testing.T) {
	h := withEmbedded(t, "")
	for verdict, cause := range map[string]string{`"label":[]`: "--allow-none", `"not":"positive"`: "--multi-label"} {
		h.contains(fmt.Sprint(h.teach(h.api.Token, `{"text":"x",`+verdict+`}`).Refused), cause)
	}
	h.equal(h.teach(h.api.Token, `{"text":"x","label":["positive"]}`).Stored, 1)
}

func TestAFeedKeepsItsTrueLabelsWhenItTakesSeveralAndThenOneAgain(t *testing.T) {
	h := withEmbedded(t, "")
	h.teach(h.api.Token, `{"text":"the kettle came","label":"negative"}`)
	h.restart("[feeds.default]\nmulti_label = true")
	h.teach(h.api.Token, `{"text":"sweet and sour","label":["negative","positive"]}`)
	h.contains(h.classify("the kettle came"), `"labels":["negative"]`)
	h.restart("[feeds.default]")
	h.teach(h.api.Token, `{"text":"another","label":"positive"}`)
	h.contains(h.classify("the kettle came"), `"label":"negative","confidence":0.99`)
	h.contains(h.get(feedAPI+"labels"), `["negative","positive"]`)
}

func TestASubjectBecomesALabel(t *testing.T) {
	h := newHarness(t, "")
	stream := learntest.NewStream(2, 1)
	toml := fmt.Sprintf("[feeds.default]\nallow_none = true\nlabelled = %q\n", h.file("labelled.jsonl", lines(stream, 200, true, "")))
	h.start(toml)
	const onVolcanoes = "volcano1 volcano2 volcano3 volcano4 volcano5 volcano6"
	h.contains(h.classify(onVolcanoes), `"label":null,"reason":"fits no label"`)
	h.bringSubject("default", stream, "volcano", "")
	h.contains(h.get("/metrics"), `open_subjects{feed="default"} 1`, `outcome="none"}`)
	h.contains(h.get(feedAPI+"events"), "new subject 1", `"words":["volcano`)

	first := h.subjects()[0].Examples[0]
	check(t, h.post("forget", wire.Forget{Text: first.Text}))
	h.equal(len(h.traces(first.Text)), 0)
	h.restart(toml)
	naming := wire.SubjectVerdict{Action: "name", ID: 1, Label: "geology", Examples: []int{first.Number}}
	h.contains(fmt.Sprint(h.post("subjects", naming)), "has no example 1")
	naming.Examples = nil
	for _, e := range h.subjects()[0].Examples {
		naming.Examples = append(naming.Examples, e.Number)
	}
	check(t, h.post("subjects", naming))
	h.contains(h.classify(onVolcanoes), `"label":"geology"`)
	h.restart(toml)
	h.contains(fmt.Sprint(h.post("subjects", naming)), "no subject 1 waits")
}

func TestALongExampleIsTaughtWhole(t *testing.T) {
	h := withEmbedded(t, "[feeds.default]\nallow_none = true")
	padding := strings.Repeat("-", 2000)
	h.bringSubject("default", learntest.NewStream(2, 1), "volcano", padding)
	check(t, h.post("subjects", wire.SubjectVerdict{Action: "none", ID: 1, Examples: []int{1}}))
	h.contains(h.get(feedAPI+"labels"), padding, `"label":[]`)
}

func TestAFeedWithManyLabelsAddsOnlyOneThatIsMeant(t *testing.T) {
	h := withEmbedded(t, fmt.Sprintf("[feeds.default]\nlabels = ['%s']", strings.Join(learntest.NewStream(100, 1).Labels(), "','")))
	h.contains(fmt.Sprint(h.teach(h.api.Token, `{"text":"x","label":"luggage"}`).Refused), "only up to 100")
	h.equal(h.teach(h.api.Token, `{"text":"x","label":"luggage","new":true}`).Stored, 1)
}
