package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"labeltide/cmd/labeltide/show"
	"labeltide/daemon/api/wire"
)

func subjectsCommand() *cobra.Command {
	var asJSON bool
	cmd := feedCommand("subjects", "List the new subjects that a feed has noticed, or make one a label", 0, func(s target, _ []string) error {
		if !s.feed.FindsSubjects {
			return errors.New("the feed does not look for new subjects: start it with --new-subjects or --allow-none")
		}
		var subjects []wire.Subject
		if err := s.get("subjects", &subjects); err != nil {
			return err
		}
		if asJSON {
			return show.JSON(s.OutOrStdout(), subjects)
		}
		return show.Subjects(s.OutOrStdout(), subjects)
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.AddCommand(
		judgeSubjectCommand("name", "ID LABEL", "Teach the examples that you confirm as a label, new or not"),
		judgeSubjectCommand("none", "ID", "Teach the examples that you confirm as having no label"),
		judgeSubjectCommand("dismiss", "ID", "Take a subject off the list, and teach nothing"),
	)
	return cmd
}

// A confirmation says which of a subject's examples a person stands by.
type confirmation struct {
	all          bool
	only, except []int
}

func judgeSubjectCommand(action, operands, short string) *cobra.Command {
	var confirmed confirmation
	cmd := feedCommand(action+" "+operands, short, len(strings.Fields(operands)), func(s target, args []string) (err error) {
		verdict := wire.SubjectVerdict{Action: action, Label: strings.Join(args[1:], ""), Examples: confirmed.only}
		if verdict.ID, err = strconv.Atoi(args[0]); err != nil {
			return fmt.Errorf("%q is not the number of a subject: see `labeltide subjects`", args[0])
		}
		if action != "dismiss" && !confirmed.all && confirmed.only == nil && confirmed.except == nil {
			return errors.New("say which examples you confirm: --all, --only 1,2 or --except 3; `labeltide subjects` shows them")
		}
		if confirmed.all || confirmed.except != nil {
			if verdict.Examples, err = examplesBut(s, verdict.ID, confirmed.except); err != nil {
				return err
			}
		}
		return s.post("subjects", verdict)
	})
	if action != "dismiss" {
		cmd.Flags().BoolVar(&confirmed.all, "all", false, "confirm every example")
		cmd.Flags().IntSliceVar(&confirmed.only, "only", nil, "confirm the examples with these `numbers`")
		cmd.Flags().IntSliceVar(&confirmed.except, "except", nil, "confirm all but those with these `numbers`")
		cmd.MarkFlagsMutuallyExclusive("all", "only", "except")
	}
	return cmd
}

// examplesBut returns the numbers of a subject's examples without some. The daemon refuses a subject that it does not have.
func examplesBut(s target, id int, unwanted []int) (numbers []int, err error) {
	var subjects []wire.Subject
	if err := s.get("subjects", &subjects); err != nil {
		return nil, err
	}
	at := slices.IndexFunc(subjects, func(subject wire.Subject) bool { return subject.ID == id })
	if at < 0 {
		return nil, nil
	}
	for _, e := range subjects[at].Examples {
		numbers = append(numbers, e.Number)
	}
	for _, number := range unwanted {
		if !slices.Contains(numbers, number) {
			return nil, fmt.Errorf("subject %d has no example %d", id, number)
		}
	}
	return slices.DeleteFunc(numbers, func(number int) bool { return slices.Contains(unwanted, number) }), nil
}
