package api

import "time"

// Reports is what the leader has heard from apps since it began to lead.
type Reports struct {
	Services []Reporter `json:"services"`
	Outliers []Outlier  `json:"outliers"`
	// UnknownSender counts reports refused for naming no known task or token.
	UnknownSender int `json:"unknown_sender"`
}

// Reporter counts one service's reports.
type Reporter struct {
	Service string `json:"service"`
	// Processes is how many report at present.
	Processes int `json:"processes"`
	Accepted  int `json:"accepted"`
	Repeated  int `json:"repeated"`
	// DroppedValues counts single metrics that cannot be true, in accepted reports.
	DroppedValues int `json:"dropped_values"`

	// The rest count refused reports.
	WrongAddress int `json:"wrong_address"`
	Malformed    int `json:"malformed"`
	TooLarge     int `json:"too_large"`
	TooFrequent  int `json:"too_frequent"`
}

// Outlier is a task that has stayed far slower than its siblings.
type Outlier struct {
	Service string    `json:"service"`
	Task    string    `json:"task"`
	Node    string    `json:"node"`
	Since   time.Time `json:"since"`
	// Seconds is its queue time plus app time per request, and SiblingSeconds the median of the others'.
	Seconds        float64 `json:"seconds"`
	SiblingSeconds float64 `json:"sibling_seconds"`
}
