package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/waggle/waggle/e2e/internal/wait"
)

// together is the type of a job whose time counts from when it was published.
const together = "together"

// useQueue runs one of the RabbitMQ commands. A job is a message that holds how long it takes.
func useQueue(ctx context.Context, verb, url, queue string, args []string) error {
	once := func(use func(*amqp.Channel) error) error {
		conn, err := amqp.Dial(url)
		if err != nil {
			return err
		}
		defer conn.Close()
		channel, err := conn.Channel()
		if err == nil {
			_, err = channel.QueueDeclare(queue, true, false, false, false, nil)
		}
		if err != nil {
			return err
		}
		return use(channel)
	}
	switch verb {
	case "publish":
		return once(func(channel *amqp.Channel) error { return publish(ctx, channel, queue, args) })
	case "await":
		return once(func(channel *amqp.Channel) error { return awaitEmpty(ctx, channel, queue) })
	case "work":
		// A worker outlives its broker, so that its task does too.
		for ; ctx.Err() == nil; wait.For(ctx, time.Second) {
			if err := once(func(channel *amqp.Channel) error { return doJobs(ctx, channel, queue) }); err != nil {
				fmt.Fprintln(os.Stderr, "workload:", err)
			}
		}
		return nil
	}
	return errors.New("want work, publish or await")
}

// doJobs takes one job at a time. Told to stop, it finishes the job in hand and takes no other.
func doJobs(ctx context.Context, channel *amqp.Channel, queue string) error {
	if err := channel.Qos(1, 0, false); err != nil {
		return err
	}
	jobs, err := channel.ConsumeWithContext(ctx, queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	for job := range jobs {
		takes, err := time.ParseDuration(string(job.Body))
		if err != nil {
			return errors.Join(err, job.Reject(false))
		}
		if job.Type == together {
			takes -= time.Since(job.Timestamp)
		}
		time.Sleep(takes)
		if err := job.Ack(false); err != nil {
			return err
		}
	}
	return nil
}

// publish prints the time of its first job, and returns when the broker has them all safe.
func publish(ctx context.Context, channel *amqp.Channel, queue string, args []string) error {
	flags := flag.NewFlagSet("publish", flag.ContinueOnError)
	count := flags.Int("count", 1, "how many jobs")
	takes := flags.Duration("takes", time.Second, "how long each takes")
	every := flags.Duration("every", 0, "the time between two")
	endTogether := flags.Bool(together, false, "count each job's time from now, not from its start")
	if err := errors.Join(flags.Parse(args), channel.Confirm(false)); err != nil {
		return err
	}
	start := time.Now()
	fmt.Println(start.Format(time.RFC3339Nano))
	var receipts []*amqp.DeferredConfirmation
	for i := range *count {
		wait.For(ctx, time.Until(start.Add(time.Duration(i)**every)))
		job := amqp.Publishing{Body: []byte(takes.String()), DeliveryMode: amqp.Persistent, Timestamp: time.Now()}
		if *endTogether {
			job.Type = together
		}
		receipt, err := channel.PublishWithDeferredConfirmWithContext(ctx, "", queue, false, false, job)
		if err != nil {
			return err
		}
		receipts = append(receipts, receipt)
	}
	for _, receipt := range receipts {
		if !receipt.Wait() {
			return errors.New("the broker did not take a job")
		}
	}
	return nil
}

// awaitEmpty prints the time at which no job waits any more.
func awaitEmpty(ctx context.Context, channel *amqp.Channel, queue string) error {
	for ; ctx.Err() == nil; wait.For(ctx, 100*time.Millisecond) {
		state, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
		if err != nil {
			return err
		}
		if state.Messages == 0 {
			fmt.Println(time.Now().Format(time.RFC3339Nano))
			break
		}
	}
	return ctx.Err()
}
