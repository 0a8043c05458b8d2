package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/waggle/waggle/cmd/waggle/internal/kogia"
)

type importCommand struct {
	Kogia importKogiaCommand `cmd:"" help:"Print the labels and the source that match a kogia configuration."`
}

type importKogiaCommand struct {
	File string `arg:"" help:"kogia's YAML file, or - for standard input."`
	outputFlags
}

func (k *importKogiaCommand) Run(c console) error {
	text, err := readInput(k.File, c.in, maxStackFile)
	if err != nil {
		return fmt.Errorf("read %s: %w", k.File, err)
	}
	plan, err := kogia.Import(text)
	if err != nil {
		for problem := range strings.Lines(err.Error()) {
			c.tell(k.File + ": " + problem)
		}
		return errReported
	}
	return show(c.out, k.outputFlags, plan, printPlan)
}

func printPlan(p *page, plan kogia.Plan) {
	p.section("Add to WAGGLE_SOURCES", []string{plan.Source})
	for _, service := range plan.Services {
		var items []string
		for _, label := range service.Labels {
			items = append(items, "- "+stackFileText(label))
		}
		p.section("Add to deploy.labels of "+service.Name, items)
	}
	p.section("Differences from kogia", plan.Differences)
}

// stackFileText keeps YAML and Docker's variables from reading anything into a text.
func stackFileText(text string) string {
	text = strings.ReplaceAll(text, "$", "$$")
	if regexp.MustCompile(`^[\w.,=%/*-]+$`).MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}
