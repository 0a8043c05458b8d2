package policy

import "time"

// A signalRow is all that this package knows of one signal. Every signal has
// the labels out, in and target under its name, and those in extras.
type signalRow struct {
	// Signal holds the fixed facts. Its Window is the default, where zero means
	// one sample, and its Sample the fastest that the source can be read.
	Signal
	meaning   string
	threshold form[quantity]
	extras    []setting[Signal]
	atZero    bool // it can be read with no task running
	// fit completes the signal from the service's spec. If the spec rules the
	// signal out, it gives the fix and the extra at fault ("" for the thresholds).
	fit func(*Signal, Service) (extra, fix string)
}

// signals is the table of the things that a service can scale on.
func signals() []signalRow {
	return []signalRow{
		{
			Signal:    Signal{Name: "cpu", Class: Load, Source: Usage, PerTask: true, BootSpike: true},
			meaning:   "CPU per task, as a percentage of its limit, or of one core if it has none",
			threshold: percentage(),
			fit:       fitCPU,
			extras: []setting[Signal]{{
				name: "base", preset: string(BaseLimit),
				meaning: "what 100% stands for",
				field:   into(oneOf(BaseLimit, BaseReservation, BaseCore), func(s *Signal, v CPUBase) { s.Base = v }),
			}},
		}, {
			Signal:    Signal{Name: "memory", Class: Symptom, Source: Usage, PerTask: true, Window: 5 * time.Second},
			meaning:   "working set per task, as a percentage of its limit or as a size",
			threshold: percentageOrSize(),
			fit:       fitMemory,
		},
	}
}

func fitCPU(sig *Signal, s Service) (extra, fix string) {
	switch sig.Base {
	case BaseLimit:
		if s.CPULimit > 0 {
			sig.Ceiling = 100
		}
	case BaseCore:
		sig.Ceiling = s.CPULimit * 100
	case BaseReservation:
		if s.CPUReservation <= 0 {
			return "base", "the service reserves no CPU; set deploy.resources.reservations.cpus, or write cpu.base=limit"
		}
		sig.Ceiling = s.CPULimit / s.CPUReservation * 100
	}
	return "", ""
}

func fitMemory(sig *Signal, s Service) (extra, fix string) {
	switch {
	case sig.Unit == Bytes:
		sig.Ceiling = float64(s.MemoryLimit)
	case s.MemoryLimit > 0:
		sig.Ceiling = 100
	default:
		return "", "a percentage needs a memory limit; set deploy.resources.limits.memory, or write a size such as 512MiB"
	}
	return "", ""
}

// thresholdNames lists the labels that every signal has, lowest first.
func thresholdNames() []string { return []string{"in", "target", "out"} }

// labelNames lists the signal's labels, without the prefix.
func (r signalRow) labelNames() []string {
	names := []string{r.Name + ".out", r.Name + ".in", r.Name + ".target"}
	for _, extra := range r.extras {
		names = append(names, r.Name+"."+extra.name)
	}
	return names
}
