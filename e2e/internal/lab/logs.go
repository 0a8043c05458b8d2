package lab

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Line is one line of a controller's log. Text is the whole line, other fields included.
type Line struct {
	Node      int       `json:"-"`
	Container string    `json:"-"`
	Time      time.Time `json:"-"`
	Text      string    `json:"-"`

	Level, Msg, Service, Reason, Why string
	From, To                         int
}

// Log is lines in order of time.
type Log []Line

// Where keeps the lines with this msg about this service. An empty argument matches all.
func (log Log) Where(msg, service string) Log {
	return slices.DeleteFunc(slices.Clone(log), func(line Line) bool {
		return (msg != "" && line.Msg != msg) || (service != "" && line.Service != service)
	})
}

func (log Log) String() string {
	var text strings.Builder
	for _, line := range log {
		text.WriteString("node" + strconv.Itoa(line.Node) + " " + line.Text + "\n")
	}
	return text.String()
}

// Log merges the logs of all controllers, past and present. It reads the engines' own files, so it
// also works for a node that is cut off or down.
func (l *Lab) Log() Log {
	var log Log
	for node := 1; node <= l.Managers; node++ {
		dirs, _ := filepath.Glob(filepath.Join(l.Dir, strconv.Itoa(node), "data/containers/*")) // a fixed pattern
		for _, dir := range dirs {
			if l.isController(dir) {
				log = append(log, readLog(node, dir)...)
			}
		}
	}
	slices.SortStableFunc(log, func(a, b Line) int { return a.Time.Compare(b.Time) })
	return log
}

// Leader is the latest "leading" line, which names the node and container that wrote it.
func (l *Lab) Leader() (Line, error) {
	leading := l.Log().Where("leading", "")
	if len(leading) == 0 {
		return Line{}, errors.New("no controller has led")
	}
	return leading[len(leading)-1], nil
}

// isController knows a controller by its command, so one started by docker run counts too.
func (l *Lab) isController(dir string) bool {
	if known, ok := l.controllers.Load(dir); ok {
		return known == true
	}
	var config struct {
		Path string
		Args []string
	}
	data, err := os.ReadFile(filepath.Join(dir, "config.v2.json"))
	if err != nil || json.Unmarshal(data, &config) != nil {
		return false // being made or removed
	}
	is := config.Path == "waggle" && slices.Contains(config.Args, "run")
	l.controllers.Store(dir, is)
	return is
}

func readLog(node int, dir string) Log {
	id := filepath.Base(dir)
	data, _ := os.ReadFile(filepath.Join(dir, id+"-json.log")) // absent until it starts, and once removed
	var log Log
	for record := range bytes.Lines(data) {
		var entry struct {
			Log  string
			Time time.Time
		}
		if json.Unmarshal(record, &entry) != nil {
			continue // half written
		}
		line := Line{Node: node, Container: id, Time: entry.Time, Text: strings.TrimSpace(entry.Log)}
		_ = json.Unmarshal([]byte(entry.Log), &line) // a panic is not JSON, and is kept as Text
		log = append(log, line)
	}
	return log
}
