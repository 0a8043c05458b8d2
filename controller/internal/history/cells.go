package history

import (
	"math"
	"slices"
	"time"

	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

// tier is one resolution at which numbers are kept.
type tier struct {
	step, chunk int64 // seconds in a cell, and in a row
	keep        time.Duration
}

// tiers go from fine to coarse. No range that people pick ends where a tier does, so
// controllers whose clocks differ a little still answer from the same one.
func tiers() [3]tier {
	return [...]tier{
		{step: 1, chunk: 60, keep: 100 * time.Minute},
		{step: 60, chunk: 30 * 60, keep: 80 * time.Hour},
		{step: 300, chunk: 3 * 3600, keep: math.MaxInt64},
	}
}

// cell is a service's numbers over one step.
type cell struct {
	at              int64 // Unix seconds
	wanted, running int
	levels          []level
}

// level is a signal's part of a cell. With a count of 0 it has thresholds alone.
type level struct {
	signal             string
	unit               policy.Unit
	count              int
	sum, peak, out, in float64
}

func (c *cell) set(d *decision.Decision) {
	*c = cell{at: d.At.Unix(), wanted: d.From, running: d.Running, levels: c.levels[:0]}
	for i := range d.Readings {
		r := &d.Readings[i]
		l := level{signal: r.Signal, unit: r.Unit, out: r.Out, in: r.In}
		if r.Known && finite(r.Value) {
			l.count, l.sum, l.peak = 1, r.Value, r.Value
		}
		c.levels = append(c.levels, l)
	}
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// add takes in a later cell, whose thresholds replace the earlier ones.
func (c *cell) add(later *cell) {
	c.wanted, c.running = max(c.wanted, later.wanted), max(c.running, later.running)
	for _, l := range later.levels {
		i := slices.IndexFunc(c.levels, func(have level) bool { return have.signal == l.signal && have.unit == l.unit })
		if i < 0 {
			c.levels = append(c.levels, l)
			continue
		}
		have := &c.levels[i]
		have.count, have.sum, have.peak, have.out, have.in = have.count+l.count, have.sum+l.sum, max(have.peak, l.peak), l.out, l.in
	}
}

func (e *encoder) cell(c *cell) {
	e.long(c.at - e.clock)
	e.clock = c.at
	e.int(c.wanted)
	e.int(c.running)
	e.int(len(c.levels))
	for _, l := range c.levels {
		e.text(l.signal)
		e.text(string(l.unit))
		e.float(l.out)
		e.float(l.in)
		e.int(l.count)
		if l.count > 0 {
			e.rough(l.sum / float64(l.count))
		}
		if l.count > 1 {
			e.rough(l.peak)
		}
	}
}

// readCells visits the cells of a chunk, using the same one each time.
func readCells(body []byte, visit func(*cell)) error {
	d := decode(body, cellsVersion)
	var c cell
	for d.more() {
		d.clock += d.long()
		c = cell{at: d.clock, wanted: d.int(), running: d.int(), levels: c.levels[:0]}
		for range d.count() {
			l := level{signal: d.text(), unit: policy.Unit(d.text()), out: d.float(), in: d.float(), count: d.int()}
			if l.count > 0 {
				l.peak = d.rough()
				l.sum = l.peak * float64(l.count)
			}
			if l.count > 1 {
				l.peak = d.rough()
			}
			c.levels = append(c.levels, l)
		}
		visit(&c)
	}
	return d.err
}

// rollup is one tier's chunk in the making: the cells that are over, and the one that is not.
type rollup struct {
	tier
	done  encoder
	open  cell
	start int64 // Unix seconds, or 0 before the first cell
}

// add takes in a cell. If that begins a new chunk, it first calls full.
func (r *rollup) add(c *cell, full func(*rollup)) {
	at := c.at - c.at%r.step
	if r.start == 0 || at != r.open.at {
		if start := at - at%r.chunk; start == r.start {
			r.done.cell(&r.open)
		} else {
			if r.start != 0 {
				full(r)
			}
			r.start = start
			r.done.reset()
		}
		r.open = cell{at: at, levels: r.open.levels[:0]}
	}
	r.open.add(c)
}

// body is a copy of the chunk as it stands.
func (r *rollup) body() []byte {
	e := r.done.fork()
	e.cell(&r.open)
	return e.body
}
