// Package instant picks one of two times. For both functions, the zero time stands for none.
package instant

import "time"

// Earlier gives the first of two times.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// Later gives the last of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
