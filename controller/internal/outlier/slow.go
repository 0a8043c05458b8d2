package outlier

import "time"

// Slow is a task that is far slower than its siblings.
type Slow struct {
	ServiceID, TaskID string
	Since             time.Time
}
