package lend_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/lend"
	"github.com/dreydb/drey/internal/parttest"
)

// read copies b, and returns the error for any fault.
func read(b []byte) (text string, err error) {
	err = fault.Guard(func() error {
		text = string(b)
		return nil
	})
	return text, err
}

func newLoans(t *testing.T) *lend.Loans {
	loans := new(lend.Loans)
	t.Cleanup(loans.Revoke)
	return loans
}

func TestLoansOfAnySizeAreSeparateCopies(t *testing.T) {
	loans := newLoans(t)
	sizes := []int{0, 1, 5000, 255 << 10, 600 << 10, 3}
	var lent [][]byte
	for i, size := range sizes {
		original := bytes.Repeat([]byte{byte(i)}, size)
		lent = append(lent, loans.Lend(original))
		clear(original)
	}
	for i, size := range sizes {
		parttest.Equal(t, fmt.Sprint("loan ", i, " is intact"), bytes.Equal(lent[i], bytes.Repeat([]byte{byte(i)}, size)), true)
		parttest.Equal(t, "room to append", cap(lent[i]), size)
	}
}

func TestWritingToLentBytesFaults(t *testing.T) {
	lent := newLoans(t).Lend([]byte("100"))
	parttest.WantError(t, fault.Guard(func() error {
		lent[0] = '9'
		return nil
	}), lend.ErrMisused)
	parttest.Equal(t, "the bytes", string(lent), "100")
}

func TestRevokedBytesStayOutOfReachWhileOthersAreLent(t *testing.T) {
	loans := newLoans(t)
	kept, revoked := newLoans(t).Lend([]byte("kept")), loans.Lend([]byte("revoked"))
	loans.Revoke()
	loans.Lend([]byte("the next transaction's"))
	_, err := read(revoked)
	parttest.WantError(t, err, lend.ErrMisused)
	text, err := read(kept)
	parttest.Must(t, err)
	parttest.Equal(t, "another transaction's bytes", text, "kept")
}

func TestRevokedPagesAreUsedAgainAndHeldOnesAreNot(t *testing.T) {
	const moreThanTheRegionHolds = 5000
	loans, kept := newLoans(t), newLoans(t).Lend([]byte("kept"))
	original := []byte("other")
	for range moreThanTheRegionHolds {
		parttest.Equal(t, "the loan is a copy", &loans.Lend(original)[0] != &original[0], true)
		loans.Revoke()
	}
	text, err := read(kept)
	parttest.Must(t, err)
	parttest.Equal(t, "the bytes that were held throughout", text, "kept")
}
