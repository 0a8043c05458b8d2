package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// backend is a job queue behind its real client. A job holds how long it takes.
type backend interface {
	// add also creates the queue.
	add(ctx context.Context, count int, takes string) error
	// work does one job at a time, until an error or the end of the context.
	work(ctx context.Context) error
}

// useBackend takes "add COUNT DURATION" or "work".
func useBackend(ctx context.Context, b backend, args []string) error {
	if len(args) == 3 && args[0] == "add" {
		count, err := strconv.Atoi(args[1])
		if err != nil {
			return err
		}
		return b.add(ctx, count, args[2])
	} else if len(args) != 1 || args[0] != "work" {
		return errors.New("want add COUNT DURATION, or work")
	}
	// A worker outlives its server, so that its task does too.
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		fmt.Fprintln(os.Stderr, "workload:", b.work(ctx))
	}
	return nil
}

func spend(takes string) error {
	d, err := time.ParseDuration(takes)
	time.Sleep(d)
	return err
}

type riverTable string

type nap struct{ Takes string }

func (nap) Kind() string { return "nap" }

func (url riverTable) client(ctx context.Context, config *river.Config, use func(*riverpgxv5.Driver, *river.Client[pgx.Tx]) error) error {
	pool, err := pgxpool.New(ctx, string(url))
	if err != nil {
		return err
	}
	defer pool.Close()
	driver := riverpgxv5.New(pool)
	client, err := river.NewClient(driver, config)
	if err != nil {
		return err
	}
	return use(driver, client)
}

func (url riverTable) add(ctx context.Context, count int, takes string) error {
	return url.client(ctx, &river.Config{}, func(driver *riverpgxv5.Driver, client *river.Client[pgx.Tx]) error {
		migrator, err := rivermigrate.New(driver, nil)
		if err == nil {
			_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		}
		if err == nil && count > 0 {
			_, err = client.InsertMany(ctx, slices.Repeat([]river.InsertManyParams{{Args: nap{takes}}}, count))
		}
		return err
	})
}

func (url riverTable) work(ctx context.Context) error {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[nap]) error { return spend(job.Args.Takes) }))
	config := &river.Config{Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1}}}
	return url.client(ctx, config, func(_ *riverpgxv5.Driver, client *river.Client[pgx.Tx]) error {
		if err := client.Start(ctx); err != nil {
			return err
		}
		<-client.Stopped()
		return ctx.Err()
	})
}

type jetStream string

func (url jetStream) client(ctx context.Context, use func(jetstream.JetStream, jetstream.Consumer) error) error {
	conn, err := nats.Connect(string(url))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err == nil {
		_, err = js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{Name: "jobs"})
	}
	if err != nil {
		return err
	}
	consumer, err := js.CreateOrUpdateConsumer(ctx, "jobs", jetstream.ConsumerConfig{Durable: "workers", AckWait: time.Hour})
	if err != nil {
		return err
	}
	return use(js, consumer)
}

func (url jetStream) add(ctx context.Context, count int, takes string) error {
	return url.client(ctx, func(js jetstream.JetStream, _ jetstream.Consumer) (err error) {
		for i := 0; i < count && err == nil; i++ {
			_, err = js.Publish(ctx, "jobs", []byte(takes))
		}
		return err
	})
}

func (url jetStream) work(ctx context.Context) error {
	return url.client(ctx, func(_ jetstream.JetStream, consumer jetstream.Consumer) (err error) {
		for err == nil || errors.Is(err, nats.ErrTimeout) {
			var job jetstream.Msg
			if job, err = consumer.Next(jetstream.FetchMaxWait(time.Second)); err == nil {
				err = errors.Join(spend(string(job.Data())), job.DoubleAck(context.WithoutCancel(ctx)))
			}
			err = cmp.Or(ctx.Err(), err)
		}
		return err
	})
}

type redisStream struct{ *redis.Client }

func (r redisStream) add(ctx context.Context, count int, takes string) (err error) {
	if err := r.XGroupCreateMkStream(ctx, "jobs", "workers", "0").Err(); err != nil && !redis.HasErrorPrefix(err, "BUSYGROUP") {
		return err
	}
	for i := 0; i < count && err == nil; i++ {
		err = r.XAdd(ctx, &redis.XAddArgs{Stream: "jobs", Values: []string{"takes", takes}}).Err()
	}
	return err
}

func (r redisStream) work(ctx context.Context) error {
	name, err := os.Hostname()
	for err == nil || errors.Is(err, redis.Nil) {
		var read []redis.XStream
		read, err = r.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "workers", Consumer: name, Streams: []string{"jobs", ">"}, Count: 1, Block: time.Second}).Result()
		if err == nil {
			job := read[0].Messages[0]
			err = errors.Join(spend(fmt.Sprint(job.Values["takes"])), r.XAck(context.WithoutCancel(ctx), "jobs", "workers", job.ID).Err())
		}
	}
	return err
}
