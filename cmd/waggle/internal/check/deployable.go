package check

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/distribution/reference"
	"github.com/docker/cli/cli/compose/types"
)

// longestName is Swarm's limit on a service's name.
const longestName = 63

func isMode(mode string) bool {
	return slices.Contains([]string{"", "replicated", "global", "replicated-job", "global-job"}, mode)
}

// checkDeployable finds the usual mistakes that pass the loader, and that the deploy refuses later.
func (c *checker) checkDeployable(s types.ServiceConfig) {
	if s.Image == "" {
		c.fail(s, "it has no image; if this file overrides another, name that one first")
	} else if _, err := reference.ParseAnyReference(s.Image); err != nil {
		c.fail(s, "image %q is not a valid reference", c.variables.hide(s.Image))
	}
	if len(c.fullName(s)) > longestName {
		c.fail(s, "Swarm takes names of up to %d characters, the stack's included", longestName)
	}
	if mode := s.Deploy.Mode; !isMode(mode) {
		c.fail(s, "deploy.mode must be replicated, global, replicated-job or global-job")
	} else if (mode == "global" || mode == "global-job") && s.Deploy.Replicas != nil {
		c.fail(s, "a %s service cannot have deploy.replicas; remove one of the two", mode)
	}
	throughMesh := func(port types.ServicePortConfig) bool { return port.Mode != "host" }
	if s.Deploy.EndpointMode == "dnsrr" && slices.ContainsFunc(s.Ports, throughMesh) {
		c.fail(s, "with endpoint_mode: dnsrr, a port can only be published with mode: host")
	}
	c.checkDeclared(s)
}

func (c *checker) checkDeclared(s types.ServiceConfig) {
	for _, name := range slices.Sorted(maps.Keys(s.Networks)) {
		if name != "default" {
			needDeclared(c, s, "network", name, c.config.Networks)
		}
	}
	for _, volume := range s.Volumes {
		if volume.Type == "volume" && volume.Source != "" {
			needDeclared(c, s, "volume", volume.Source, c.config.Volumes)
		}
	}
	for _, secret := range s.Secrets {
		needDeclared(c, s, "secret", secret.Source, c.config.Secrets)
	}
	for _, config := range s.Configs {
		needDeclared(c, s, "config", config.Source, c.config.Configs)
	}
}

func needDeclared[T any](c *checker, s types.ServiceConfig, kind, name string, declared map[string]T) {
	if _, ok := declared[name]; !ok {
		c.fail(s, "%s %q is not declared; add it under the top-level %[1]ss:", kind, c.variables.hide(name))
	}
}

// checkObjectFiles looks for the files that secrets and configs are made from, and opens none.
func (c *checker) checkObjectFiles() {
	if c.Files[0].Path == "-" {
		return // piped into a container, say, which has none of them
	}
	for _, name := range slices.Sorted(maps.Keys(c.config.Secrets)) {
		c.needFile("secret "+name, types.FileObjectConfig(c.config.Secrets[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(c.config.Configs)) {
		c.needFile("config "+name, types.FileObjectConfig(c.config.Configs[name]))
	}
}

func (c *checker) needFile(what string, object types.FileObjectConfig) {
	if object.External.External || object.Driver != "" {
		return
	}
	if _, err := os.Stat(object.File); err != nil {
		message := fmt.Sprintf("%s needs the file %s: %v", what, c.variables.hide(object.File), errors.Unwrap(err))
		c.report.Errors = append(c.report.Errors, Finding{Message: message})
	}
}
