package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func id(n int) string { return fmt.Sprintf("abcdef%058x", n) }

func write(tb testing.TB, content string, path ...string) {
	tb.Helper()
	file := filepath.Join(path...)
	must(tb, os.MkdirAll(filepath.Dir(file), 0o750))
	must(tb, os.WriteFile(file, []byte(content), 0o600))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func v2Root(tb testing.TB) string {
	tb.Helper()
	root := tb.TempDir()
	write(tb, "cpu io memory pids\n", root, "cgroup.controllers")
	return root
}

// addV2 and addV1 make a container that has used 7 ms, and holds 700 bytes beside its file cache.
func addV2(tb testing.TB, root, path string) {
	tb.Helper()
	write(tb, "usage_usec 7000\nuser_usec 5000\nsystem_usec 2000\n", root, path, "cpu.stat")
	write(tb, "1000\n", root, path, "memory.current")
	write(tb, "anon 500\nfile 500\nshmem 200\ninactive_anon 9\ninactive_file 100\nactive_file 200\n", root, path, "memory.stat")
}

func addV1(tb testing.TB, root, cpuMount, path string) {
	tb.Helper()
	write(tb, "7000000\n", root, cpuMount, path, "cpuacct.usage")
	write(tb, "1000\n", root, "memory", path, "memory.usage_in_bytes")
	write(tb, "inactive_file 11\ntotal_cache 500\ntotal_shmem 200\ntotal_inactive_file 100\ntotal_active_file 200\n", root, "memory", path, "memory.stat")
}

func expect(t *testing.T, got []Counters, ids ...string) {
	t.Helper()
	want := []Counters{}
	for _, id := range ids {
		want = append(want, Counters{ID: id, CPUNanos: 7e6, MemoryBytes: 700})
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Counters{}, "At")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEveryLayoutGivesTheSameCounters(t *testing.T) {
	trees := map[string]func(t *testing.T, root, path string){
		"v2": func(t *testing.T, root, path string) {
			write(t, "cpu memory\n", root, "cgroup.controllers")
			addV2(t, root, path)
		},
		"v1 joined": func(t *testing.T, root, path string) {
			addV1(t, root, "cpu,cpuacct", path)
			must(t, os.Symlink("cpu,cpuacct", filepath.Join(root, "cpuacct")))
		},
		"v1 split": func(t *testing.T, root, path string) {
			write(t, "1024\n", root, "cpu", path, "cpu.shares")
			addV1(t, root, "cpuacct", path)
		},
		"hybrid": func(t *testing.T, root, path string) {
			write(t, "", root, "unified", "cgroup.controllers")
			write(t, "usage_usec 1\n", root, "unified", path, "cpu.stat")
			addV1(t, root, "cpu,cpuacct", path)
		},
	}
	for name, build := range trees {
		for layout, path := range map[string]string{
			"cgroupfs": "docker/" + id(1),
			"systemd":  "system.slice/docker-" + id(1) + ".scope",
			"parent":   "shop.slice/shop-web.slice/docker-" + id(1) + ".scope",
			"nested":   "docker/" + id(9) + "/docker/" + id(1),
		} {
			t.Run(name+" "+layout, func(t *testing.T) {
				root := t.TempDir()
				build(t, root, path)
				expect(t, NewReader(root).Read([]string{id(2), id(1)}), id(1))
			})
		}
	}
}

func TestUnreadableContainersAreLeftOutAndNeverZero(t *testing.T) {
	root := v2Root(t)
	var ids []string
	for n := range 6 {
		ids = append(ids, id(n))
		addV2(t, root, id(n))
	}
	reader := NewReader(root)
	expect(t, reader.Read(ids), ids...)

	must(t, os.RemoveAll(filepath.Join(root, id(0))))
	must(t, os.Remove(filepath.Join(root, id(1), "memory.current")))
	write(t, "", root, id(2), "cpu.stat")
	write(t, "max\n", root, id(3), "memory.current")
	write(t, "anon 5\n", root, id(4), "memory.stat")
	expect(t, reader.Read(ids), id(5))
	expect(t, NewReader(filepath.Join(root, "absent")).Read(ids))
}

func TestOnlyFullContainerIDsAreRead(t *testing.T) {
	root := v2Root(t)
	addV2(t, root, "docker")
	addV2(t, root, "docker/"+id(1))
	expect(t, NewReader(root).Read([]string{"", "docker", id(1)[:12], "docker/" + id(1), id(1)}), id(1))
}

func TestWorkingSetDoesNotWrapWhenTheFilesCross(t *testing.T) {
	root := v2Root(t)
	addV2(t, root, id(1))
	write(t, "700\n", root, id(1), "memory.current")
	write(t, "inactive_file 500\nactive_file 400\n", root, id(1), "memory.stat")
	expect(t, NewReader(root).Read([]string{id(1)}), id(1))
}

func TestNewContainerIsFoundAtOnceButAMissingOneIsNotSoughtEachTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := v2Root(t)
		reader := NewReader(root)
		expect(t, reader.Read([]string{id(1)}))

		addV2(t, root, "docker/"+id(2))
		expect(t, reader.Read([]string{id(1), id(2)}), id(2))

		addV2(t, root, "docker/"+id(1)) // only a walk would show it
		expect(t, reader.Read([]string{id(1), id(2)}), id(2))
		time.Sleep(searchPause)
		expect(t, reader.Read([]string{id(1), id(2)}), id(1), id(2))
	})
}

func TestClockRunsOnAcrossARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, ids := v2Root(t), []string{id(1)}
		addV2(t, root, id(1))
		reader := NewReader(root)
		first := reader.Read(ids)[0].At
		time.Sleep(3 * time.Second)
		for _, r := range []*Reader{reader, NewReader(root)} {
			if gap := r.Read(ids)[0].At - first; gap != 3*time.Second {
				t.Errorf("gap %v, want 3s", gap)
			}
		}
	})
}

func TestCacheStaysBounded(t *testing.T) {
	root := v2Root(t)
	addV2(t, root, id(0))
	reader := NewReader(root)
	expect(t, reader.Read([]string{id(0)}), id(0))
	must(t, os.RemoveAll(filepath.Join(root, id(0))))
	expect(t, reader.Read(manyIDs(maxCached+10)))
	if len(reader.sought) > maxCached || len(reader.cgroups) > 0 {
		t.Errorf("remembers %d misses and %d paths", len(reader.sought), len(reader.cgroups))
	}
}

func TestConcurrentFirstReadsAllFindTheirContainer(t *testing.T) {
	root := v2Root(t)
	for n := range 4 {
		addV2(t, root, id(n))
	}
	reader := NewReader(root)
	var wg sync.WaitGroup
	for n := range 16 {
		wg.Go(func() { expect(t, reader.Read([]string{id(n % 4), id(100 + n)}), id(n%4)) })
	}
	wg.Wait()
}

func manyIDs(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = id(i)
	}
	return ids
}

func BenchmarkRead100Containers(b *testing.B) {
	root, ids := v2Root(b), manyIDs(100)
	for _, id := range ids {
		addV2(b, root, id)
	}
	reader := NewReader(root)
	for b.Loop() {
		reader.Read(ids)
	}
}
