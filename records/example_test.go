package records_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/records"
)

type Book struct {
	ID     int64
	ISBN   string
	Title  string
	Author string
	Year   int
	Tags   []string
}

var (
	byISBN   = records.NewIndex("isbn", func(b Book) string { return b.ISBN }).Unique()
	byTag    = records.NewMultiIndex("tag", func(b Book) []string { return b.Tags })
	byAuthor = records.NewIndex("author", func(b Book) records.Pair[string, int] { return records.PairOf(b.Author, b.Year) })
	books    = records.NewAutoTable("books", bookID, byISBN, byTag, byAuthor)
)

func bookID(b *Book) *int64 { return &b.ID }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// openLibrary returns a store in memory that has four books.
func openLibrary() *drey.DB {
	db, err := drey.Open("", &drey.Options{InMemory: true})
	check(err)
	check(db.Update(func(tx drey.Tx) error {
		for _, book := range []Book{
			{ISBN: "1", Title: "Emma", Author: "Austen", Year: 1815, Tags: []string{"novel"}},
			{ISBN: "2", Title: "Persuasion", Author: "Austen", Year: 1817, Tags: []string{"novel", "sea"}},
			{ISBN: "3", Title: "Sense and Sensibility", Author: "Austen", Year: 1811, Tags: []string{"novel"}},
			{ISBN: "4", Title: "Moby-Dick", Author: "Melville", Year: 1851, Tags: []string{"novel", "sea"}},
		} {
			if _, err := books.Insert(tx.Root(), book); err != nil {
				return err
			}
		}
		return nil
	}))
	return db
}

func Example() {
	db := openLibrary()
	defer db.Close()

	check(db.Update(func(tx drey.Tx) error {
		emma, err := byISBN.Get(tx.Root(), "1")
		if err != nil {
			return err
		}
		return books.Update(tx.Root(), emma.ID, func(b *Book) error {
			b.Tags = append(b.Tags, "comedy")
			return nil
		})
	}))
	check(db.View(func(tx drey.Tx) error {
		for book, err := range byTag.Equal("comedy").All(tx.Root()) {
			if err != nil {
				return err
			}
			fmt.Println(book.ID, book.Title)
		}
		return nil
	}))
	// Output: 1 Emma
}

func ExampleUniqueError() {
	db := openLibrary()
	defer db.Close()

	err := db.Update(func(tx drey.Tx) error {
		_, err := books.Insert(tx.Root(), Book{ISBN: "4", Title: "The Whale"})
		return err
	})
	if taken, ok := errors.AsType[*records.UniqueError](err); ok {
		fmt.Println(taken.Index)
		fmt.Println(taken)
	}
	// Output:
	// isbn
	// records: record (5) of table "books" cannot have ("4") in the unique index "isbn", since record (4) has it
}

func ExampleWithin() {
	db := openLibrary()
	defer db.Close()

	check(db.View(func(tx drey.Tx) error {
		for book, err := range records.Within(byAuthor.Query, "Austen").From(1812).Backward().All(tx.Root()) {
			if err != nil {
				return err
			}
			fmt.Println(book.Year, book.Title)
		}
		return nil
	}))
	// Output:
	// 1817 Persuasion
	// 1815 Emma
}

func ExampleQuery_Page() {
	db := openLibrary()
	defer db.Close()

	for token, more := "", true; more; more = token != "" {
		check(db.View(func(tx drey.Tx) error {
			page, next, err := byTag.Equal("novel").Page(tx.Root(), token, 3)
			fmt.Println(len(page), "books")
			token = next
			return err
		}))
	}
	// Output:
	// 3 books
	// 1 books
}

func ExampleTable_Build() {
	db := openLibrary()
	defer db.Close()

	// A later version of the program finds books by title, and in no other way.
	byTitle := records.NewIndex("title", func(b Book) string { return b.Title })
	books := records.NewAutoTable("books", bookID, byTitle)
	check(db.Update(func(tx drey.Tx) error {
		return errors.Join(books.DropIndex(tx.Root(), "isbn"), books.DropIndex(tx.Root(), "tag"), books.DropIndex(tx.Root(), "author"))
	}))
	check(books.Build(context.Background(), db))

	check(db.View(func(tx drey.Tx) error {
		book, err := byTitle.From("M").First(tx.Root())
		fmt.Println(book.Title)
		return err
	}))
	// Output: Moby-Dick
}
