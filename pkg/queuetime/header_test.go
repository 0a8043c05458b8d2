package queuetime

import (
	"testing"
	"time"
)

func arrival() time.Time { return time.UnixMilli(1_700_000_000_375) }

func oneInstant() []string {
	return []string{
		"t=1700000000.125", "1700000000.125", " t=1700000000.125000000000 ", "1700000000125", "t=1700000000125.0",
		"t=1700000000125000", "1700000000125000000",
	}
}

func nonsense() []string {
	return []string{
		"0", "t=0", "t=", "-1700000000", "now", "NaN", "1.7e9", "1700000000.1.2", "1700000000,1700000000",
		"1699990000", "1800000000", "9223372036854775807", "99999999999999999999999",
	}
}

func TestTheSameInstantInEveryUnitGivesTheSameWait(t *testing.T) {
	for _, header := range oneInstant() {
		if wait, ok := waitSince(header, arrival()); !ok || wait != 250*time.Millisecond {
			t.Errorf("%q gave %v, %v", header, wait, ok)
		}
	}
}

func TestAFutureTimeIsNoWait(t *testing.T) {
	if wait, ok := waitSince("t=1700000003.000", arrival()); !ok || wait != 0 {
		t.Errorf("got %v, %v", wait, ok)
	}
}

func TestNonsenseIsNoReading(t *testing.T) {
	for _, header := range nonsense() {
		if wait, ok := waitSince(header, arrival()); ok {
			t.Errorf("%q gave %v", header, wait)
		}
	}
}

func FuzzWaitSince(f *testing.F) {
	for _, header := range append(oneInstant(), nonsense()...) {
		f.Add(header)
	}
	f.Fuzz(func(t *testing.T, header string) {
		wait, ok := waitSince(header, arrival())
		if wait < 0 || wait > plausible || (!ok && wait != 0) {
			t.Errorf("%q gave %v, %v", header, wait, ok)
		}
	})
}
