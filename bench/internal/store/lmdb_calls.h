//go:build lmdb

// These functions each do a whole LMDB transaction, since a call from Go to C
// costs a good part of a Get. Those that return an int return LMDB's codes. None
// keeps a pointer to the bytes that it is given.

#include <lmdb.h>

// bench_store is an environment with its one database.
typedef struct {
	MDB_env *env;
	MDB_dbi dbi;
	int sorted; // It is set if keys are expected in ascending order.
} bench_store;

enum { BENCH_ROWS = 256 };

// bench_reader is a read transaction that is used again and again. It stays open
// after a call, so that what the call found is valid until the next call on it.
typedef struct {
	bench_store *store;
	MDB_txn *txn;
	MDB_cursor *cursor;
	int open;
	int count; // That many of the keys and values are the last call's rows.
	MDB_val keys[BENCH_ROWS], values[BENCH_ROWS];
} bench_reader;

// bench_op gives the sizes of a write, whose key and value follow those of the
// write before it in a buffer.
typedef struct {
	size_t key_size, value_size;
	int remove;
} bench_op;

// BENCH_CHANGED is none of LMDB's codes, and no errno.
enum { BENCH_CHANGED = -1 };

// bench_open uses the main database if name is NULL. Even if it fails, the store must be closed.
int bench_open(bench_store *s, const char *dir, const char *name, unsigned flags, size_t map_size);

// bench_copy appends every row of one store to another, which is empty.
int bench_copy(bench_store *from, bench_store *to);

// bench_put commits one row.
int bench_put(bench_store *s, char *key, size_t key_size, char *value, size_t value_size);

// bench_write commits count writes.
int bench_write(bench_store *s, const bench_op *ops, size_t count, char *bytes);

// bench_replace commits one write, whose bytes are followed by the value that its
// key is expected to have. If the key has another, or if existed is wrong about
// it, nothing is written and the code is BENCH_CHANGED.
int bench_replace(bench_store *s, bench_op op, char *bytes, int existed, size_t old_size);

// bench_get starts a transaction and finds one value, or none.
int bench_get(bench_reader *r, char *key, size_t key_size);

// bench_get_many finds the values of up to BENCH_ROWS keys, in a new transaction
// if start is set. The value of a missing key has no data.
int bench_get_many(bench_reader *r, int start, const bench_op *ops, int count, char *bytes);

// bench_seek starts a transaction and finds up to limit rows from a key on. An
// empty key is before all others. The limit is at most BENCH_ROWS.
int bench_seek(bench_reader *r, char *key, size_t key_size, int limit);

// bench_next finds the rows that follow, in the same transaction.
int bench_next(bench_reader *r, int limit);

// bench_end ends the transaction, if one is open.
void bench_end(bench_reader *r);

// bench_discard releases all that the reader holds of its store.
void bench_discard(bench_reader *r);
