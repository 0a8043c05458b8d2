package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const idLength = 64

// A tree is a mounted cgroup hierarchy. On v2 both directories are the root.
type tree cgroup

// openTree tells v2 from v1. A hybrid host counts as v1: its v2 mount, in
// unified/, has no controllers.
func openTree(root string) (tree, error) {
	entries, err := os.ReadDir(root)
	if err != nil {
		return tree{}, err
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	if has("cgroup.controllers") {
		// The true root has no cgroup.type. A host that is itself a container has one, but also children.
		if has("cgroup.type") && !slices.ContainsFunc(entries, fs.DirEntry.IsDir) {
			return tree{}, errors.New("it holds only this container's own cgroup")
		}
		controllers, err := os.ReadFile(filepath.Join(root, "cgroup.controllers")) //nolint:gosec // root is a setting
		if err != nil {
			return tree{}, err
		}
		t := tree{cpuDir: root, files: v2Files()}
		if slices.Contains(strings.Fields(string(controllers)), "memory") {
			t.memoryDir = root
		}
		return t, nil
	}
	for _, cpu := range []string{"cpu,cpuacct", "cpuacct,cpu", "cpuacct"} {
		if !has(cpu) {
			continue
		}
		t := tree{cpuDir: filepath.Join(root, cpu), files: v1Files()}
		if has("memory") {
			t.memoryDir = filepath.Join(root, "memory")
		}
		return t, nil
	}
	return tree{}, errors.New("it has neither cgroup.controllers (v2) nor cpuacct (v1)")
}

func (t tree) cgroupAt(path string) cgroup {
	group := cgroup{cpuDir: filepath.Join(t.cpuDir, path), files: t.files}
	if t.memoryDir != "" {
		group.memoryDir = filepath.Join(t.memoryDir, path)
	}
	return group
}

// containers finds every container in the tree. It goes breadth first and looks
// inside containers too: an engine may run in one, and on v1 repeats its ID there.
func (t tree) containers() map[string]cgroup {
	found := map[string]cgroup{}
	for queue := []string{"."}; len(queue) > 0 && len(found) < maxCached; queue = queue[1:] {
		// Cgroups vanish during the walk, and some are closed to us; the rest still count.
		entries, _ := os.ReadDir(filepath.Join(t.cpuDir, queue[0]))
		for _, entry := range entries {
			if !entry.IsDir() {
				continue
			}
			path := filepath.Join(queue[0], entry.Name())
			queue = append(queue, path)
			id := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), "docker-"), ".scope")
			if _, seen := found[id]; !seen && validID(id) && len(found) < maxCached {
				found[id] = t.cgroupAt(path)
			}
		}
	}
	return found
}

// validID accepts a full container ID as Docker writes it: 64 lower-case hex digits.
func validID(id string) bool {
	return len(id) == idLength && strings.TrimLeft(id, "0123456789abcdef") == ""
}
