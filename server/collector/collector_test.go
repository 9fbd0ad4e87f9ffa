package collector

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dreydb/drey"
)

type fixed struct {
	stats drey.Stats
	calls int
}

func (f *fixed) Stats() drey.Stats {
	f.calls++
	return f.stats
}

// scrape returns the metrics that are not zero.
func scrape(t *testing.T, store Store) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(New("app", store))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	for _, family := range families {
		metric := family.GetMetric()[0]
		if value := metric.GetGauge().GetValue() + metric.GetCounter().GetValue(); value != 0 {
			values[family.GetName()] = value
		}
	}
	return values
}

func TestEachFieldOfStatsHasAMetricOfItsOwn(t *testing.T) {
	shownBy := map[string]string{}
	for field := range reflect.TypeFor[drey.Stats]().Fields() {
		var store fixed
		switch value := reflect.ValueOf(&store.stats).Elem().FieldByIndex(field.Index); {
		case value.CanInt():
			value.SetInt(7)
		case value.CanUint():
			value.SetUint(7)
		case field.Type == reflect.TypeFor[time.Time]():
			value.Set(reflect.ValueOf(time.Unix(7, 0)))
		default:
			value.Set(reflect.ValueOf(errors.New("failed")))
		}
		values := scrape(t, &store)
		if len(values) != 1 || store.calls != 1 {
			t.Errorf("%s gives %v, in %d calls of Stats", field.Name, values, store.calls)
		}
		for name := range values {
			if shownBy[name] != "" {
				t.Errorf("%s shows both %s and %s", name, shownBy[name], field.Name)
			}
			shownBy[name] = field.Name
		}
	}
	if values := scrape(t, &fixed{stats: drey.Stats{EstimatedKeys: -1}}); len(values) > 0 {
		t.Errorf("an unknown figure gives %v", values)
	}
}

func TestStoreCanBeScrapedOpenAndClosed(t *testing.T) {
	db, err := drey.Open("", &drey.Options{InMemory: true})
	if err == nil {
		err = db.Put([]byte("key"), nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if values := scrape(t, db); values["app_store_commits_total"] != 1 || values["app_store_estimated_keys"] != 1 {
			t.Errorf("the metrics are %v", values)
		}
		if err := db.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
