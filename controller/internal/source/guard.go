package source

import (
	"fmt"
	"path"
	"runtime"
	"strings"
	"time"

	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

// Crashed is the reason for a value whose reading panicked.
const Crashed decision.Reason = "source_crashed"

// Guard runs f, and gives the cause if it panics. That names the place, but not
// the panic's value, which could hold a secret.
func Guard(f func()) (crash decision.Cause) {
	defer func() {
		if recover() != nil {
			crash = decision.Cause{Reason: Crashed, Detail: "reading it met a bug in Waggle at " + placeOfPanic() + "; please report that"}
		}
	}()
	f()
	return crash
}

func placeOfPanic() string {
	const ownFrames = 3 // Callers, this function, and the deferred one
	callers := make([]uintptr, 16)
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers)])
	for {
		frame, more := frames.Next()
		if !more || !strings.Contains(frame.Function, "runtime") {
			return fmt.Sprintf("%s:%d in %s", path.Base(frame.File), frame.Line, path.Base(frame.Function))
		}
	}
}

// isolate reads the targets. After a panic it reads each half, so that only the culprits go without.
func isolate(targets []Target, deliver Deliver, read func([]Target)) {
	switch crash := Guard(func() { read(targets) }); {
	case crash.Reason == "":
	case len(targets) == 1:
		deliver(Gaps(time.Now(), targets, crash)...)
	default:
		isolate(targets[:len(targets)/2], deliver, read)
		isolate(targets[len(targets)/2:], deliver, read)
	}
}

// Gap says why a value is missing. Its text must hold no secret.
func Gap(reason decision.Reason, format string, args ...any) decision.Cause {
	return decision.Cause{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

// UnknownSignal is the gap for a signal that its sampler has not been taught.
func UnknownSignal(signal *policy.Signal) decision.Cause {
	return Gap(Unsupported, "the %s source cannot read %s", signal.Source, signal.Name)
}

// Gaps gives every target the same reason for having no value.
func Gaps(now time.Time, targets []Target, gap decision.Cause) []Result {
	results := make([]Result, len(targets))
	for i, target := range targets {
		results[i] = target.Result(now, decision.Sample{Gap: gap})
	}
	return results
}
