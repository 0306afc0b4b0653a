package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"labeltide/bench/workload"
	"labeltide/ingest/record"
)

// A setup is a row of the wide table: a daemon and its input.
type setup struct {
	name     string
	settings string // lines of TOML for each feed
	feeds    int

	labelled, rows []record.Record
	fromModelFile  bool // the labelled rows and the others go into a model file first
	before         int  // the records that it learns from before it is timed
	perMessage     int  // in the columns for 100 records
	fileRows       int  // for send and classify: enough for about a second
}

func (s setup) has(key string) bool { return strings.Contains(s.settings, key) }

// on gives a setup a stream, whose first rows keep their labels.
func (s setup) on(rows []record.Record, labelled int) setup {
	s.labelled, s.rows = rows[:labelled], rows
	return s
}

func encoderSetting(name string) string { return fmt.Sprintf("encoder = %q\n", name) }

// setups change one thing at a time. webhookURL takes any request.
func setups(webhookURL string) (all []setup) {
	climate := readStreams("climate")
	usual := setup{feeds: 1, perMessage: 100, fileRows: 50_000}.on(climate, 100)
	add := func(name, settings string, s setup) {
		s.name, s.settings = name, settings
		all = append(all, s)
	}
	slow := func(fileRows int) setup {
		s := usual
		s.fileRows = fileRows
		return s
	}

	add("`auto`", "", usual)
	add("`sentistream`", `method = "sentistream"`, usual)
	add("`bst`", `method = "bst"`, slow(20_000))
	llm := fmt.Sprintf("llm = %q\n", filepath.Join(*ggufs, "flan-t5-small-q8_0.gguf"))
	add("LLM as teacher", llm, slow(300))
	oie := slow(16)
	oie.perMessage = 8
	add("`oie`", llm+`method = "oie"`, oie)

	yelp := readStreams("yelp")
	add("encoder, share 0", encoderSetting(*encoderName)+"teacher_share = 0", usual)
	add("encoder", encoderSetting(*encoderName), slow(4000))
	add("MPNet", encoderSetting("sentence-transformers/all-mpnet-base-v2"), slow(1500))
	add("RoBERTa", encoderSetting("FacebookAI/roberta-base"), slow(1500))
	add("ModernBERT", encoderSetting("answerdotai/ModernBERT-base"), slow(1500))
	add("multilingual encoder, German", encoderSetting(multilingualEncoder), slow(4000).on(readStreams("tweets_german"), 100))
	add("DistilBERT classifier", encoderSetting(readyClassifier), slow(3000).on(tweets.read(), 0))

	emotions, intents := readLabelLists("go_emotions"), readStreams("clinc")
	add("`multi_label`, 28 labels", "multi_label = true", usual.on(emotions, 3000))
	add("`allow_none`, new subjects", "allow_none = true", slow(20_000))
	add("`min_precision`", "min_precision = 0.9", usual)
	add("`explain`", "explain = true", usual)
	add("no stored results", "results.keep = false", usual)
	add("webhook", fmt.Sprintf("webhook.url = %q", webhookURL), usual)
	add("shadow", "shadow.seed = 2", usual)
	fromFile := usual
	fromFile.fromModelFile = true
	add("from a model file", "", fromFile)

	lopsided, spam := usual, usual
	lopsided.rows = workload.WithShare(climate, 0.95)
	spam.rows = workload.WithSpam(climate)
	add("95% of one label", "", lopsided)
	add("half spam", "", spam)
	add("long reviews", "", slow(20_000).on(yelp, 100))
	add("HTML mail", `input.html = ["text"]`, slow(10_000).on(workload.Mail(yelp), 100))
	add("source code", "", slow(30_000).on(goSource(), 100))
	add("Cyrillic", "", usual.on(workload.Cyrillic(climate), 100))
	add("Chinese characters", "", usual.on(workload.Chinese(climate), 100))
	add("100 KB documents", "", slow(300).on(workload.Documents(yelp, 400, 100_000), 100))
	add("1 MB documents", "", slow(60).on(workload.Documents(yelp, 40, 1_000_000), 10))

	add("77 intents", "", slow(20_000).on(workload.WithLabels(intents, 77), 770))
	add("151 intents", "", slow(10_000).on(intents, 1500))
	add("151 intents, `allow_none`", "allow_none = true", slow(10_000).on(intents, 1500))
	add("151 intents, 15,000 labelled rows", "", slow(10_000).on(workload.Lengthened(intents, 30_000), 15_000))
	add("1,000 labels", "", slow(3000).on(workload.Invented(30_000, 1000), 5000))
	add("`multi_label`, 30,000 labelled rows", "multi_label = true", usual.on(workload.Lengthened(emotions, 40_000), 30_000))
	add("100,000 labelled rows", "", usual.on(tweets.read(), 100_000))
	aged, crowd := usual, usual
	aged.before = 500_000
	crowd.feeds = 50
	add("after 500,000 records", "", aged)
	add("50 feeds", "", crowd)
	return all
}

// goSource is text that no part of labeltide was made for.
func goSource() []record.Record {
	root := strings.TrimSpace(string(must(exec.CommandContext(background, "go", "env", "GOROOT").Output())))
	return must(workload.SourceCode(filepath.Join(root, "src"), "runtime", "syscall", "net/http", "go/types"))
}
