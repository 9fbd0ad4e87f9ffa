// Package result is the record of a run, as kept in JSON, and its summary.
package result

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dreydb/drey/bench/internal/system"
)

// Format is the version of the JSON.
const Format = 1

// Run is all that one command measured.
type Run struct {
	Format      int            `json:"format"`
	Command     string         `json:"command"`
	Started     time.Time      `json:"started"`
	Finished    bool           `json:"finished"`
	Seed        uint64         `json:"seed"`
	Rounds      int            `json:"rounds"`
	Machine     system.Machine `json:"machine"`
	Notes       []string       `json:"notes,omitempty"` // what a reader must know of the whole run
	Experiments []*Experiment  `json:"experiments"`
}

// Experiment holds the trials of one experiment.
type Experiment struct {
	Name    string   `json:"name"`
	Summary string   `json:"summary"`
	Sizes   []string `json:"sizes"` // as name=value
	Stores  []Store  `json:"stores"`
	Trials  []Trial  `json:"trials"`
}

// Store describes a column.
type Store struct {
	Name     string `json:"name"`
	Role     Role   `json:"role"`
	Version  string `json:"version,omitempty"`
	Settings string `json:"settings"`
}

// Role is a column's part in a comparison.
type Role string

// The roles. A ratio sets the subject against the best rival, or against the floor.
const (
	Subject Role = "subject"
	Variant Role = "variant"
	Rival   Role = "rival"
	Floor   Role = "floor"
)

// Compare orders roles as their columns are.
func (r Role) Compare(other Role) int {
	order := []Role{Subject, Variant, Rival, Floor}
	return slices.Index(order, r) - slices.Index(order, other)
}

// Trial is one store's go at one case in one round.
type Trial struct {
	Case     string    `json:"case"`
	Store    string    `json:"store"`
	Round    int       `json:"round"`
	Figures  []Figure  `json:"figures,omitempty"`
	Series   []Series  `json:"series,omitempty"`
	Failures []Failure `json:"failures,omitempty"`
}

// Unit says what a number counts.
type Unit string

// The units. More is better for PerSecond, Done and Speedup, and less for the others.
const (
	Nanoseconds Unit = "ns"
	Bytes       Unit = "B"
	Count       Unit = "count"
	Times       Unit = "x"
	PerSecond   Unit = "/s"
	Done        Unit = "done"
	Speedup     Unit = "speedup"
)

// MoreIsBetter reports which way a unit points.
func (u Unit) MoreIsBetter() bool { return u == PerSecond || u == Done || u == Speedup }

// Figure is one measured number.
type Figure struct {
	Row     string  `json:"row"`
	Metric  string  `json:"metric"`
	Unit    Unit    `json:"unit"`
	Value   float64 `json:"value"`
	AtLeast bool    `json:"atLeast,omitempty"` // the harness stopped waiting at Value
	Weaker  bool    `json:"weaker,omitempty"`  // the store promised less than the others
	Detail  bool    `json:"detail,omitempty"`  // left out of short tables
}

// Series is a quantity in the course of a trial.
type Series struct {
	Row    string       `json:"row"`
	Metric string       `json:"metric"`
	Unit   Unit         `json:"unit"`
	Along  string       `json:"along"` // what the first number of a point counts
	Points [][2]float64 `json:"points"`
}

// The metrics that reports look for by name.
const (
	PeakMemory   = "peak memory"
	PeakHeap     = "peak Go heap (Alloc)"
	PeakResident = "peak total RSS"
	P50          = "p50"
	P99          = "p99"
	P999         = "p99.9"
)

// Failure says why some rows of a trial have no figures.
type Failure struct {
	Cause   Cause    `json:"cause"`
	Message string   `json:"message"`
	Rows    []string `json:"rows"`
}

// Summary is one line: the cause, once, and the start of the message.
func (f Failure) Summary() string {
	cause := string(f.Cause) + ": "
	firstLine, _, _ := strings.Cut(f.Message, "\n")
	return cause + strings.TrimPrefix(firstLine, cause)
}

// Cause is a kind of failure, worded for a table cell.
type Cause string

// The causes.
const (
	Refused      Cause = "refused"
	NotAvailable Cause = "not available"
	TimeLimit    Cause = "time limit"
	MemoryLimit  Cause = "memory limit"
	Failed       Cause = "failed"
	Crashed      Cause = "crashed"
	WrongData    Cause = "wrong data"
)

// Save replaces the file at path in one step, so a stopped run leaves whole JSON.
func (r *Run) Save(path string) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append(text, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Load reads a file that Save wrote.
func Load(path string) (*Run, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r Run
	if err := json.Unmarshal(text, &r); err != nil {
		return nil, fmt.Errorf("%s is not the JSON of a run: %w", path, err)
	}
	if r.Format != Format {
		return nil, fmt.Errorf("%s is not the JSON of a run in format %d", path, Format)
	}
	return &r, nil
}
