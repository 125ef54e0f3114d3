package statestore

import (
	"math"
	"time"

	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
)

// Expiry counts the reminders of one lane that wait for a call and expire in the
// minute from At.
type Expiry struct {
	Destination, Region string
	At                  contract.Instant
	// Of Count, so many wait for something else first, such as a retry.
	Count, Waiting int64
	// From and To bound an even spread that has the mean and the variance of their deadlines.
	From, To contract.Instant
}

type expiryKey struct {
	lane   laneKey
	minute uint64
}

// expiryPlace is what one reminder adds to a tally.
type expiryPlace struct {
	expiryKey
	second  int64
	waiting bool
}

var minuteMillis = uint64(time.Minute.Milliseconds())

func expiryPlaceOf(lane laneKey, r *delivery.Record) expiryPlace {
	rank := rankOf(r.Expires)
	return expiryPlace{expiryKey{lane, max(rank/minuteMillis, 1)}, int64(rank % minuteMillis / 1000), r.State != delivery.Eligible}
}

// expiryTally sums the seconds within the minute, and their squares. The first release reads
// and writes the count alone, which leaves the rest unknown until the tally has emptied.
type expiryTally struct {
	count, waiting, seconds, squares int64
	countOnly                        bool
}

func (w *writer) countExpiry(p expiryPlace, by int64) {
	if p.minute == 0 {
		return
	}
	one := expiryTally{count: by, seconds: by * p.second, squares: by * p.second * p.second}
	if p.waiting {
		one.waiting = by
	}
	w.expiries[p.expiryKey] = w.expiries[p.expiryKey].plus(one)
}

func (t expiryTally) plus(o expiryTally) expiryTally {
	return expiryTally{t.count + o.count, t.waiting + o.waiting, t.seconds + o.seconds, t.squares + o.squares, t.countOnly}
}

func (t expiryTally) append(b []byte) []byte {
	b = order.AppendUint64(b, uint64(t.count))
	if t.countOnly {
		return b
	}
	return order.AppendUint64(order.AppendUint64(order.AppendUint64(b, uint64(t.waiting)), uint64(t.seconds)), uint64(t.squares))
}

func readExpiryTally(b []byte) expiryTally {
	at := func(i int) int64 { return int64(order.Uint64(b[8*i:])) }
	if len(b) == 8 {
		return expiryTally{count: at(0), countOnly: true}
	}
	return expiryTally{count: at(0), waiting: at(1), seconds: at(2), squares: at(3)}
}

// addExpiries adds the batch's differences to the shard's tallies, and those to the batch. The shard must be locked.
func (w *writer) addExpiries() {
	s := w.shard
	for key, difference := range w.expiries {
		tally, row := s.expiries[key].plus(difference), order.AppendUint64(key.lane.append(s.table(w.key[:0], tableExpiries)), key.minute)
		if tally.count == 0 {
			delete(s.expiries, key)
			w.put(row, nil)
		} else {
			s.expiries[key] = tally
			w.put(row, tally.append(w.value[:0]))
		}
	}
}

func (s *Shard) loadExpiries() error {
	return s.store.scan(s.table(nil, tableExpiries), nil, func(key, value []byte) error {
		s.expiries[expiryKey{readLane(key), order.Uint64(key[8:])}] = readExpiryTally(value)
		return nil
	})
}

// Expiries returns every count, in no order.
func (s *Shard) Expiries() []Expiry {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := s.store.names
	expiries := make([]Expiry, 0, len(s.expiries))
	for key, t := range s.expiries {
		e := Expiry{
			Destination: names.text(destinationName, key.lane.destination), Region: names.text(regionName, key.lane.region),
			At: contract.Instant(key.minute * minuteMillis), Count: t.count,
		}
		from, to := 0.0, 60.0
		if !t.countOnly {
			mean := float64(t.seconds) / float64(t.count)
			// Each is anywhere within its second, which adds a twelfth to the variance.
			reach := math.Sqrt(3 * (float64(t.squares)/float64(t.count) - mean*mean + 1.0/12))
			e.Waiting, from, to = t.waiting, max(mean+0.5-reach, from), min(mean+0.5+reach, to)
		}
		e.From, e.To = e.At+contract.Instant(math.Round(from*1000)), e.At+contract.Instant(math.Round(to*1000))
		expiries = append(expiries, e)
	}
	return expiries
}
