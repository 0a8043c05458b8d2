package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/docker/go-units"
	"go.yaml.in/yaml/v3"
)

const maxStackFile = 2 * units.MiB

// stackFile is the little of a stack file that an override of its counts must agree with.
type stackFile struct {
	// Version is kept as text: 3.10 is not 3.1.
	Version  *string
	Services map[string]stackService
}

type stackService struct {
	Deploy struct{ Mode string }
}

// takesCount is false for global services and jobs, where a count is refused or means something else.
func (s stackService) takesCount() bool {
	return !strings.HasPrefix(s.Deploy.Mode, "global") && s.Deploy.Mode != "replicated-job"
}

// readStackFiles merges files in the order of docker stack deploy. The path "-" is stdin.
func readStackFiles(paths []string, stdin io.Reader) (stackFile, error) {
	merged := stackFile{Services: map[string]stackService{}}
	for i, path := range paths {
		file, err := readStackFile(path, stdin)
		if err != nil {
			return stackFile{}, fmt.Errorf("read -c %s: %w", path, err)
		}
		if i == 0 {
			merged.Version = file.Version // Docker refuses files that differ in it
		}
		for name, service := range file.Services {
			service.Deploy.Mode = cmp.Or(service.Deploy.Mode, merged.Services[name].Deploy.Mode)
			merged.Services[name] = service
		}
	}
	if len(merged.Services) == 0 {
		return stackFile{}, fmt.Errorf("found no services: in -c %s; is it a stack file?", strings.Join(paths, ", "))
	}
	return merged, nil
}

func readStackFile(path string, stdin io.Reader) (file stackFile, err error) {
	text, err := readInput(path, stdin, maxStackFile)
	if err != nil {
		return file, err
	}
	return parseStackFile(text)
}

func parseStackFile(text string) (file stackFile, err error) {
	err = yaml.Unmarshal([]byte(text), &file)
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		// The rest of the library's message names Go types, and quotes a value that may be secret.
		where, _, _ := strings.Cut(mismatch.Errors[0], ": cannot unmarshal")
		return file, fmt.Errorf("not the shape of a stack file at %s", where)
	}
	return file, err
}
