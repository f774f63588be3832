package source

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyrobots/caddy-robots/robotstxt"
)

func newLoader(c *Cache, server string, additions Additions) *Loader {
	return c.NewLoader(Settings{Server: server, Additions: additions, Refresh: 10 * time.Second, OnNew: func(string, *File) {}, OnChange: func(string, *File) {}, OnFailure: func(string, *File, error) {}})
}

func answering(body string, err error, calls *int) func() Load {
	return func() Load {
		*calls++
		return func(context.Context) ([]byte, error) { return []byte(body), err }
	}
}

var patient = Wait{First: LoadTimeout}

func TestASlowDiskHoldsPeopleOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loader, start := newLoader(NewCache(), "", Additions{}), time.Now()
		slow := func() Load {
			return func(context.Context) ([]byte, error) { time.Sleep(time.Second); return nil, nil }
		}
		for range 3 {
			loader.Get(t.Context(), time.Now(), "robots.txt", Wait{Refresh: 20 * time.Millisecond}, slow)
		}
		if waited := time.Since(start); waited != 20*time.Millisecond {
			t.Errorf("waited %s", waited)
		}
		time.Sleep(time.Second)
	})
}

func TestNobodyWaitsForLint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loader, start := newLoader(NewCache(), "site", Additions{}), time.Now()
		loader.OnNew = func(string, *File) { time.Sleep(time.Second) }
		if file, _ := loader.Get(t.Context(), start, "a", patient, answering("", nil, new(int))); file == nil || time.Since(start) > 0 {
			t.Errorf("got %v after %s", file, time.Since(start))
		}
		time.Sleep(time.Second)
	})
}

func TestAFailingSiteIsAskedSoonAndThenLessAndLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loader, seconds := newLoader(NewCache(), "site", Additions{}), []int{}
		for second := range 1200 {
			calls := 0
			if loader.Get(t.Context(), time.Now(), "a", patient, answering("", errors.New("502"), &calls)); calls > 0 {
				seconds = append(seconds, second)
			}
			time.Sleep(time.Second)
		}
		if !slices.Equal(seconds, []int{0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811, 1111}) {
			t.Errorf("asked at %v", seconds)
		}
	})
}

func TestEqualBytesAreCompiledOnce(t *testing.T) {
	cache, body := NewCache(), []byte("User-agent: *\nDisallow: /")
	one, _ := newLoader(cache, "", Additions{}).Preload("a", body)
	two, _ := newLoader(cache, "site", Additions{}).Get(t.Context(), time.Now(), "b", patient, answering(string(body), nil, new(int)))
	other, _ := newLoader(cache, "", Additions{Trap: "/t/"}).Preload("a", body)
	if one != two || one == other {
		t.Errorf("got %p, %p and %p", one, two, other)
	}
}

func TestACacheThatIsTooSmallLoadsOnlyNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loader, calls, judged := newLoader(NewCache(), "", Additions{}), 0, 0
		comment := strings.Repeat("#", robotstxt.MaxSize-9)
		get := func(n int, wait Wait) *File {
			file, _ := loader.Get(t.Context(), time.Now(), strconv.Itoa(n), wait, func() Load {
				return answering(comment+strconv.Itoa(n), nil, &calls)()
			})
			return file
		}
		const hosts, held = 12, 7 // each holds its bytes and its text
		for n := range 10 * hosts {
			if get(n%hosts, patient) != nil {
				judged++
			}
		}
		if calls != held+1 || judged < 10*held {
			t.Errorf("%d loads, and %d requests had a file", calls, judged)
		}
		if get(hosts, Wait{Refresh: LoadTimeout, ToServe: true}) == nil {
			t.Error("the file is not served")
		}
	})
}
