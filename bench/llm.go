package main

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"labeltide/daemon/offline"
	"labeltide/hub/llm"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/prompt"
)

var (
	ggufs   = flag.String("gguf", "bin/native/gguf", "the folder of GGUF files")
	llmName = flag.String("llm", "flan-t5-base-q8_0.gguf", "the one whose accuracy is measured")
)

func benchLLMSpeed() {
	const texts = 32
	path, rows := filepath.Join(*ggufs, "SmolLM2-135M-Instruct-q8_0.gguf"), covid(1)
	labels := []prompt.Label{{Name: "against"}, {Name: "not-against"}}
	var shown []learn.Example
	for i, r := range rows[:4] {
		shown = append(shown, learn.Example{Text: r.Text, Class: i % 2})
	}
	for _, c := range []corpus{{"short tweets", tweets.stream, texts}, {"long tweets", "covid_vaccine", texts}} {
		var batch []learn.Example
		for _, r := range readStreams(c.stream)[2000:][:texts] {
			batch = append(batch, learn.Example{Text: r.Text})
		}
		q := must(prompt.New(nil, prompt.Settings{Task: covidTask, MaxBytes: 1500}, labels, shown).Question(batch))
		for _, cores := range coreCounts() {
			model := must(llm.Open(background, llm.Options{Name: path, Timeout: time.Minute, Device: "cpu", Threads: cores, Context: 4096}, slog.Default()))
			ours := best(func() { must(model.Score(background, q)) })
			model.Close()
			theirs := peerIn("llm", "llama_cpp_python", map[string]any{
				"model": path, "library": filepath.Dir(os.Getenv("LABELTIDE_LIBLLAMA")), "cores": cores, "prompts": q.Prompts, "answers": q.Answers,
			})
			fmt.Printf("| SmolLM2-135M, four examples, %s, %s | texts/s | %.1f | llama-cpp-python | %.1f | %.2f× | |\n",
				c.name, coresName(cores), texts/ours.Wall, texts/theirs.Wall, theirs.Wall/ours.Wall)
		}
	}
}

// benchLLMTeacher starts from the labels' names alone.
func benchLLMTeacher() {
	const sample = 14 // The LLM alone answers one row in so many.
	rows := readStreams("tweet_topic")
	var some []record.Record
	for i := 0; i < len(rows); i += sample {
		some = append(some, rows[i])
	}
	macroF1 := func(rows []record.Record, flags ...string) float64 {
		var e offline.Evaluation
		runLabeltide(&e, append([]string{
			"eval", "--json", "--first", "0", "--llm", filepath.Join(*ggufs, *llmName), "--task", "What is the topic of the tweet?", "--labels",
			"arts_&_culture,business_&_entrepreneurs,daily_life,pop_culture,science_&_technology,sports_&_gaming", writeRecords("topics.jsonl", rows, true),
		}, flags...)...)
		return 100 * e.Overall.Scores[e.Method].MacroF1
	}
	alone := macroF1(some, "--method", "zero-shot")
	for name, flags := range map[string][]string{"the student": nil, "the encoder": {"--encoder", *encoderName, "--teacher-share", "1"}} {
		taught := macroF1(rows, append(flags, "--llm-share", "0.2")...)
		fmt.Printf("| Topics from their names, the LLM on 20%%, %s on the rest | macro-F1 | %.1f | the LLM on all | %.1f | %.2f× | |\n", name, taught, alone, taught/alone)
	}
}

// benchUselessLLM gives auto a model that is too small to tell these labels apart.
func benchUselessLLM() {
	const first = 1742
	file := writeRecords("covid.jsonl", covid(1), true)
	with, without := evaluate(file, first, "--llm", filepath.Join(*ggufs, "SmolLM2-135M-Instruct-q8_0.gguf"), "--task", covidTask), evaluate(file, first)
	ours, theirs := 100*with.Overall.Scores["auto"].MacroF1, 100*without.Overall.Scores["auto"].MacroF1
	fmt.Printf("| COVID, SmolLM2-135M on 10%% | macro-F1 | %.1f | no LLM | %.1f | %+.1f | |\n", ours, theirs, ours-theirs)
}
