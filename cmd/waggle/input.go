package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/docker/go-units"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxSecretFile = 512 * units.KiB // Swarm's own limit is just below

// readText reads at most limit bytes of UTF-8, or of what a byte order mark announces.
func readText(in io.Reader, limit int) (string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if len(text) > limit {
		return "", fmt.Errorf("it is larger than %s", units.BytesSize(float64(limit)))
	}
	return string(text), withoutPath(err)
}

// readTextFile is readText for a file. Its errors leave the path to the caller.
func readTextFile(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", withoutPath(err)
	}
	defer func() { _ = file.Close() }()
	return readText(file, limit)
}

// readInput is readTextFile for a command's argument, where "-" is stdin.
func readInput(path string, stdin io.Reader, limit int) (string, error) {
	if path != "-" {
		return readTextFile(path, limit)
	}
	text, err := readText(stdin, limit)
	if err == nil && text == "" {
		err = errors.New("standard input is empty; docker exec passes it on only with -i")
	}
	return text, err
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

// readSecret gives the trimmed value of --flag or of --flag-file, or "" if neither is set.
// No error repeats the path: the secret itself is easily put there by mistake.
func readSecret(flag, value, path string) (string, error) {
	value, path = strings.TrimSpace(value), strings.TrimSpace(path)
	if path == "" {
		return value, nil
	}
	variable := "WAGGLE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
	fileFlag := fmt.Sprintf("--%s-file (%s_FILE)", flag, variable)
	if value != "" {
		return "", fmt.Errorf("both --%s (%s) and %s are set; keep one", flag, variable, fileFlag)
	}
	text, err := readTextFile(path, maxSecretFile)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", fileFlag, err)
	}
	text = strings.TrimSpace(text)
	if text == "" {
		return "", fmt.Errorf("%s names an empty file", fileFlag)
	}
	return text, nil
}
