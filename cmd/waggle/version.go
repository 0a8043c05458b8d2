package main

import (
	"runtime"
	"runtime/debug"
)

// version is set by the linker in a release.
var version string

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" && info.Main.Version != "" {
		return info.Main.Version
	}
	return "dev"
}

type versionCommand struct{ outputFlags }

func (v *versionCommand) Run(c console) error {
	type build struct {
		Version  string `json:"version"`
		Go       string `json:"go"`
		Platform string `json:"platform"`
	}
	this := build{buildVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
	return show(c.out, v.outputFlags, this, func(p *page, b build) { p.line("waggle %s (%s, %s)", b.Version, b.Go, b.Platform) })
}
