package decision

// These set the reserve. hack/tune searches for them, and docs/benchmarks.md has what they give.
const (
	// Rises are remembered for this many minutes, and the load's level is its mean over fewer.
	memoryMinutes = 45.0
	levelMinutes  = 6.5
	// One overload is as bad as paying for its whole load for this many minutes.
	overloadMinutes = 3.9
	// The reserve is at most this many times the mean load, plus as many replicas.
	mostReserve = 3.6
	// A service grows when less than this share of its reserve is left.
	leastReserve = 0.5
	// A service with a reserve shrinks only to this share of its count, or less.
	worthShrinking = 0.765
	// A load has a trend when it has risen three times in a row, over this many seconds each.
	trendSeconds = 10.0
	// A service whose tasks are at their limit for more than this share of the time keeps its peak, times the margin.
	oftenSaturated = 0.056
	peakMargin     = 1.3
)
