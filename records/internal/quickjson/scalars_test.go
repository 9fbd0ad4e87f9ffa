package quickjson

import "testing"

func TestPlainEndStopsAtEveryUnusualByteInEveryPlace(t *testing.T) {
	for _, filler := range []byte(" !#[]~\x7f") {
		for place := range 2*wordBytes + 1 {
			for b := range 256 {
				data := make([]byte, 2*wordBytes+3)
				for i := range data {
					data[i] = filler
				}
				data[place] = byte(b)
				want := place
				if ordinary[b] {
					want = len(data)
				}
				if got := plainEnd(data, 0); got != want {
					t.Fatalf("%q ends at %d, want %d", data, got, want)
				}
			}
		}
	}
}
