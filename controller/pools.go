package controller

import "github.com/waggle/waggle/controller/internal/nodes/provider"

// Pools are the sets of machines that the controller adds and removes. The zero value has none.
type Pools struct{ list []provider.Pool }

// ParsePools reads the form of WAGGLE_POOLS, as ParseSources does that of the sources. The Pools can be
// used in spite of an error: the entries that it names add and remove nothing, and warn.
func ParsePools(text string, readFile func(path string) (string, error)) (Pools, error) {
	list, err := provider.Parse(text, readFile)
	return Pools{list}, err
}
