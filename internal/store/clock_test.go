package store

import (
	"testing"
	"time"
	"unsafe"
)

// stepped returns what time.Now would after the system's clock was set by some seconds: the same monotonic reading with another date.
func stepped(t time.Time, seconds int64) time.Time {
	const secondsShift = 30 // in the first field of a time that has a monotonic reading
	*(*uint64)(unsafe.Pointer(&t)) += uint64(seconds << secondsShift)
	return t
}

func TestAStepOfTheSystemsClockMakesNobodyEarly(t *testing.T) {
	for _, step := range []int64{-3600, -5, 3600} {
		memory, start, pace := NewMemory(10, func(string) {}), time.Now(), Pace{Delay: 10 * time.Second, Burst: 1}
		if got := stepped(start, step).Unix() - start.Unix(); got != step {
			t.Fatalf("the clock moved by %d s, want %d", got, step)
		}
		memory.Take(start, Key{}, pace)
		early := memory.Take(stepped(start.Add(time.Second), step), Key{}, pace)
		inTime := memory.Take(stepped(start.Add(pace.Delay), step), Key{}, pace)
		if early != (Turn{Wait: 9 * time.Second}) || !inTime.Granted {
			t.Errorf("after a step of %d s: %+v, then %+v", step, early, inTime)
		}
	}
}
