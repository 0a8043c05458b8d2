package check

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/docker/cli/cli/compose/template"
	"go.yaml.in/yaml/v3"
)

// Docker's loader takes minutes and gigabytes over files that are far beyond these.
const (
	deepest   = 64
	mostPorts = 70_000
)

var portRange = regexp.MustCompile(`(\d{1,5})-(\d{1,5})`)

// withinLimits leaves a file that is no YAML to the loader, whose errors are those of a deploy.
func withinLimits(files []File, vars *variables) (path string, err error) {
	ports := 0
	for _, file := range files {
		var root yaml.Node
		if yaml.Unmarshal([]byte(file.Text), &root) != nil {
			continue
		}
		if line := tooDeep(&root, deepest); line > 0 {
			return file.Path, fmt.Errorf("line %d is nested more than %d levels deep, which is the limit", line, deepest)
		}
		ports += countPorts(&root, vars)
		if ports > mostPorts {
			return file.Path, fmt.Errorf("the services publish more than %d ports in all, which is the limit; each port of a range counts", mostPorts)
		}
	}
	return "", nil
}

// tooDeep gives the line of a node that lies below the given levels, or 0.
func tooDeep(node *yaml.Node, levels int) int {
	if levels < 0 {
		return node.Line
	}
	for _, child := range node.Content {
		if line := tooDeep(child, levels-1); line > 0 {
			return line
		}
	}
	return 0
}

func countPorts(root *yaml.Node, vars *variables) (total int) {
	var file struct {
		Services map[string]struct{ Ports []yaml.Node }
	}
	_ = root.Decode(&file) // it keeps what has the right shape
	lookup := func(name string) (string, bool) {
		value, set := vars.values[name]
		return value, set
	}
	for _, service := range file.Services {
		for _, port := range service.Ports {
			var text string
			_ = port.Decode(&text) // the long form is one port
			text, _ = template.Substitute(text, lookup)
			widest := 1
			for _, ends := range portRange.FindAllStringSubmatch(text, -1) {
				first, _ := strconv.Atoi(ends[1])
				last, _ := strconv.Atoi(ends[2])
				widest = max(widest, last-first+1)
			}
			total += widest
		}
	}
	return total
}
