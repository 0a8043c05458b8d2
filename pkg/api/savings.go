package api

import "time"

// Savings compares what ran with running each thing at its peak throughout. It covers whole days of UTC.
type Savings struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Baseline says in a sentence what the comparison is with.
	Baseline string          `json:"baseline"`
	Services []ServiceSaving `json:"services"`
	// Nodes are in node-hours, of all that were up.
	Nodes Saving `json:"nodes"`
	// Gaps are the times without a record. They count on neither side.
	Gaps    []SavingsGap `json:"gaps"`
	Missing []string     `json:"missing"`
}

// ServiceSaving has a managed service's replica-hours, and the hours of the cores that those reserved.
type ServiceSaving struct {
	Service  string `json:"service,omitempty"`
	Stack    string `json:"stack,omitempty"`
	Replicas Saving `json:"replicas"`
	CPUs     Saving `json:"cpus"`
}

// Saving is in hours of some thing. AtPeak is Peak of it for as long as there is a record.
type Saving struct {
	Hours  float64 `json:"hours"`
	AtPeak float64 `json:"at_peak"`
	Peak   float64 `json:"peak"`
}

// Saved is in hours.
func (s Saving) Saved() float64 { return s.AtPeak - s.Hours }

// Plus adds another thing's.
func (s Saving) Plus(o Saving) Saving {
	return Saving{s.Hours + o.Hours, s.AtPeak + o.AtPeak, s.Peak + o.Peak}
}

// SavingsGap is the time without a record in the days from Since to Until.
type SavingsGap struct {
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
	Seconds int       `json:"seconds"`
}
