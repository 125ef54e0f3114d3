package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"
)

var (
	replyOK     = []byte("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
	replyFailed = []byte("HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n")
	replyPoison = []byte("HTTP/1.1 500 Internal Server Error\r\nContent-Length: 0\r\n\r\n")
)

type answer int

const (
	accept answer = iota
	fail
	poison
	hang
)

// behaviour is how the receiver treats a batch. The zero value accepts at once.
type behaviour struct {
	delay  time.Duration
	answer func(index int) answer
	// names gives each accepted call a messageID, as a provider does.
	names bool
}

func messageID(number, index int) string {
	return fmt.Sprintf("SM%016x", mix(^(uint64(number)<<32 | uint64(index))))
}

func always(a answer) behaviour { return behaviour{answer: func(int) answer { return a }} }

func (b behaviour) answerFor(index int) answer {
	if b.answer == nil {
		return accept
	}
	return b.answer(index)
}

// A tally is what the receiver has seen of one batch.
type tally struct {
	behaviour
	wanted int           // reminders that will be accepted
	done   chan struct{} // closed when all of those have been

	mu       sync.Mutex
	at       []int64 // by index: the first call, in Unix nanoseconds
	accepted []int64 // the same for accepted reminders, in order of arrival
	repeats  int
	calls    int // whatever the answer
}

func (t *tally) record(index int) answer {
	a := t.answerFor(index)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls++
	if t.at[index] != 0 {
		if a == accept {
			t.repeats++
		}
		return a
	}
	t.at[index] = time.Now().UnixNano()
	if a == accept {
		if t.accepted = append(t.accepted, t.at[index]); len(t.accepted) == t.wanted {
			close(t.done)
		}
	}
	return a
}

func (t *tally) counts() (accepted, repeats int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.accepted), t.repeats
}

// seen is a tally at one moment, which may be before its batch is done.
type seen struct {
	at, accepted []int64
	calls        int
	end          time.Time // of the last call if every reminder was accepted, or else the moment itself
}

func (t *tally) snapshot() seen {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := seen{slices.Clone(t.at), slices.Clone(t.accepted), t.calls, time.Now()}
	if len(t.at) > 0 && len(t.accepted) == len(t.at) {
		s.end = time.Unix(0, slices.Max(t.accepted))
	}
	return s
}

// delays returns the milliseconds from each reminder's own time to its call, or to the end if it had none.
func (s seen) delays(from func(index int) time.Time) []float64 {
	each := make([]float64, len(s.at))
	for i, at := range s.at {
		each[i] = millis(time.Unix(0, cmp.Or(at, s.end.UnixNano())).Sub(from(i)))
	}
	return each
}

// The receiver speaks just enough HTTP/1.1 for a POST with a Content-Length. It
// shares the cores with what is measured, and net/http's cost per call would
// pull every ratio towards 1.
type receiver struct {
	listener net.Listener
	tallies  sync.Map // by batch number
}

func listen() (*receiver, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &receiver{listener: listener}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(conn)
		}
	}()
	return r, nil
}

func (r *receiver) url() string { return "http://" + r.listener.Addr().String() + "/hook" }

// expect starts counting a batch. Calls for one that was never expected are accepted and ignored.
func (r *receiver) expect(b batch, how behaviour) *tally {
	t := &tally{
		behaviour: how, done: make(chan struct{}),
		at: make([]int64, b.size), accepted: make([]int64, 0, b.size),
	}
	for i := range b.size {
		if how.answerFor(i) == accept {
			t.wanted++
		}
	}
	r.tallies.Store(b.number, t)
	return t
}

func (r *receiver) serve(conn net.Conn) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	for {
		number, index, err := readCall(in)
		if err != nil {
			return
		}
		reply := replyOK
		found, _ := r.tallies.Load(number)
		if t, ok := found.(*tally); ok && index < len(t.at) {
			switch t.record(index) {
			case hang:
				_, _ = io.Copy(io.Discard, in) // until the caller gives up
				return
			case fail:
				reply = replyFailed
			case poison:
				reply = replyPoison
			case accept:
				time.Sleep(t.delay)
				if t.names {
					body := `{"id":"` + messageID(number, index) + `"}`
					reply = fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
				}
			}
		}
		if _, err := conn.Write(reply); err != nil {
			return
		}
	}
}

// readCall reads one request, and returns the batch and index in its Idempotency-Key.
func readCall(in *bufio.Reader) (number, index int, err error) {
	length := 0
	for err == nil {
		var line []byte
		if line, err = in.ReadSlice('\n'); err != nil {
			break
		}
		if len(line) <= len("\r\n") {
			_, err = in.Discard(length)
			break
		}
		name, value, _ := bytes.Cut(line, []byte(":"))
		switch {
		case bytes.EqualFold(name, []byte("content-length")):
			length, err = strconv.Atoi(string(bytes.TrimSpace(value)))
		case bytes.EqualFold(name, []byte("idempotency-key")):
			_, rest, _ := bytes.Cut(bytes.TrimSpace(value), []byte("-"))
			first, second, _ := bytes.Cut(rest, []byte("-"))
			if number, err = strconv.Atoi(string(first)); err == nil {
				index, err = strconv.Atoi(string(second))
			}
		}
	}
	return number, index, err
}
