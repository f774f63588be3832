package robots

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	requestsMetric = prometheus.NewDesc("caddy_robots_requests_total",
		"Requests by verdict, class of client, and catalogued name or other.", []string{"verdict", "class", "bot"}, nil)
	bansMetric          = prometheus.NewDesc("caddy_robots_active_bans", "Bans in force.", nil, nil)
	heldMetric          = prometheus.NewDesc("caddy_robots_held_requests", "Requests that wait for their turn or are in a tarpit.", nil, nil)
	loadFailuresMetric  = prometheus.NewDesc("caddy_robots_load_failures_total", "Loads of a robots.txt that failed or were over the limits.", nil, nil)
	storeFailuresMetric = prometheus.NewDesc("caddy_robots_store_failures_total", "Failures of the bans on disk and of the shared store.", nil, nil)
)

// metrics reads the state when it is scraped. Each configuration has a new registry, and the counts go on.
type metrics struct{ *state }

// Describe implements [prometheus.Collector].
func (metrics) Describe(out chan<- *prometheus.Desc) {
	for _, metric := range []*prometheus.Desc{requestsMetric, bansMetric, heldMetric, loadFailuresMetric, storeFailuresMetric} {
		out <- metric
	}
}

// Collect implements [prometheus.Collector].
func (m metrics) Collect(out chan<- prometheus.Metric) {
	for labels, count := range m.totals.All() {
		if metric, err := prometheus.NewConstMetric(requestsMetric, prometheus.CounterValue, float64(count), labels.Verdict, labels.Class, labels.Bot); err == nil {
			out <- metric // unless the owner's name for a bot is not UTF-8
		}
	}
	out <- prometheus.MustNewConstMetric(bansMetric, prometheus.GaugeValue, float64(len(m.enforced.Bans.InForce(time.Now()))))
	out <- prometheus.MustNewConstMetric(heldMetric, prometheus.GaugeValue, float64(m.heldRequests()))
	out <- prometheus.MustNewConstMetric(loadFailuresMetric, prometheus.CounterValue, float64(m.loadFailures.Load()))
	out <- prometheus.MustNewConstMetric(storeFailuresMetric, prometheus.CounterValue, float64(m.storeFailures.Load()))
}
