// Catalogue keeps software packages, and finds them by name, by tag and by popularity.
//
//	go run ./examples/catalogue
package main

import (
	"errors"
	"fmt"
	"log"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/records"
)

type pkg struct {
	ID        int64
	Name      string
	Tags      []string
	Downloads int
}

var (
	byName      = records.NewIndex("name", func(p pkg) string { return p.Name }).Unique()
	byTag       = records.NewMultiIndex("tag", func(p pkg) []string { return p.Tags })
	byDownloads = records.NewIndex("downloads", func(p pkg) int { return p.Downloads })
	packages    = records.NewAutoTable("packages", func(p *pkg) *int64 { return &p.ID }, byName, byTag, byDownloads)
)

func publish(db *drey.DB, name string, tags ...string) error {
	return db.Update(func(tx drey.Tx) error {
		_, err := packages.Insert(tx.Root(), pkg{Name: name, Tags: tags})
		return err
	})
}

func countDownloads(db *drey.DB, name string, count int) error {
	return db.Update(func(tx drey.Tx) error {
		p, err := byName.Get(tx.Root(), name)
		if err != nil {
			return err
		}
		p.Downloads += count
		return packages.Put(tx.Root(), p)
	})
}

// show prints a query's pages. Each has a transaction of its own, as in a web
// server, which would hand the token to its client.
func show[K any](db *drey.DB, title string, query records.Query[K, pkg]) (err error) {
	for token, number := "", 1; err == nil && (number == 1 || token != ""); number++ {
		err = db.View(func(tx drey.Tx) error {
			page, next, err := query.Page(tx.Root(), token, 2)
			for _, p := range page {
				fmt.Printf("%s, page %d: %s, %d downloads\n", title, number, p.Name, p.Downloads)
			}
			token = next
			return err
		})
	}
	return err
}

func run(db *drey.DB) error {
	err := errors.Join(
		publish(db, "acorn", "parser"), publish(db, "twig", "web", "parser"), publish(db, "moss", "web"),
		countDownloads(db, "moss", 70), countDownloads(db, "acorn", 12),
	)
	if err != nil {
		return err
	}
	err = publish(db, "twig")
	if taken, ok := errors.AsType[*records.UniqueError](err); ok {
		fmt.Printf("a second twig is refused: its %s is taken\n", taken.Index)
	} else if err != nil {
		return err
	}
	return errors.Join(show(db, "popular", byDownloads.Backward()), show(db, "web", byTag.Equal("web")))
}

func main() {
	db, err := drey.Open("", &drey.Options{InMemory: true}) // or a folder, and nil
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(db), db.Close()); err != nil {
		log.Fatal(err)
	}
}
