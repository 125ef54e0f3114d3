package dispatch

import "sync/atomic"

// Permit settles the race between a request, on a caller's goroutine, and a cancel
// or a handover, on the loop. Whichever comes first wins, and the other is told at once.
type Permit struct{ state atomic.Int32 }

const (
	unused = iota
	used
	revoked
)

// Revoke forbids the request, and reports whether that was in time.
func (p *Permit) Revoke() bool {
	return p.state.CompareAndSwap(unused, revoked) || p.state.Load() == revoked
}

func (p *Permit) use() bool   { return p.state.CompareAndSwap(unused, used) }
func (p *Permit) valid() bool { return p.state.Load() == unused }
func (p *Permit) renew()      { p.state.Store(unused) }
