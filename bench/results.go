package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// results holds the latest measurement of each row. A row is replaced whole, so
// a ratio never mixes runs that were not interleaved.
type results struct {
	dir  string
	rows map[string]*row
}

type row struct {
	Work     string               `json:"work"`
	Date     string               `json:"date"`
	Hardware string               `json:"hardware"`
	Scale    float64              `json:"scale"`
	Runs     int                  `json:"runs"`
	Checks   []check              `json:"checks"`
	Samples  map[string][]float64 `json:"samples"`
}

// A check is one figure beside its target. It has none if Bound is empty.
type check struct {
	What   string  `json:"what"`
	Value  float64 `json:"value"`
	Unit   string  `json:"unit"`
	Bound  string  `json:"bound"`
	Target float64 `json:"target"`
	Met    bool    `json:"met"`
	Detail string  `json:"detail"`
}

func (l *lab) row(format string, args ...any) *row {
	return &row{
		Work: fmt.Sprintf(format, args...), Date: time.Now().Format(time.DateOnly), Hardware: hardware(),
		Scale: l.scale, Runs: l.runs, Samples: map[string][]float64{},
	}
}

func (r *row) add(series string, value float64) {
	r.Samples[series] = append(r.Samples[series], math.Round(value*1000)/1000)
}

// median is 0 for a series that was not measured.
func (r *row) median(series string) float64 { return quantile(r.Samples[series], 0.5) }

func (r *row) worst(series string) float64 { return quantile(r.Samples[series], 1) }

// atLeast checks a ratio.
func (r *row) atLeast(what string, value, target float64, detail string) {
	r.Checks = append(r.Checks, check{what, value, "×", "at least", target, value >= target, detail})
}

func (r *row) atMost(what string, value, target float64, unit, detail string) {
	r.Checks = append(r.Checks, check{what, value, unit, "at most", target, value <= target, detail})
}

func (r *row) figure(what string, value float64, unit, detail string) {
	r.Checks = append(r.Checks, check{What: what, Value: value, Unit: unit, Detail: detail})
}

// quantile interpolates between the nearest ranks.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	rank := q * float64(len(sorted)-1)
	below, above := sorted[int(rank)], sorted[int(math.Ceil(rank))]
	return below + (above-below)*(rank-math.Floor(rank))
}

func openResults(dir string) (*results, error) {
	book := &results{dir: dir, rows: map[string]*row{}}
	path := filepath.Join(dir, "results.json")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return book, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &book.rows)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return book, nil
}

// put saves at once, so that an interrupted benchmark keeps its finished rows.
func (b *results) put(name string, r *row) error {
	b.rows[name] = r
	return b.save()
}

func (b *results) save() error {
	if len(b.rows) == 0 {
		return nil
	}
	text, err := json.MarshalIndent(b.rows, "", "  ")
	if err != nil {
		return err
	}
	write := func(name, text string) error { return os.WriteFile(filepath.Join(b.dir, name), []byte(text), 0o644) }
	return errors.Join(os.MkdirAll(b.dir, 0o755),
		write("results.json", string(text)+"\n"), write("results.md", b.markdown()), write("results.svg", b.chart()))
}
