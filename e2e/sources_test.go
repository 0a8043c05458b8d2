package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/waggle/waggle/e2e/internal/lab"
)

func TestSlowAndQuickQueriesBothGrowBesideAMalformedSource(t *testing.T) {
	x := parallel(t)
	prometheus, err := exec.LookPath("prometheus")
	if err != nil {
		t.Skip("needs prometheus on the PATH")
	}
	x.Serve(9190, prometheus, "--config.file="+x.File("empty.yml", ""), "--storage.tsdb.path="+t.TempDir(), "--web.listen-address=:9190")
	x.Serve(9191, filepath.Join(x.Lab.Dir, "workload", "workload"), "lag", "9191", "127.0.0.1:9190", "vector", "3s")
	const onQuery = "max=3 prom.load.source=laggy prom.load.target=100 prom.load.query="
	slow := x.CPUService(lab.Spec{Name: "slow-query", Labels: onQuery + "vector(300)"})
	fast := x.CPUService(lab.Spec{Name: "quick-query", Labels: onQuery + "300"})
	unread := x.CPUService(lab.Spec{Name: "unread", Labels: "queue.source=malformed queue.names=mail queue.target=10"})

	fast.Reaches(3, 3)
	slow.Reaches(3, 3)
	unread.Logs("holding", `"reason":"source_invalid"`, "not a valid URL")
}
