// Package state reads the JSON that Waggle keeps in Swarm configs. Every such
// value has a "format" number, which rises only when older versions would misread it.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
)

// ErrUnreadable marks a value that is damaged or from a newer version.
var ErrUnreadable = errors.New("remove it with")

// Decode reads the value of the named config, whose format may be up to newest.
// An error names the config and the way out, and never quotes the value.
func Decode[T any](config string, data []byte, newest int) (T, error) {
	var head struct{ Format int }
	var value, none T
	_ = json.Unmarshal(data, &head) // a failure leaves the format at 0
	switch {
	case head.Format > newest:
		return none, fmt.Errorf("config %s is from a newer Waggle; upgrade, or %w `docker config rm %[1]s`", config, ErrUnreadable)
	case head.Format < 1 || json.Unmarshal(data, &value) != nil:
		return none, Damaged(config)
	}
	return value, nil
}

// Damaged is the error for a config whose value makes no sense.
func Damaged(config string) error {
	return fmt.Errorf("config %s is damaged; %w `docker config rm %[1]s`", config, ErrUnreadable)
}
