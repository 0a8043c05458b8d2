package intake

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/source/report/wire"
	"github.com/waggle/waggle/controller/internal/state/keys"
	"github.com/waggle/waggle/controller/internal/swarm"
)

// lastWords is how long a task that is stopping may still report.
const lastWords = 30 * time.Second

// sender is a task, or all who hold one service's token.
type sender struct {
	serviceID, taskID string
	addresses         []swarm.Address
	seen              time.Time
	allowance         *rate.Limiter // of bytes
}

func (s *sender) owns(ip netip.Addr) bool {
	return slices.ContainsFunc(s.addresses, func(a swarm.Address) bool { return a.IP == ip })
}

// hashed is a token's hash. The time that it takes to look one up says nothing about the token.
type hashed [sha256.Size]byte

// senders is an index of who may report.
type senders struct {
	world  *model.Snapshot
	key    keys.Key
	tasks  map[string]*sender
	tokens map[hashed]*sender
	hashes map[string]hashed // by service name
}

func (s *senders) follow(now time.Time, world *model.Snapshot, key keys.Key) {
	if world == s.world && bytes.Equal(key, s.key) {
		return
	}
	if !bytes.Equal(key, s.key) {
		s.hashes = nil
	}
	tokens, hashes := make(map[hashed]*sender, len(s.tokens)), make(map[string]hashed, len(s.hashes))
	for _, service := range world.Services {
		if !service.TakesReports() {
			continue
		}
		for _, task := range service.Tasks {
			known := s.tasks[task.ID]
			if known == nil {
				known = &sender{serviceID: service.ID, taskID: task.ID, allowance: rate.NewLimiter(byteRate, byteBurst)}
				s.tasks[task.ID] = known
			}
			known.addresses, known.seen = task.Addresses, now
		}
		hash, known := s.hashes[service.Name]
		if !known {
			hash = sha256.Sum256([]byte(key.ReportToken(service.Name)))
		}
		holder := s.tokens[hash]
		if holder == nil || holder.serviceID != service.ID {
			holder = &sender{serviceID: service.ID, allowance: rate.NewLimiter(tokenShare*byteRate, tokenShare*byteBurst)}
		}
		tokens[hash], hashes[service.Name] = holder, hash
	}
	maps.DeleteFunc(s.tasks, func(_ string, task *sender) bool { return now.Sub(task.seen) > lastWords })
	s.world, s.key, s.tokens, s.hashes = world, key, tokens, hashes
}

// byTask gives the sender even when it refuses, so that the refusal is counted for its service.
func (s *senders) byTask(id string, caller netip.Addr) (*sender, error) {
	task := s.tasks[id]
	if task == nil || !task.owns(caller) {
		return task, wire.Refuse(wire.Stranger, "the path does not name a task that has your address, in a service that is managed "+
			"or that a from label names; use http://waggle:7071/report/{{.Task.ID}} over an overlay network")
	}
	return task, nil
}

func (s *senders) byToken(token string, _ netip.Addr) (*sender, error) {
	if holder := s.tokens[sha256.Sum256([]byte(token))]; holder != nil {
		return holder, nil
	}
	return nil, wire.Refuse(wire.Stranger, "the path does not hold the token of a service that is managed or that a from label names; "+
		"`waggle token SERVICE` prints it")
}
