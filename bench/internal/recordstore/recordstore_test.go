package recordstore

import "testing"

// A store that kept fewer rules than the others would have less to do.
func TestEveryStoreRefusesWhatIsTaken(t *testing.T) {
	for _, kind := range Kinds() {
		t.Run(kind.Name, func(t *testing.T) {
			s, err := kind.Open(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			first := Item{ID: 1, SKU: "a", Owner: "ada", Updated: 1, Summary: "kettle", Price: 3, InStock: true}
			if err := s.Insert([]Item{first}); err != nil {
				t.Fatal(err)
			}
			for _, taken := range []Item{{ID: 1, SKU: "b"}, {ID: 2, SKU: "a"}} {
				if s.Insert([]Item{{ID: 3, SKU: "c"}, taken}) == nil {
					t.Errorf("it took %+v", taken)
				}
			}
			if page, err := s.Page(0, 10); err != nil || len(page) != 1 || page[0] != first {
				t.Errorf("it has %+v, %v", page, err)
			}
		})
	}
}
