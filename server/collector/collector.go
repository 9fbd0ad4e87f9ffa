// Package collector shows a store's [drey.Stats] to Prometheus, as dreyd does.
//
//	prometheus.MustRegister(collector.New("myapp", db))
//
// It links neither gRPC nor Raft into a program.
package collector

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/dreydb/drey"
)

// Store is what is measured, such as a [*drey.DB].
type Store interface{ Stats() drey.Stats }

// New returns a collector that calls store.Stats once for each scrape. Its metrics
// are named namespace_store_disk_bytes and so on. To tell several stores apart, give
// each a label with [prometheus.WrapRegistererWith].
func New(namespace string, store Store) prometheus.Collector {
	c := &collector{store: store}
	for _, f := range figures(drey.Stats{}) {
		c.descriptions = append(c.descriptions, prometheus.NewDesc(prometheus.BuildFQName(namespace, "store", f.name), f.help, nil, nil))
	}
	return c
}

type collector struct {
	store Store
	// descriptions has one for each figure, in order.
	descriptions []*prometheus.Desc
}

func (c *collector) Describe(to chan<- *prometheus.Desc) {
	for _, description := range c.descriptions {
		to <- description
	}
}

func (c *collector) Collect(to chan<- prometheus.Metric) {
	for i, f := range figures(c.store.Stats()) {
		if f.value < 0 { // It is not known.
			continue
		}
		metric, err := prometheus.NewConstMetric(c.descriptions[i], f.kind, f.value)
		if err != nil {
			metric = prometheus.NewInvalidMetric(c.descriptions[i], err)
		}
		to <- metric
	}
}

type figure struct {
	name, help string
	kind       prometheus.ValueType
	value      float64
}

func figures(s drey.Stats) []figure {
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	var failing float64
	if s.BackgroundError != nil {
		failing = 1
	}
	return []figure{
		{"failing", "1 while the store reports a failure.", gauge, failing},
		{"disk_bytes", "The size of the store's files.", gauge, float64(s.DiskBytes)},
		{"garbage_bytes", "The part of that which waits to be reclaimed.", gauge, float64(s.GarbageBytes)},
		{"memory_bytes", "The store's own memory.", gauge, float64(s.MemoryBytes)},
		{"pinned_bytes", "Memory held by snapshots and watches.", gauge, float64(s.PinnedBytes)},
		{"open_transactions", "Open transactions.", gauge, float64(s.OpenTransactions)},
		{"oldest_transaction_seconds", "The age of the oldest open transaction.", gauge, s.OldestTransaction.Seconds()},
		{"estimated_keys", "About how many keys there are.", gauge, float64(s.EstimatedKeys)},
		{"runs", "Sorted runs that a read may look in.", gauge, float64(s.Runs)},
		{"tables", "Table files.", gauge, float64(s.Tables)},
		{"value_files", "Files of large values.", gauge, float64(s.ValueFiles)},

		{"commits_total", "Commits that wrote.", counter, float64(s.Commits)},
		{"commit_seconds_total", "How long those took.", counter, s.CommitTime.Seconds()},
		{"slowest_commit_seconds", "The longest commit of the last one to two minutes.", gauge, s.SlowestCommit.Seconds()},
		{"syncs_total", "Syncs that commits shared.", counter, float64(s.Syncs)},
		{"sync_seconds_total", "How long those took.", counter, s.SyncTime.Seconds()},
		{"slowest_sync_seconds", "The longest sync of the last one to two minutes.", gauge, s.SlowestSync.Seconds()},
		{"conflicts_total", "Optimistic commits that were refused.", counter, float64(s.Conflicts)},
		{"write_delay_seconds_total", "How long writers waited for merges.", counter, s.WriteDelay.Seconds()},

		{"history_seconds", "How long commits are kept for feeds.", gauge, s.History.Seconds()},
		{"history_bytes", "About how much is kept, before compression.", gauge, float64(s.HistoryBytes)},
		{"history_after_version", "The least version that a feed can start after.", gauge, float64(s.HistoryAfter)},
		{"history_since_timestamp_seconds", "The time of the oldest commit that is kept, or 0.", gauge, float64(max(s.HistorySince.Unix(), 0))},

		{"flushes_total", "Flushes.", counter, float64(s.Flushes)},
		{"merges_total", "Steps of merges.", counter, float64(s.Merges)},
		{"written_bytes_total", "Bytes written to any file.", counter, float64(s.BytesWritten)},
		{"cache_hits_total", "Reads of encrypted or unmapped blocks that the cache served, by a sample.", counter, float64(s.CacheHits)},
		{"cache_misses_total", "Those that it lacked.", counter, float64(s.CacheMisses)},
	}
}
