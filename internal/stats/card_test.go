package stats

import (
	"testing"
	"time"
)

func TestSlowRequestsDoNotHideTheBusiestMinute(t *testing.T) {
	var c card
	for n := range 30 {
		c.countMinute(time.Unix(600, 0))
		c.countMinute(time.Unix(int64(599-n%2*60), 0))
	}
	if c.busiest != 30 {
		t.Errorf("got %d", c.busiest)
	}
}
