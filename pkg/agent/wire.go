package agent

import (
	"encoding/binary"
	"errors"
	"math"
	"time"
)

// A request is container IDs, one a line. The reply is one record for each that
// could be read, in the same order: its place in the request (4 bytes), then
// CPUNanos, MemoryBytes and At (8 bytes each), all big-endian. A controller
// decodes thousands a second, and this costs it no allocation for each.
const (
	countersPath = "/v1/counters"
	countersType = "application/vnd.waggle.counters.v1"
	recordSize   = 4 + 3*8
	maxIDs       = 16384
	maxRequest   = maxIDs * (idLength + 1)
)

// A record of a node without a memory controller has noMemory for MemoryBytes. An older controller
// would take that for a reading, so it is sent only for a request that has partialHeader.
const (
	noMemory      = math.MaxUint64
	partialHeader = "Waggle-Accept-Partial"
)

// encodeCounters relies on all being in the order of ids.
func encodeCounters(ids []string, all []Counters) []byte {
	body := make([]byte, 0, len(all)*recordSize)
	for place, id := range ids {
		if len(all) == 0 || all[0].ID != id {
			continue
		}
		memory := all[0].MemoryBytes
		if all[0].NoMemory {
			memory = noMemory
		}
		body = binary.BigEndian.AppendUint32(body, uint32(place))
		body = binary.BigEndian.AppendUint64(body, all[0].CPUNanos)
		body = binary.BigEndian.AppendUint64(body, memory)
		body = binary.BigEndian.AppendUint64(body, uint64(all[0].At))
		all = all[1:]
	}
	return body
}

func decodeCounters(ids []string, body []byte) ([]Counters, error) {
	if len(body)%recordSize != 0 {
		return nil, errors.New("the reply is not a whole number of records")
	}
	all := make([]Counters, 0, len(body)/recordSize)
	for last := int64(-1); len(body) > 0; body = body[recordSize:] {
		place := int64(binary.BigEndian.Uint32(body))
		if place <= last || place >= int64(len(ids)) {
			return nil, errors.New("the reply does not match the containers asked for")
		}
		last = place
		counters := Counters{
			ID:          ids[place],
			CPUNanos:    binary.BigEndian.Uint64(body[4:]),
			MemoryBytes: binary.BigEndian.Uint64(body[12:]),
			At:          time.Duration(binary.BigEndian.Uint64(body[20:])),
		}
		if counters.MemoryBytes == noMemory {
			counters.MemoryBytes, counters.NoMemory = 0, true
		}
		all = append(all, counters)
	}
	return all, nil
}
