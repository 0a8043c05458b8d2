package decision

import (
	"math"
	"slices"
	"time"
)

// maxBuckets bounds a series. Over a span of more than this many samples,
// neighbours share a bucket and count as their mean.
const maxBuckets = 240

// blipShare is the part of a period that may be on the other side of a
// threshold. A one-second blip twice a minute touches 4 samples in 60.
const blipShare = 0.1

// series holds the values of the last span of time, in bounded memory.
type series struct {
	buckets []bucket
	began   time.Time // of the first value since the last reset
}

type bucket struct {
	at  time.Duration // since began
	sum float64
	n   float64
}

func (b bucket) mean() float64 { return b.sum / b.n }

func (s *series) reset() { s.buckets, s.began = s.buckets[:0], time.Time{} }

// add appends a value and forgets those that are a whole span older.
func (s *series) add(now time.Time, value float64, span time.Duration) {
	if s.began.IsZero() {
		s.began = now
	}
	at := now.Sub(s.began)
	for len(s.buckets) > 0 && at-s.buckets[0].at >= span {
		s.buckets = s.buckets[1:]
	}
	if last := len(s.buckets) - 1; last >= 0 && at-s.buckets[last].at < span/maxBuckets {
		s.buckets[last].sum += value
		s.buckets[last].n++
		return
	}
	s.buckets = append(s.buckets, bucket{at, value, 1})
}

// remaining is how much longer values must arrive before they cover the period.
func (s *series) remaining(now time.Time, period time.Duration) time.Duration {
	if s.began.IsZero() {
		return period
	}
	return max(0, period-now.Sub(s.began))
}

// idle is the time since the latest value.
func (s *series) idle(now time.Time) time.Duration {
	if len(s.buckets) == 0 {
		return 0
	}
	return now.Sub(s.began) - s.buckets[len(s.buckets)-1].at
}

// mean gives the average and the number of values behind it.
func (s *series) mean() (mean float64, n int) {
	var all bucket
	for _, b := range s.buckets {
		all.sum += b.sum
		all.n += b.n
	}
	return all.mean(), int(all.n)
}

func (s *series) total() (sum float64) {
	for _, b := range s.buckets {
		sum += b.sum
	}
	return sum
}

func (s *series) peak() float64 {
	peak := 0.0
	for _, b := range s.buckets {
		peak = max(peak, b.mean())
	}
	return peak
}

// peakSoon is the peak once a blip's worth of the oldest values has aged out.
func (s *series) peakSoon() float64 {
	rest := series{buckets: s.buckets[int(blipShare*float64(len(s.buckets))):]}
	return rest.peak()
}

// against looks for more than a blip's worth of values that are not on the
// wanted side. It returns how long it takes for enough of them to age out.
func (s *series) against(period time.Duration, wanted func(float64) bool) (wait time.Duration, found bool) {
	allowed := int(blipShare * float64(len(s.buckets)))
	for _, b := range slices.Backward(s.buckets) {
		if wanted(b.mean()) {
			continue
		}
		allowed--
		if allowed < 0 {
			return max(0, period-(s.buckets[len(s.buckets)-1].at-b.at)), true
		}
	}
	return 0, false
}

// usual is the highest value, blips apart.
func (s *series) usual() float64 {
	if len(s.buckets) == 0 {
		return math.Inf(1)
	}
	values := make([]float64, 0, maxBuckets+1)
	for _, b := range s.buckets {
		values = append(values, b.mean())
	}
	slices.Sort(values)
	return values[len(values)-1-int(blipShare*float64(len(values)))]
}

func (s *series) least() float64 {
	least := math.Inf(1)
	for _, b := range s.buckets {
		least = min(least, b.mean())
	}
	return least
}
