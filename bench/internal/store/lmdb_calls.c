//go:build lmdb

#include <string.h>

#include "lmdb_calls.h"

// finish commits a write transaction if rc is success, and aborts it otherwise.
// Every write transaction begins and finishes within one call from Go, and so on
// one thread, as LMDB's write lock requires.
static int finish(MDB_txn *txn, int rc) {
	if (rc == 0) return mdb_txn_commit(txn);
	mdb_txn_abort(txn);
	return rc;
}

int bench_open(bench_store *s, const char *dir, const char *name, unsigned flags, size_t map_size) {
	MDB_txn *txn;
	int rc = mdb_env_create(&s->env);
	if (rc == 0) rc = mdb_env_set_mapsize(s->env, map_size);
	if (rc == 0 && name) rc = mdb_env_set_maxdbs(s->env, 1);
	if (rc == 0) rc = mdb_env_open(s->env, dir, flags, 0600);
	if (rc == 0) rc = mdb_txn_begin(s->env, NULL, 0, &txn);
	if (rc != 0) return rc;
	return finish(txn, mdb_dbi_open(txn, name, name ? MDB_CREATE : 0, &s->dbi));
}

// append_some commits a bounded number of rows, since a transaction holds its
// pages in memory. It sets done after the last row.
static int append_some(MDB_cursor *from, bench_store *to, int *done) {
	MDB_txn *txn;
	int rc = mdb_txn_begin(to->env, NULL, 0, &txn);
	if (rc != 0) return rc;
	for (size_t bytes = 0; rc == 0 && bytes < 16 << 20;) {
		MDB_val key, value;
		rc = mdb_cursor_get(from, &key, &value, MDB_NEXT);
		if (rc != 0) break;
		bytes += key.mv_size + value.mv_size;
		rc = mdb_put(txn, to->dbi, &key, &value, MDB_APPEND);
	}
	*done = rc == MDB_NOTFOUND;
	return finish(txn, *done ? 0 : rc);
}

int bench_copy(bench_store *from, bench_store *to) {
	MDB_txn *txn;
	MDB_cursor *cursor = NULL;
	int rc = mdb_txn_begin(from->env, NULL, MDB_RDONLY, &txn);
	if (rc != 0) return rc;
	rc = mdb_cursor_open(txn, from->dbi, &cursor);
	for (int done = 0; rc == 0 && !done;) rc = append_some(cursor, to, &done);
	if (cursor) mdb_cursor_close(cursor);
	mdb_txn_abort(txn);
	return rc;
}

// put appends where it can, which fills pages. An append out of order changes nothing.
static int put(bench_store *s, MDB_txn *txn, MDB_val key, MDB_val value) {
	if (s->sorted) {
		MDB_val appended = value;
		int rc = mdb_put(txn, s->dbi, &key, &appended, MDB_APPEND);
		if (rc != MDB_KEYEXIST) return rc;
	}
	return mdb_put(txn, s->dbi, &key, &value, 0);
}

static int apply(bench_store *s, MDB_txn *txn, bench_op op, char *bytes) {
	MDB_val key = {op.key_size, bytes};
	if (!op.remove) return put(s, txn, key, (MDB_val){op.value_size, bytes + op.key_size});
	int rc = mdb_del(txn, s->dbi, &key, NULL);
	return rc == MDB_NOTFOUND ? 0 : rc;
}

int bench_put(bench_store *s, char *key, size_t key_size, char *value, size_t value_size) {
	MDB_txn *txn;
	int rc = mdb_txn_begin(s->env, NULL, 0, &txn);
	if (rc != 0) return rc;
	return finish(txn, put(s, txn, (MDB_val){key_size, key}, (MDB_val){value_size, value}));
}

int bench_write(bench_store *s, const bench_op *ops, size_t count, char *bytes) {
	MDB_txn *txn;
	int rc = mdb_txn_begin(s->env, NULL, 0, &txn);
	if (rc != 0) return rc;
	for (size_t i = 0; i < count && rc == 0; i++) {
		rc = apply(s, txn, ops[i], bytes);
		bytes += ops[i].key_size + ops[i].value_size;
	}
	return finish(txn, rc);
}

int bench_replace(bench_store *s, bench_op op, char *bytes, int existed, size_t old_size) {
	MDB_txn *txn;
	int rc = mdb_txn_begin(s->env, NULL, 0, &txn);
	if (rc != 0) return rc;
	MDB_val key = {op.key_size, bytes}, now;
	rc = mdb_get(txn, s->dbi, &key, &now);
	if (rc != 0 && rc != MDB_NOTFOUND) return finish(txn, rc);
	char *old = bytes + op.key_size + op.value_size;
	int same = existed ? rc == 0 && now.mv_size == old_size && memcmp(now.mv_data, old, old_size) == 0 : rc != 0;
	return finish(txn, same ? apply(s, txn, op, bytes) : BENCH_CHANGED);
}

void bench_end(bench_reader *r) {
	if (r->open) mdb_txn_reset(r->txn);
	r->open = 0;
}

// begin renews the reader's handle, which spares an allocation and the lock on the table of readers.
static int begin(bench_reader *r) {
	bench_end(r);
	int rc = r->txn ? mdb_txn_renew(r->txn) : mdb_txn_begin(r->store->env, NULL, MDB_RDONLY, &r->txn);
	r->open = rc == 0;
	r->count = 0;
	return rc;
}

int bench_get(bench_reader *r, char *key, size_t key_size) {
	int rc = begin(r);
	if (rc == 0) rc = mdb_get(r->txn, r->store->dbi, &(MDB_val){key_size, key}, &r->values[0]);
	r->count = rc == 0;
	return rc == MDB_NOTFOUND ? 0 : rc;
}

int bench_get_many(bench_reader *r, int start, const bench_op *ops, int count, char *bytes) {
	int rc = start ? begin(r) : 0;
	for (int i = 0; i < count && rc == 0; i++) {
		rc = mdb_get(r->txn, r->store->dbi, &(MDB_val){ops[i].key_size, bytes}, &r->values[i]);
		if (rc == MDB_NOTFOUND) {
			r->values[i] = (MDB_val){0, NULL};
			rc = 0;
		}
		bytes += ops[i].key_size;
	}
	return rc;
}

// gather moves the cursor by first, from key, and then forwards.
static int gather(bench_reader *r, MDB_cursor_op first, MDB_val key, int limit) {
	r->count = 0;
	for (MDB_cursor_op move = first; r->count < limit; move = MDB_NEXT) {
		int rc = mdb_cursor_get(r->cursor, &key, &r->values[r->count], move);
		if (rc != 0) return rc == MDB_NOTFOUND ? 0 : rc;
		r->keys[r->count++] = key;
	}
	return 0;
}

int bench_seek(bench_reader *r, char *key, size_t key_size, int limit) {
	int rc = begin(r);
	if (rc != 0) return rc;
	rc = r->cursor ? mdb_cursor_renew(r->txn, r->cursor) : mdb_cursor_open(r->txn, r->store->dbi, &r->cursor);
	if (rc != 0) return rc;
	return gather(r, key_size ? MDB_SET_RANGE : MDB_FIRST, (MDB_val){key_size, key}, limit);
}

int bench_next(bench_reader *r, int limit) { return gather(r, MDB_NEXT, (MDB_val){0, NULL}, limit); }

void bench_discard(bench_reader *r) {
	if (r->cursor) mdb_cursor_close(r->cursor);
	if (r->txn) mdb_txn_abort(r->txn);
	r->cursor = NULL;
	r->txn = NULL;
	r->open = 0;
}
