package drey_test

import (
	"context"
	"encoding/json"
	"expvar"
	"fmt"
	"time"

	"github.com/dreydb/drey"
)

func ExampleDB_UpdateContext() {
	db := exampleStore()
	defer db.Close()

	slow, err := db.Begin(drey.Write)
	check(err)
	defer slow.Rollback()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	fmt.Println(db.UpdateContext(ctx, func(tx drey.Tx) error {
		return tx.Put([]byte("never"), []byte("written"))
	}))
	// Output: context deadline exceeded
}

// A program that serves [net/http.DefaultServeMux] shows these at /debug/vars.
func ExampleDB_Stats_expvar() {
	db := exampleStore("a", "1", "b", "2")
	defer db.Close()

	expvar.Publish("drey", expvar.Func(func() any {
		stats, failure := db.Stats(), ""
		if stats.BackgroundError != nil {
			failure = stats.BackgroundError.Error()
		}
		return struct {
			drey.Stats
			BackgroundError string // JSON would show an error as {}.
		}{stats, failure}
	}))

	var shown struct {
		EstimatedKeys   int
		BackgroundError string
	}
	check(json.Unmarshal([]byte(expvar.Get("drey").String()), &shown))
	fmt.Printf("%+v\n", shown)
	// Output: {EstimatedKeys:2 BackgroundError:}
}
