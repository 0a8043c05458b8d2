package server

import "net/http"

// How many requests of a kind one port works on at once.
const (
	queriesAtOnce = 16 // of the history
	// Each of the other controllers may pass all of its queries on.
	partsAtOnce   = 2 * queriesAtOnce
	callsAtOnce   = 64
	scrapesAtOnce = 16
)

// atOnce gives a wrapper whose handlers share that many turns. Past them a request is refused.
func atOnce(most int, what string) func(http.HandlerFunc) http.HandlerFunc {
	turns := make(chan struct{}, most)
	return func(next http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			select {
			case turns <- struct{}{}:
				defer func() { <-turns }()
				next(w, r)
			default:
				w.Header().Set("Retry-After", "1")
				refuse(w, withStatus(http.StatusTooManyRequests, "this controller is busy with %d %s, which is its limit; try again in a moment", most, what))
			}
		}
	}
}
