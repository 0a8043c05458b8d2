package outlier

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	dockerswarm "github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/waggle/waggle/controller/internal/testkit/fakeconfigs"
)

func TestTheReleasesStopsOpen(t *testing.T) {
	text, err := os.ReadFile("../testkit/released/testdata/configs.json")
	if err != nil {
		t.Fatal(err)
	}
	var specs []dockerswarm.ConfigSpec
	if err := json.Unmarshal(text, &specs); err != nil {
		t.Fatal(err)
	}
	store := &fakeconfigs.Store{}
	for _, spec := range specs {
		store.Set(spec.Name, spec.Labels["waggle.kind"], spec.Labels["waggle.value"])
	}
	h := history{configs: store.Link()}
	h.load(t.Context())
	at, _ := time.Parse(time.RFC3339, "2000-01-01T00:01:01.5Z")
	want := map[string]stop{"web": {TaskID: "web.2", At: at, Tries: 1, Template: "v1"}}
	if diff := cmp.Diff(want, h.stops); h.err != nil || diff != "" {
		t.Errorf("%v; -the release +today:\n%s", h.err, diff)
	}
}
