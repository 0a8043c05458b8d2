// Package leftout is a notice. `go test ./...` leaves the end-to-end tests out, and hides whatever a
// passing package prints, but it does list this folder's name. Run them with hack/test.
package leftout
