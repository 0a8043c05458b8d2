package check

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/cli/cli/compose/loader"
	"github.com/docker/cli/cli/compose/types"
	"github.com/sirupsen/logrus"
)

// load merges the files as docker stack deploy does. With an error comes the path of the file at fault.
func load(files []File, vars *variables) (config *types.Config, path string, err error) {
	logrus.SetOutput(io.Discard) // the loader logs its remarks there, with values from the environment
	if path, err := withinLimits(files, vars); err != nil {
		return nil, path, err
	}
	config, err = merge(files, vars)
	if err == nil {
		if len(config.Services) == 0 {
			return nil, files[0].Path, errors.New("it has no services; is it a stack file?")
		}
		return config, "", nil
	}
	// The loader's errors name no file: it is the first one that cannot be added to those before it.
	for n := 1; n < len(files); n++ {
		if _, err := merge(files[:n], vars); err != nil {
			return nil, files[n-1].Path, explain(err)
		}
	}
	return nil, files[len(files)-1].Path, explain(err)
}

func merge(files []File, vars *variables) (config *types.Config, err error) {
	defer func() {
		// The loader asserts types that its schema does not always ensure.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it crashes Docker's loader, so look for a value of the wrong kind: %v", cause)
		}
	}()
	details := types.ConfigDetails{Environment: vars.values}
	details.WorkingDir, err = filepath.Abs(filepath.Dir(files[0].Path))
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		parsed, err := loader.ParseYAML([]byte(file.Text))
		if err != nil {
			return nil, fmt.Errorf("%w%s", err, unseenCause(file.Text))
		}
		details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: file.Path, Config: parsed})
	}
	return loader.Load(details, func(o *loader.Options) { o.Interpolate.Substitute = vars.substitute })
}

// unseenCause points to a character that YAML refuses and that an editor shows as a space.
func unseenCause(text string) string {
	for i, line := range strings.Split(text, "\n") {
		if strings.HasPrefix(strings.TrimLeft(line, " "), "\t") {
			return fmt.Sprintf("; line %d is indented with a tab", i+1)
		}
		if strings.Contains(line, "\u00a0") {
			return fmt.Sprintf("; line %d has a no-break space", i+1)
		}
	}
	return ""
}

// explain adds what the loader's errors leave out, and drops the lines of an env_file that they quote.
func explain(err error) error {
	if forbidden, ok := errors.AsType[*loader.ForbiddenPropertiesError](err); ok {
		var reasons []string
		for _, name := range slices.Sorted(maps.Keys(forbidden.Properties)) {
			reasons = append(reasons, name+": "+forbidden.Properties[name])
		}
		return fmt.Errorf("a stack cannot have %s", strings.Join(reasons, " "))
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("read env_file %s: %w", failure.Path, failure.Err)
	}
	text := strings.Join(strings.Fields(err.Error()), " ")
	switch {
	case strings.HasPrefix(text, "invalid env file"):
		file, _, _ := strings.Cut(text, "): ")
		text = file + "): it must be UTF-8, with NAME=value on each line and no space in a name"
	case strings.HasPrefix(text, "version mismatched"):
		text += "; give every file the same version:, or none"
	case strings.HasPrefix(text, "top-level object"):
		text += "; is it a stack file?"
	case strings.HasPrefix(text, "invalid interpolation format"):
		where, value, _ := strings.Cut(text, `: "`)
		text = where + "; write $$ for a $ that starts no variable" // the value is often a password
		// The loader words an unset ${NAME:?why} as a mistake of form too.
		if why, _, _ := strings.Cut(value, `"; you may need`); strings.HasPrefix(why, "required variable") {
			text = strings.TrimPrefix(where, "invalid interpolation format for ") + ": " + why
		}
	}
	return errors.New(text)
}
