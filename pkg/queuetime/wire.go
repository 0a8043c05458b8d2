package queuetime

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"
)

// encode writes a report, whose metrics are [Unix seconds, value, kind, queue or null]. The time at
// which it was made tells two quiet reports from one that was sent twice.
func encode(i interval, now time.Time) []byte {
	body := fmt.Appendf(nil, `{"container":"","pid":%d,"adapters":{"waggle-go":{}},"config":{"made_at":%d},"metrics":[`,
		os.Getpid(), now.UnixMilli())
	for _, s := range i.waits.kept {
		body = fmt.Appendf(body, `[%d,%d,"qt",null],`, s.second, milliseconds(s.took))
	}
	for _, s := range i.appTimes.kept {
		body = fmt.Appendf(body, `[%d,%d,"at",null],`, s.second, milliseconds(s.took))
	}
	for _, queue := range slices.Sorted(maps.Keys(i.queues)) {
		name, _ := json.Marshal(queue) // a string always encodes
		body = fmt.Appendf(body, `[%d,%d,"qt",%s],`, now.Unix(), milliseconds(i.queues[queue].longestWait), name)
		body = fmt.Appendf(body, `[%d,%d,"js",%s],`, now.Unix(), i.queues[queue].started, name)
		body = fmt.Appendf(body, `[%d,%d,"busy",%s],`, now.Unix(), i.queues[queue].running, name)
	}
	return append(bytes.TrimSuffix(body, []byte(",")), "]}"...)
}

func milliseconds(d time.Duration) int64 { return d.Round(time.Millisecond).Milliseconds() }
