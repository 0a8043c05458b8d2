package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/waggle/waggle/cmd/waggle/internal/chart"
	"github.com/waggle/waggle/pkg/api"
)

type replayCommand struct {
	Service string `arg:"" help:"A service's name."`
	periodFlags
	Label    []string `env:"-" sep:"none" placeholder:"KEY=VALUE" help:"A label to lay over the recorded ones, such as cpu.out=80. Repeat it."`
	LabelRm  []string `env:"-" sep:"none" placeholder:"KEY" help:"A recorded label to leave out. Repeat it."`
	Startup  string   `env:"-" placeholder:"TIME" help:"How long a new replica takes to run. The default is what recent growths took, or 10s."`
	Timeline string   `env:"-" placeholder:"FILE" help:"Write the replayed count in each second, as CSV."`
	Chart    string   `env:"-" placeholder:"FILE" help:"Draw the load and the counts, to a .svg or .png file."`
	callFlags
}

func (r *replayCommand) Run(ctx context.Context, c console) error {
	request, err := r.request()
	if err != nil {
		return err
	}
	if err := checkOutputs(r.Timeline, r.Chart, ""); err != nil {
		return usageError{err}
	}
	client, err := r.client(ctx, c)
	if err != nil {
		return err
	}
	slow := time.AfterFunc(progressEvery, func() { c.tell("the controller is replaying; a month can take most of a minute") })
	replay, err := client.Replay(ctx, request)
	slow.Stop()
	if failure, ok := errors.AsType[*api.Error](err); ok && failure.Status == http.StatusBadRequest {
		return usageError{err}
	} else if err != nil {
		return err
	}
	err = errors.Join(
		writeFile("--timeline", r.Timeline, func(out io.Writer) error { return timelineOf(eachSecond(replay, replay.Replayed))(out) }),
		writeFile("--chart", r.Chart, func(out io.Writer) error { return pictureOf(r.Chart, replayChart(replay))(out) }))
	if err != nil {
		return err
	}
	return show(c.out, r.outputFlags, replay, printReplay)
}

func (r *replayCommand) request() (api.ReplayRequest, error) {
	q, err := r.query(r.Service)
	request := api.ReplayRequest{Service: q.Service, Since: q.Since, Until: q.Until, Labels: map[string]string{}, Remove: r.LabelRm, Startup: r.Startup}
	for _, pair := range r.Label {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return request, usageError{fmt.Errorf("--label %s: write key=value, such as cpu.out=80; --label-rm leaves a label out", pair)}
		}
		request.Labels[key] = value
	}
	return request, err
}

// eachSecond gives the count at the end of each second of a replay.
func eachSecond(r api.Replay, course api.Course) []int32 {
	var wanted []int32
	counts := course.Counts
	for end := r.Since.Add(time.Second); len(counts) > 0 && end.Before(r.Until.Add(time.Second)); end = end.Add(time.Second) {
		for len(counts) > 1 && !counts[1].At.After(end) {
			counts = counts[1:]
		}
		wanted = append(wanted, int32(counts[0].Replicas))
	}
	return wanted
}

func replayChart(r api.Replay) chart.Chart {
	drawing := chart.Chart{
		Title: fmt.Sprintf("%.60s: %s of its history", plain(r.Service), span(r.Until.Sub(r.Since))),
		Start: r.Since.In(time.FixedZone(r.Since.Local().Zone())), LateName: "overloaded",
	}
	for _, c := range coursesOf(r) {
		row := c.row()
		panel := chart.Panel{Name: c.name, Replicas: eachSecond(r, c.Course), Summary: fmt.Sprintf("%s replica-hours, %s actions an hour, peak of %s", row[1], row[3], row[4])}
		panel.Late = make([]bool, len(panel.Replicas))
		for _, s := range c.Overloads {
			for second := int(s.Since.Sub(r.Since).Seconds()); second < len(panel.Late) && float64(second) < s.Until.Sub(r.Since).Seconds(); second++ {
				panel.Late[second] = true
			}
		}
		drawing.Panels = append(drawing.Panels, panel)
	}
	drawing.Load = make([]float64, len(drawing.Panels[0].Replicas))
	for second := range drawing.Load {
		if i := second / max(r.Load.StepSeconds, 1); i < len(r.Load.BusyReplicas) && r.Load.BusyReplicas[i] != nil {
			drawing.Load[second] = *r.Load.BusyReplicas[i]
		}
	}
	return drawing
}
