package api

// Checkup is what the leader finds when it tries each node.
type Checkup struct {
	// Nodes counts those that were tried: all but the drained ones.
	Nodes    int       `json:"nodes"`
	Findings []Finding `json:"findings"`
}

// Finding is a fault in an install. Text and Fix are sentences.
type Finding struct {
	Check Check `json:"check"`
	// Subject is a node, a source or a service, or empty.
	Subject string `json:"subject,omitempty"`
	Text    string `json:"text"`
	Fix     string `json:"fix,omitempty"`
}

// Check says what a Finding is about. Later releases may add checks.
type Check string

// The checks of a Checkup.
const (
	CheckNodes   Check = "nodes"
	CheckImage   Check = "image"
	CheckAgents  Check = "agents"
	CheckOverlay Check = "overlay"
	CheckClocks  Check = "clocks"
)
