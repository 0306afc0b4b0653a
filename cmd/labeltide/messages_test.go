package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"labeltide/daemon/offline"
)

// allOutput returns what a command printed, with its log and its error.
func allOutput(t *testing.T, args []string) string {
	t.Helper()
	var out bytes.Buffer
	if err := run(t.Context(), args, strings.NewReader(""), &out, &out); err != nil {
		fmt.Fprint(&out, "error: ", err)
	}
	return out.String()
}

// rowsOf writes a row for each of 30 numbers, which fall into three labels in order.
func rowsOf(row func(number, class int) string) (rows string) {
	for i := range 30 {
		rows += row(i, i/10) + "\n"
	}
	return rows
}

func TestMessagesLeadSomewhere(t *testing.T) {
	topics := []string{"invoice", "crash", "parcel"}
	files := map[string]string{
		"texts.txt":  "the invoice\n",
		"one.csv":    "text,label\ninvoice,BILLING\nrefund,billing\nprice,billing\n",
		"two.jsonl":  `{"text": "crash", "label": "bug"}`,
		"other.csv":  "Review,Liked\ncaf\xe9 invoice,yes\ncrash,no\n",
		"joined.csv": "text,label\na,x#y\nb,x\nc,C#\n",
		"digits.csv": "text,label\ngood,1\nbad,0\n",
		"sorted.csv": "text,label\n" + rowsOf(func(i, class int) string { return fmt.Sprintf("%s %d,l%d", topics[class], i, class) }),
		"twice.csv":  "text,label,target\n" + rowsOf(func(i, class int) string { return fmt.Sprintf("t %d,l%d,%[2]d", i, class) }),
	}
	files["one.toml"] = "[feeds.default]\nlabelled = 'digits.csv'\nteacher_share = 0.5"
	files["list.toml"] = "[feeds.default]\nlabelled = ['one.csv', 'two.jsonl']"
	files["wrong.toml"] = "[feeds.default]\nteacher_share = 3"
	paths := map[string]string{}
	folder := t.TempDir()
	for name, content := range files {
		paths[name] = filepath.Join(folder, name)
		check(t, os.WriteFile(paths[name], []byte(content), 0o600))
	}
	const other = "classify texts.txt --labelled other.csv --labelled-encoding latin1"
	for command, want := range map[string]string{
		"classify texts.txt --labelled one.csv --labelled two.jsonl": `"label":"billing"`,
		"classify texts.txt -c list.toml":                            `"label":"billing"`,
		"classify texts.txt -c one.toml":                             `"scores":{"0"`,
		"classify texts.txt --labelled other.csv":                    "line 2 is not UTF-8: if this is a text file, name its encoding, as in --labelled-encoding",
		other:                                   `among "Review", "Liked": name the text's column with --labelled-text-field`,
		other + " --labelled-text-field review": "name the label's column with --labelled-label-field",
		other + " --labelled-text-field review --labelled-label-field liked": `"label":"yes"`,
		"classify texts.txt --labelled joined.csv":                           `line 2: "x#y" seems to hold several labels`,
		"classify texts.txt --labelled joined.csv --labels x#y,x,C#":         `"scores":{"C#"`,
		"classify texts.txt --labelled-sheet a":                              "--labelled-sheet: cannot apply without --labelled",
		"classify texts.txt --format text --id-field key":                    "--id-field cannot apply",
		"classify two.jsonl --format jsonl":                                  `"id":"1"`,
		"classify one.csv --label-field text":                                `error: --label-field: "text" would be both`,
		"classify texts.txt -c one.toml --teacher-share 3":                   "error: --teacher-share: must be",
		"classify texts.txt -c wrong.toml":                                   "wrong.toml:2: feeds.default.teacher_share: must be",

		"classify one.csv --labelled digits.csv --label-field lable":                               `no row has a label under "lable"`,
		"classify one.csv --labelled digits.csv --labelled-label-field label --label-field lable":  `--label-field names "lable", which is not among`,
		"classify one.csv --labelled digits.csv --labelled-target-field text --target-field about": `--target-field names "about", which is not among`,

		"eval --first 0 digits.csv":            `error: all scored rows have the labels ["1" "0"]`,
		"eval --first 5 sorted.csv":            `error: the first 5 rows lack every label but "l0"`,
		"eval --first 15 sorted.csv":           "the rows are sorted by label",
		"eval --first 12 sorted.csv":           "10 of 18 scored rows count as wrong",
		"eval --first 15 --shuffle sorted.csv": "3 labels, 15 labelled rows, 0 asked for, 15 scored, F-avg 100.0",
		"eval --folds 3 sorted.csv":            "100.0 ± 0.0",
		"eval --folds 31 sorted.csv":           "error: --folds 31",
		"eval --folds 3 twice.csv":             "the model would read the answer",
	} {
		args := strings.Fields(command)
		for i, arg := range args {
			args[i] = cmp.Or(paths[arg], arg)
		}
		if got := allOutput(t, args); !strings.Contains(got, want) {
			t.Errorf("%s gives %s", command, got)
		}
	}
}

// Each text comes twice, with a random label in a column named target. No honest model beats chance on that.
func TestRandomLabelsScoreAsChance(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	rows := "text,target\n"
	for range 150 {
		rows += strings.Repeat(fmt.Sprintf("w%x w%x,%d\n", random.Uint32(), random.Uint32(), random.IntN(2)), 2)
	}
	var all []offline.Comparison
	out := mustInvoke(t, "", "eval", "--json", "--folds", "2", "--label-field", "target", write(t, "random.csv", rows))
	check(t, json.Unmarshal([]byte(out), &all))
	scored := 0
	for _, fold := range all[0].Runs {
		scored += fold.Overall.Rows
		if accuracy := fold.Overall.Scores["auto"].Accuracy; accuracy > 0.65 {
			t.Error("the accuracy is", accuracy)
		}
	}
	if scored != 300 {
		t.Error(scored, "rows were scored")
	}
}

func TestResultsAsParquetAndTSV(t *testing.T) {
	results := filepath.Join(t.TempDir(), "results.parquet")
	mustInvoke(t, "", "classify", "-o", results, write(t, "in.csv", "text,,n\n=great,a,1\nawful,b,\n"))
	tabs := filepath.Join(t.TempDir(), "again.tsv")
	mustInvoke(t, "", "classify", "-o", tabs, results)
	written, err := os.ReadFile(tabs)
	check(t, err)
	if got := string(written); !strings.Contains(got, "text\t_new\tn\tpredicted_label\t") || !strings.Contains(got, "\n'=great\ta\t1\tpositive\t0.") {
		t.Error(got)
	}
}

func TestEveryCommandHasAGroupAndExamplesThatParse(t *testing.T) {
	var visit func(parent *cobra.Command)
	visit = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			if cmd.Example == "" || !parent.HasParent() && cmd.GroupID == "" {
				t.Errorf("%s lacks an example or a group: see help/help.go", cmd.CommandPath())
			}
			for line := range strings.Lines(cmd.Example) {
				found, args, err := rootCommand().Find(strings.Fields(line)[1:])
				check(t, err)
				check(t, found.ParseFlags(args))
				check(t, cmp.Or(found.ValidateArgs(found.Flags().Args()), found.ValidateFlagGroups()))
			}
			visit(cmd)
		}
	}
	visit(rootCommand())
	if help := mustInvoke(t, "", "classify", "--help"); !strings.Contains(help, "Teachers:\n      --encoder") {
		t.Error(help)
	}
}
