// Package help arranges what --help prints.
package help

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A section of the help lists commands, or flags, by name.
type section struct{ title, names string }

func (s section) has(name string) bool { return slices.Contains(strings.Fields(s.names), name) }

var commandSections = []section{
	{"Label files:", "classify eval train"},
	{"Run the daemon:", "serve status token log feeds"},
	{"See what it has answered:", "results summary quality"},
	{"Feed it and teach it:", "send teach label labels subjects lexicon"},
	{"Try another model:", "shadow promote"},
	{"Undo and keep safe:", "freeze rollback forget backup restore"},
	{"Set up:", "models doctor version"},
}

// A flag that is in none of these is listed first, as the command's own.
var flagSections = []section{
	{"What the labels are:", "from labels labelled describe seed-words multi-label allow-none"},
	{"Reading files:", "format encoding sheet text-field id-field label-field label-separator label-columns none-label target-field time-field " +
		"domain-field dates keep"},
	{"Where --labelled files differ:", "labelled-text-field labelled-label-field labelled-target-field labelled-encoding labelled-sheet"},
	{"Answering and learning:", "method frozen min-confidence min-precision new-subjects explain seed device"},
	{"Teachers:", "encoder label-map ignore-head llm task template teacher-share llm-share max-tokens precision"},
	{"The papers' methods:", "model step buffer epochs layers rate lexicon-update dynamic-threshold similarity threshold"},
	{"NATS:", "nats-listen nats-url nats-credentials nats-nkey nats-tls-ca nats-tls-cert nats-tls-key nats-domain nats-replicas"},
}

// examples are by a command's path, and leave out "labeltide".
var examples = map[string][]string{
	"classify": {
		"classify reviews.txt",
		"classify --labelled examples.csv --text-field body tickets.xlsx -o results.csv",
	},
	"eval":             {"eval --folds 5 examples.csv", "eval --first 700 --by month --report report.html reviews.csv"},
	"train":            {"train --labelled examples.csv tickets.csv -o tickets.model", "classify --from tickets.model new.csv"},
	"serve":            {"serve --demo", "serve --labelled examples.csv"},
	"status":           {"status --json"},
	"token":            {"token --labeller --link"},
	"log":              {"log --feed tickets"},
	"results":          {"results --label negative --since 7d refund", `results '"not happy"' --field channel=email -o found.csv`},
	"summary":          {"summary --since 30d --by day", "summary --split airline --time-field created tweets.csv"},
	"feeds":            {"feeds"},
	"feeds rename":     {"feeds rename default tickets"},
	"feeds remove":     {"feeds remove trial"},
	"send":             {"send --text-field body tickets.csv"},
	"teach":            {"teach corrections.csv", "teach --new refund more.jsonl"},
	"label":            {"label", "label --sample --since 7d"},
	"quality":          {"quality", "quality --since 2026-03-01 --until 2026-04-01 --json"},
	"labels":           {"labels --feed tickets"},
	"labels import":    {"labels import labels.jsonl"},
	"labels export":    {"labels export", "labels export -o labels.csv"},
	"labels rename":    {"labels rename bug defect"},
	"labels merge":     {"labels merge invoice billing"},
	"labels delete":    {"labels delete spam"},
	"subjects":         {"subjects --json"},
	"subjects name":    {"subjects name 1 parking --except 2,5"},
	"subjects none":    {"subjects none 1 --all"},
	"subjects dismiss": {"subjects dismiss 1"},
	"lexicon":          {"lexicon --json"},
	"lexicon pin":      {"lexicon pin refund billing"},
	"lexicon ban":      {"lexicon ban regards"},
	"lexicon clear":    {"lexicon clear regards"},
	"shadow":           {"shadow --feed tickets"},
	"promote":          {"promote --feed tickets"},
	"freeze":           {"freeze", "freeze --off"},
	"rollback":         {"rollback --list", "rollback --to 12 --freeze"},
	"forget":           {"forget --id a1"},
	"backup":           {"backup state.backup"},
	"restore":          {"restore state.backup"},
	"models":           {"models pull intfloat/e5-small-v2"},
	"models pull":      {"models pull intfloat/e5-small-v2 ./e5-small-v2"},
	"models save":      {"models save --feed tickets tickets.model"},
	"models export":    {"models export --feed tickets ./tuned"},
	"doctor":           {"doctor"},
	"version":          {"version"},
}

// Arrange groups the commands and their flags by task, and gives each command its examples.
func Arrange(root *cobra.Command) {
	for _, s := range commandSections {
		root.AddGroup(&cobra.Group{ID: s.title, Title: s.title})
		for _, cmd := range root.Commands() {
			if s.has(cmd.Name()) {
				cmd.GroupID = s.title
			}
		}
	}
	lastGroup := commandSections[len(commandSections)-1].title
	root.SetHelpCommandGroupID(lastGroup)
	root.SetCompletionCommandGroupID(lastGroup)
	root.Example = exampleLines([]string{"classify reviews.txt", "serve --demo"})
	addExamples(root)
	const plainFlags = "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}"
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), plainFlags, "{{flagsBySection .LocalFlags}}", 1))
}

func init() { cobra.AddTemplateFunc("flagsBySection", flagsBySection) }

func addExamples(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if lines := examples[strings.TrimPrefix(cmd.CommandPath(), "labeltide ")]; lines != nil {
			cmd.Example = exampleLines(lines)
		}
		addExamples(cmd)
	}
}

func exampleLines(commands []string) string {
	const start = "  labeltide "
	return start + strings.Join(commands, "\n"+start)
}

func flagsBySection(flags *pflag.FlagSet) string {
	sets := map[string]*pflag.FlagSet{}
	own := section{title: "Flags:"}
	isForAModelOrFile := flags.Lookup("method") != nil || flags.Lookup("format") != nil
	flags.VisitAll(func(flag *pflag.Flag) {
		title := own.title
		if i := slices.IndexFunc(flagSections, func(s section) bool { return s.has(flag.Name) }); i >= 0 && isForAModelOrFile {
			title = flagSections[i].title
		}
		if sets[title] == nil {
			sets[title] = &pflag.FlagSet{}
		}
		sets[title].AddFlag(flag)
	})
	var help strings.Builder
	for _, s := range append([]section{own}, flagSections...) {
		if set := sets[s.title]; set != nil {
			fmt.Fprintf(&help, "%s\n%s\n", s.title, set.FlagUsages())
		}
	}
	return strings.TrimSpace(help.String())
}
