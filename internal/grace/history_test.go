package grace

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/disk"
)

func open(t *testing.T, folder string) (*History, *disk.DB) {
	db := disk.New(folder, func(err error) { t.Error(err) })
	return NewHistory(db), db
}

var noon = time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC)

func running(h *History) string {
	return fmt.Sprint(h.Running(noon, func(string) bool { return true }, 10))
}

func TestADatabaseOfVersion1OpensWhole(t *testing.T) {
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	h, _ := open(t, folder)
	_, changed := h.Observe(noon, "example.org", Handler{1, 1, time.Hour, nil}, summary(t, gptbot+star))
	if got := running(h); changed || got != "[{example.org [gptbot] 2026-01-01 13:00:00 +0000 UTC}]" {
		t.Errorf("changed: %v; running: %s", changed, got)
	}
}

func TestManyEditsDoNotHideAnEarlyOne(t *testing.T) {
	h, _ := open(t, t.TempDir())
	handler := Handler{1, 1, time.Hour, summary(t, star)}
	var changes []Change
	for n := range 3 * maxChanges {
		changes, _ = h.Observe(noon, "example.org", handler, summary(t, gptbot+star+lines(n, "Allow: /%d")))
	}
	if len(changes) != maxChanges || !changes[0].IsStricterFor("GPTBot", "*") || len(h.summaries) != maxChanges+1 {
		t.Errorf("%d changes, %d summaries", len(changes), len(h.summaries))
	}
}

func TestAFloodOfHostsStaysBoundedOnDiskToo(t *testing.T) {
	folder, rules := t.TempDir(), summary(t, star)
	h, db := open(t, folder)
	h.Observe(noon, "first", Handler{}, summary(t, gptbot))
	for n := range maxHosts + 100 {
		h.Observe(noon, fmt.Sprint(n), Handler{}, rules)
	}
	db.Start()
	db.Close()
	if h, _ = open(t, folder); h.hosts.Len() != maxHosts || len(h.summaries) != 1 {
		t.Errorf("%d hosts, %d summaries", h.hosts.Len(), len(h.summaries))
	}
}

func TestAFloodOfHostsEndsNoGrace(t *testing.T) {
	h, _ := open(t, t.TempDir())
	before, after := summary(t, star), summary(t, gptbot+star)
	handler := Handler{1, 1, time.Hour, after}
	h.Observe(noon, "example.org", Handler{1, 1, time.Hour, before}, after)
	for n := range 2*maxHosts + 10 {
		h.Observe(noon, fmt.Sprint(n), handler, after)
	}
	if running(h) == "[]" {
		t.Error("grace has ended")
	}
	handler.Initial = before // so that each made-up host has a change too
	for n := range maxHosts + 10 {
		h.Observe(noon, fmt.Sprint("changed", n), handler, after)
	}
	if h.hosts.Len() != maxHosts {
		t.Errorf("%d hosts", h.hosts.Len())
	}
}

func TestAnotherProcessDoesNotEndGraceThatItNeverSaw(t *testing.T) {
	folder, after := t.TempDir(), summary(t, gptbot+star)
	one, first := open(t, folder)
	two, second := open(t, folder)
	one.Observe(noon, "example.org", Handler{1, 1, time.Hour, summary(t, star)}, after)
	two.Observe(noon, "example.org", Handler{1, 1, time.Hour, nil}, after)
	_, _ = first.Flush(), second.Flush() // a fault is reported
	if h, _ := open(t, folder); running(h) != running(one) {
		t.Errorf("running: %s", running(h))
	}
}
