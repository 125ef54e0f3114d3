package main

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/duebell/duebell/test/drill/check"
)

const sampleEvery = time.Second

// statuses asks the processors for the verdict, as a person on call would.
type statuses struct {
	mu sync.Mutex
	// processors are those that have listened, until they are seen to have ended.
	processors []*process
	samples    []check.Status
}

func (s *statuses) add(p *process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processors = append(s.processors, p)
}

// sample asks each processor in turn until ctx ends. It does not wait for one that is frozen.
func (s *statuses) sample(ctx context.Context) {
	var asking sync.WaitGroup
	defer asking.Wait()
	for turn := 0; sleep(ctx, sampleEvery) == nil; turn++ {
		s.mu.Lock()
		s.processors = slices.DeleteFunc(s.processors, func(p *process) bool { return !p.running() })
		if n := len(s.processors); n > 0 {
			url := s.processors[turn%n].url
			asking.Go(func() { s.ask(url) })
		}
		s.mu.Unlock()
	}
}

func (s *statuses) ask(url string) {
	var answer struct {
		Verdict, Cause string
		Findings       []struct{ Kind string }
	}
	asked := time.Now()
	reply, err := prober.Get(url + "/v1/status")
	if err != nil {
		return
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK || json.NewDecoder(reply.Body).Decode(&answer) != nil {
		return
	}
	sample := check.Status{Asked: asked, Answered: time.Now(), Verdict: answer.Verdict, Cause: answer.Cause}
	for _, f := range answer.Findings {
		sample.Kinds = append(sample.Kinds, f.Kind)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.samples = append(s.samples, sample)
}
