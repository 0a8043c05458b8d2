package main

import (
	"encoding/json"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// pluginName is what the binary is called in one of Docker's cli-plugins folders.
const (
	pluginName     = "docker-waggle"
	pluginQuestion = "docker-cli-plugin-metadata"
)

// asPlugin splits the command line that docker passes on whole, as in `docker --context prod waggle status`.
func asPlugin(program string, args []string) (dockerFlags, own []string) {
	if filepath.Base(program) != pluginName {
		return nil, args
	}
	withValue := []string{"--config", "-c", "--context", "-H", "--host", "-l", "--log-level", "--tlscacert", "--tlscert", "--tlskey"}
	i := 0
	for ; i < len(args) && strings.HasPrefix(args[i], "-"); i++ {
		if slices.Contains(withValue, args[i]) {
			i++
		}
	}
	switch {
	case i < len(args) && args[i] == "waggle":
		return args[:i], args[i+1:]
	case i+1 < len(args) && args[i] == "help" && args[i+1] == "waggle":
		return args[:i], append([]string{"help"}, args[i+2:]...)
	case len(args) > 2 && strings.HasPrefix(args[0], "__complete"): // docker asks for completions so
		return nil, append([]string{"complete", "--"}, args[2:]...)
	default:
		return nil, args
	}
}

func describePlugin(out io.Writer) error {
	return json.NewEncoder(out).Encode(struct{ SchemaVersion, Vendor, Version, ShortDescription string }{
		"0.1.0", "Waggle", buildVersion(), "An autoscaler for Docker Swarm",
	})
}
