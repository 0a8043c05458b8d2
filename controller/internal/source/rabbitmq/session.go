package rabbitmq

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/pkg/decision"
)

const (
	// lanes is how many queues are asked at once, each on a channel of its own.
	lanes = 8
	// A sample goes without the queues that have not answered by roundTimeout. A call that is still
	// out at callTimeout can only be ended with its connection.
	roundTimeout = 2 * time.Second
	callTimeout  = 30 * time.Second
)

// count is what a passive declare says of a queue. The numbers mean nothing with a gap.
type count struct {
	ready, consumers int
	gap              decision.Cause
}

// session asks for counts on one connection. A queue that hangs costs one channel, and holds up the
// other queues for one round.
type session struct {
	conn   *amqp.Connection
	hangUp func()
	idle   chan *amqp.Channel
	asking sync.Map // the names of the queues whose answer is awaited
}

func newSession(conn *amqp.Connection, hangUp func()) *session {
	return &session{conn: conn, hangUp: hangUp, idle: make(chan *amqp.Channel, lanes)}
}

// count gives one count for each name, in their order.
func (s *session) count(ctx context.Context, names []string) []count {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	type answer struct {
		index int
		count
	}
	questions, answers := make(chan int, len(names)), make(chan answer, len(names))
	counts := make([]count, len(names))
	for i, name := range names {
		counts[i] = silent(name)
		questions <- i
	}
	close(questions)
	for range min(lanes, len(names)) {
		go func() {
			for i := range questions {
				if ctx.Err() == nil {
					answers <- answer{i, s.ask(names[i])}
				}
			}
		}()
	}
	for range names {
		select {
		case a := <-answers:
			counts[a.index] = a.count
		case <-ctx.Done():
			return counts
		}
	}
	return counts
}

func silent(name string) count {
	return count{gap: decision.Cause{Reason: source.Unreachable, Detail: "queue " + name + " did not answer in time"}}
}

func (s *session) ask(name string) count {
	if _, awaited := s.asking.LoadOrStore(name, true); awaited {
		return silent(name)
	}
	defer s.asking.Delete(name)
	defer time.AfterFunc(callTimeout, s.hangUp).Stop()

	queue, err := s.declarePassively(name)
	if err == nil {
		return count{ready: queue.Messages, consumers: queue.Consumers}
	}
	refusal := &amqp.Error{}
	switch errors.As(err, &refusal); {
	case refusal.Code == amqp.NotFound && strings.Contains(refusal.Reason, "no queue"):
		return count{gap: cause(source.NoQueue, "there is no queue %s in vhost %s", name, s.conn.Config.Vhost)}
	case refusal.Code == amqp.NotFound:
		// A classic queue whose node is down still has its messages.
		return count{gap: cause(source.NoCounts, "queue %s is out of service: %s", name, refusal.Reason)}
	case refusal.Code == amqp.AccessRefused:
		return count{gap: cause(source.Denied, "the user has no permission on queue %s", name)}
	case refusal.Code == amqp.ResourceLocked:
		return count{gap: cause(source.Unsupported, "queue %s is exclusive to one connection, so more replicas cannot share it", name)}
	default:
		return count{gap: cause(source.Unreachable, "read queue %s: %v", name, err)}
	}
}

func (s *session) declarePassively(name string) (queue amqp.Queue, err error) {
	var channel *amqp.Channel
	select {
	case channel = <-s.idle:
	default:
		if channel, err = s.conn.Channel(); err != nil {
			return queue, err
		}
	}
	if queue, err = channel.QueueDeclarePassive(name, false, false, false, false, nil); err != nil {
		return queue, err // the broker has closed the channel
	}
	select {
	case s.idle <- channel:
		return queue, nil
	default:
		return queue, channel.Close()
	}
}
