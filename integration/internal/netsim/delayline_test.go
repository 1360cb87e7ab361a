package netsim

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

func TestDelayIsPaidOnceForManyReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const reads = 1000
		line := newDelayLine(&wire{delay: time.Second})
		start := time.Now()
		go line.fill(t.Context(), iotest.OneByteReader(bytes.NewReader(make([]byte, reads))))
		for i := range reads {
			if _, err := line.next(t.Context()); err != nil || time.Since(start) != time.Second {
				t.Fatalf("read %d came after %v with error %v", i, time.Since(start), err)
			}
		}
		if _, err := line.next(t.Context()); !errors.Is(err, io.EOF) {
			t.Fatalf("got %v, want EOF", err)
		}
	})
}

func TestConnectionsShareTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const each = 500_000
		shared := &wire{delay: time.Second, bitsPerSecond: 8 * each}
		start := time.Now()
		var connections sync.WaitGroup
		for range 2 {
			line := newDelayLine(shared)
			go line.fill(t.Context(), bytes.NewReader(make([]byte, each)))
			connections.Go(func() {
				for got := 0; got < each; {
					data, err := line.next(t.Context())
					if err != nil {
						t.Error(err)
						return
					}
					got += len(data)
				}
			})
		}
		connections.Wait()
		if took := time.Since(start); took != 3*time.Second {
			t.Fatalf("took %v, want a second for each connection and one of delay", took)
		}
	})
}

func TestDataInFlightIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		src := bytes.NewReader(make([]byte, 40<<20))
		go newDelayLine(&wire{delay: time.Second}).fill(ctx, src)
		synctest.Wait()
		if taken := src.Size() - int64(src.Len()); taken != 32<<20 {
			t.Fatalf("%d bytes in flight, want 32 MiB", taken)
		}
	})
}
