package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Without cgo, the store's cache is on the Go heap, and the collector would let
// the heap grow to twice that. But the cache has no pointers and costs nothing to
// mark, so the room for garbage need not grow with it. It does grow with what has
// pointers, such as the managed destinations, or each call would pay for their number.
const (
	headroomBytes   = 64 << 20
	leastGCPercent  = 25
	smallestLiveSet = 16 << 20
)

func gcPercentFor(live, toMark uint64) int {
	return max(int(100*max(headroomBytes, min(toMark, live))/max(live, smallestLiveSet)), leastGCPercent)
}

// paceCollector sets the collector's target anew after each cycle, unless GOGC does.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(gcPercentFor(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
