package chart

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"image/color"
	"image/png"
	"slices"
	"strings"
	"testing"
	"time"
)

// burst is a day at 1 replica with one late second of 10, at noon.
func burst() Chart {
	c := Chart{Title: "<a&b>.csv", Start: time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC), Load: slices.Repeat([]float64{1}, day), Fixed: 10}
	c.Panels = []Panel{{Name: "Waggle", Replicas: slices.Repeat([]int32{3}, day), Late: make([]bool, day)}}
	c.Load[day/2], c.Panels[0].Late[day/2] = 10, true
	return c
}

func TestOneSecondOfADayShowsInThePNG(t *testing.T) {
	var file bytes.Buffer
	if err := burst().PNG(&file); err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(&file)
	if err != nil {
		t.Fatal(err)
	}
	// has looks across a few pixels, since a slice does not start at noon.
	has := func(want color.RGBA, x int, y float64) bool {
		return slices.ContainsFunc([]int{-2, 0, 2}, func(dx int) bool { return picture.At(density*x+dx, int(density*y)) == want })
	}
	const noon, foot, one = (left + right) / 2, top + plotFoot, (plotFoot - plotTop) / 10.0
	if !has(loadFill, noon, foot-9*one) || has(loadFill, noon+20, foot-9*one) || !has(loadFill, noon+20, foot-one/2) {
		t.Error("the load is misdrawn")
	}
	if !has(late, noon, foot+6) || has(late, noon+20, foot+6) || !has(replicas, noon+20, foot-3*one) {
		t.Error("the late second or the count is misdrawn")
	}
}

func TestTheSVGIsSmallAndKeepsItsTitleText(t *testing.T) {
	var file bytes.Buffer
	var got struct {
		Title string   `xml:"title"`
		Texts []string `xml:"text"`
	}
	if err := burst().SVG(&file); err != nil {
		t.Fatal(err)
	}
	err := xml.Unmarshal(file.Bytes(), &got)
	if err != nil || got.Title != "<a&b>.csv" || !slices.Contains(got.Texts, "12:00") || file.Len() > 50_000 {
		t.Errorf("got %+v in %d bytes (%v)", got, file.Len(), err)
	}
}

func TestTicksFallOnRoundLocalTimes(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for seconds, want := range map[int]string{
		1:         "{0 23:50:00} {1 23:50:01}",
		3600:      "{0 23:50} {300 23:55} {600 29 Mar} {900 00:05}",
		12 * 3600: "{600 29 Mar} {4200 01:00} {7800 03:00} {11400 04:00}",
		14 * day:  "{600 29 Mar} {83400 30 Mar}",
	} {
		if got := fmt.Sprint(timeTicks(time.Date(2026, 3, 28, 23, 50, 0, 0, berlin), seconds)); !strings.HasPrefix(got, "["+want) {
			t.Errorf("%d s: got %s", seconds, got)
		}
	}
}
