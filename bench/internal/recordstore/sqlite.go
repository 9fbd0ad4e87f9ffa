//go:build sqlite

package recordstore

import (
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"modernc.org/sqlite"

	"github.com/dreydb/drey/bench/internal/result"
)

func init() {
	// A commit in WAL mode survives a power cut only with FULL, and on macOS with fullfsync.
	durable := []string{"journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)"}
	tuned := slices.Concat(durable, []string{"locking_mode(EXCLUSIVE)", "cache_size(-131072)", "mmap_size(1073741824)", "wal_autocheckpoint(16384)"})
	for name, pragmas := range map[string][]string{"sqlite": durable, "sqlite-tuned": tuned} {
		settings := "a column for each field, prepared statements, one connection, fdatasync; " + strings.Join(pragmas, ", ")
		Register(Kind{
			Store: result.Store{Name: name, Role: result.Rival, Settings: settings}, Module: "modernc.org/sqlite", Secondary: name == "sqlite",
			Open: func(dir string) (Store, error) { return openSQLite(dir, pragmas) },
		})
	}
}

const (
	sqliteSchema = `
		CREATE TABLE IF NOT EXISTS items (
			id INTEGER PRIMARY KEY, sku TEXT NOT NULL, owner TEXT NOT NULL, updated INTEGER NOT NULL,
			summary TEXT NOT NULL, price INTEGER NOT NULL, in_stock INTEGER NOT NULL);
		CREATE UNIQUE INDEX IF NOT EXISTS by_sku ON items (sku);
		CREATE INDEX IF NOT EXISTS by_owner ON items (owner);
		CREATE INDEX IF NOT EXISTS by_updated ON items (updated)`
	selectItems = "SELECT id, sku, owner, updated, summary, price, in_stock FROM items "
)

type sqliteStore struct {
	db                           *sql.DB
	insert, bySKU, byOwner, page *sql.Stmt
}

func openSQLite(dir string, pragmas []string) (Store, error) {
	if _, err := sqlite.Fdatasync(true); err != nil && !errors.Is(err, sqlite.ErrFdatasyncUnavailable) {
		return nil, err
	}
	db, err := sql.Open("sqlite", filepath.Join(dir, "sqlite.db")+"?"+url.Values{"_pragma": pragmas}.Encode())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	_, err = db.Exec(sqliteSchema)
	prepare := func(query string) (statement *sql.Stmt) {
		if err == nil {
			statement, err = db.Prepare(query)
		}
		return statement
	}
	s := &sqliteStore{
		db:      db,
		insert:  prepare("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?)"),
		bySKU:   prepare(selectItems + "WHERE sku = ?"),
		byOwner: prepare(selectItems + "WHERE owner = ?"),
		// A limit that is a bare parameter makes SQLite plan the statement again at each call.
		page: prepare(selectItems + "WHERE updated >= ? ORDER BY updated LIMIT +?"),
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func insertWith(statement *sql.Stmt, item Item) error {
	_, err := statement.Exec(item.ID, item.SKU, item.Owner, item.Updated, item.Summary, item.Price, item.InStock)
	return err
}

func (s *sqliteStore) Insert(items []Item) error {
	if len(items) == 1 {
		return insertWith(s.insert, items[0]) // A statement is a transaction by itself.
	}
	tx, err := s.db.Begin()
	if err != nil {
		return err
	}
	statement := tx.Stmt(s.insert)
	for _, item := range items {
		if err := insertWith(statement, item); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}

func (s *sqliteStore) BySKU(sku string) (item Item, err error) {
	err = s.bySKU.QueryRow(sku).Scan(columnsOf(&item)...)
	return item, err
}

func (s *sqliteStore) ByOwner(owner string) ([]Item, error) { return appendRows(nil, s.byOwner, owner) }

func (s *sqliteStore) Page(from int64, limit int) ([]Item, error) {
	return appendRows(make([]Item, 0, limit), s.page, from, limit)
}

func columnsOf(item *Item) []any {
	return []any{&item.ID, &item.SKU, &item.Owner, &item.Updated, &item.Summary, &item.Price, &item.InStock}
}

func appendRows(items []Item, query *sql.Stmt, args ...any) ([]Item, error) {
	rows, err := query.Query(args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var item Item
	for columns := columnsOf(&item); rows.Next(); items = append(items, item) {
		if err := rows.Scan(columns...); err != nil {
			return nil, err
		}
	}
	return items, rows.Err()
}

func (s *sqliteStore) Close() error { return s.db.Close() }
