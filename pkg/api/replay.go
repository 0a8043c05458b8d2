package api

import "time"

// ReplayRequest asks what other labels would have done. A zero Until is now, and a zero Since a day before that.
type ReplayRequest struct {
	Service string    `json:"service"`
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
	// Labels are laid over the recorded ones, once those in Remove are gone. Keys need no "autoscale.".
	Labels map[string]string `json:"labels,omitempty"`
	Remove []string          `json:"remove,omitempty"`
	// Startup is how long a new replica takes to run, such as "10s". Empty means as recorded.
	Startup string `json:"startup,omitempty"`
}

// Replay is what the decision does with a service's history, beside what really happened.
type Replay struct {
	Service string `json:"service"`
	// Since and Until are the first and the last moment of the request that has a record.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Policy describes the labels that were tried, as they stand at Until.
	Policy         []string       `json:"policy"`
	StartupSeconds float64        `json:"startup_seconds"`
	Signals        []ReplaySignal `json:"signals"`
	// Spans are oldest first. Saturated ones lie over the others, which cover the whole time.
	Spans []ReplaySpan `json:"spans"`

	Load     ReplayLoad `json:"load"`
	Recorded Course     `json:"recorded"`
	Replayed Course     `json:"replayed"`
	// Unchanged is the replay of the recorded labels, if others were tried. How far it is from
	// Recorded shows how far to trust Replayed.
	Unchanged *Course `json:"unchanged"`

	// Notes say, in a sentence each, what else shaped the result.
	Notes   []string `json:"notes"`
	Missing []string `json:"missing"`
}

// ReplayLoad is the recorded CPU, in steps from the replay's Since.
type ReplayLoad struct {
	StepSeconds int `json:"step_seconds"`
	// BusyReplicas is each step's highest total over a task's limit, or over 100% without one. It is null where unknown.
	BusyReplicas []*float64 `json:"busy_replicas"`
}

// ReplaySignal says what a replay does with a signal.
type ReplaySignal struct {
	Signal string `json:"signal"`
	Use    string `json:"use"`
	Why    string `json:"why"`
}

// The uses of a ReplaySignal.
const (
	// SignalReplayed is a load, which is shared among the replayed replicas.
	SignalReplayed = "replayed"
	// SignalAsRecorded keeps its recorded values, whatever the replayed count.
	SignalAsRecorded = "as_recorded"
	// SignalLeftOut was never recorded.
	SignalLeftOut = "left_out"
)

// ReplaySpan is a time of one Kind. Later releases may add kinds.
type ReplaySpan struct {
	Kind  string    `json:"kind"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// StepSeconds is the time that one mean stands for, in a span that is rolled up.
	StepSeconds int `json:"step_seconds,omitempty"`
}

// The kinds of a ReplaySpan.
const (
	SpanExact    = "exact"
	SpanRolledUp = "rolled_up"
	// SpanGap is not replayed, and counts for no figure.
	SpanGap = "gap"
	// SpanSaturated had tasks at their limit, so the demand may have been above the record.
	SpanSaturated = "saturated"
)

// Course is how a service's count went, and how it fared.
type Course struct {
	ReplicaHours float64 `json:"replica_hours"`
	// OverloadedSeconds is the time with the tasks at their CPU limit, or null if that cannot be told.
	OverloadedSeconds *float64 `json:"overloaded_seconds"`
	ActionsPerHour    float64  `json:"actions_per_hour"`
	PeakReplicas      int      `json:"peak_replicas"`
	// Scalings are Waggle's own. Counts has the first count and every change, other people's too.
	Scalings []Scaling `json:"scalings"`
	Counts   []Count   `json:"counts"`
	// Overloads are the times that make up OverloadedSeconds.
	Overloads []ReplaySpan `json:"overloads"`
}

// Scaling is one action.
type Scaling struct {
	At     time.Time `json:"at"`
	From   int       `json:"from"`
	To     int       `json:"to"`
	Reason string    `json:"reason"`
}

// Count is the number of replicas wanted from a time on.
type Count struct {
	At       time.Time `json:"at"`
	Replicas int       `json:"replicas"`
}
