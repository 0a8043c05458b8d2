// Command store is rhythm.Daily for the lab's tests, which cannot import it.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	"github.com/waggle/waggle/controller/internal/testkit/rhythm"
)

func main() {
	var daily rhythm.Daily
	dir := flag.String("dir", "", "the history's folder")
	flag.StringVar(&daily.Service, "service", "", "the service's name")
	flag.TextVar(&daily.Next, "next", time.Time{}, "when the load rises next")
	flag.Float64Var(&daily.Before, "before", 0, "the replicas that the load takes before the rise")
	flag.Float64Var(&daily.After, "after", 0, "those that it takes after it")
	flag.Float64Var(&daily.Each, "each", 0, "the cores that one replica carries")
	flag.Parse()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	err := daily.Store(ctx, *dir)
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}
