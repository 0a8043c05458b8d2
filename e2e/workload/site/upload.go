package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"time"
)

const (
	chunkSize = 1 << 20
	chunks    = 1 << 10
)

func receipt(size int64, sum uint32) string { return fmt.Sprintf("%d bytes, CRC %08x", size, sum) }

func takeUpload(w http.ResponseWriter, r *http.Request) {
	sum := crc32.NewIEEE()
	size, err := io.Copy(sum, r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	fmt.Fprint(w, receipt(size, sum.Sum32()))
}

// upload sends 1 GiB, spread over the stream's length so that it leaves CPU for the rest of the lab.
func upload(ctx context.Context, s stream) error {
	body, writer := io.Pipe()
	sent := make(chan string, 1)
	go func() {
		sum := crc32.NewIEEE()
		size, err := writeChunks(io.MultiWriter(sum, writer), s.length)
		sent <- receipt(size, sum.Sum32())
		writer.CloseWithError(err)
	}()
	reply, err := s.open(ctx, http.MethodPut, "/upload", body)
	if err != nil {
		return err
	}
	defer reply.Close()
	got, err := io.ReadAll(io.LimitReader(reply, 100))
	if err != nil {
		return err
	}
	if want := <-sent; string(got) != want {
		return fmt.Errorf("the app got %q, want %q", got, want)
	}
	return nil
}

func writeChunks(w io.Writer, over time.Duration) (size int64, err error) {
	chunk := make([]byte, chunkSize)
	tick := time.Tick(over / chunks)
	for i := range uint64(chunks) {
		<-tick
		binary.BigEndian.PutUint64(chunk, i)
		if _, err := w.Write(chunk); err != nil {
			return size, err
		}
		size += chunkSize
	}
	return size, nil
}
