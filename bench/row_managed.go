package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	mathrand "math/rand/v2"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A clientele is a running deployment with so many managed destinations, d0 and so on.
type clientele struct {
	trial
	series string
	size   int
	client *http.Client
}

// managedDestinations measures two deployments by turns, so that the machine's drift is in both.
func managedDestinations(ctx context.Context, l *lab) error {
	few, many := l.count(1_000), l.count(100_000)
	r := l.row("%s managed destinations against %s", number(float64(many)), number(float64(few)))
	err := l.withClientele(ctx, r, "few", few, func(small clientele) error {
		return l.withClientele(ctx, r, "many", many, func(large clientele) (err error) {
			for run := 0; run < l.runs && err == nil; run++ {
				err = timeRequests(r, small, large)
			}
			for run := 0; run < 2*l.runs && err == nil; run++ {
				err = []clientele{small, large}[run%2].timeCalls(ctx, r, many)
			}
			for _, c := range []clientele{small, large} {
				r.add(c.series+" peak", procKB(fmt.Sprintf("/proc/%d/status", c.pid()), "VmHWM")/1000)
				for _, path := range []string{"/v1/status", "/metrics", "/v1/reminders", "/v1/destinations/d1"} {
					began := time.Now()
					err = cmp.Or(err, c.request(http.MethodGet, path, ""))
					r.add(c.series+" "+path, millis(time.Since(began)))
				}
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	for _, what := range [][3]string{{"Time of one change", "change", "ms"}, {"Time of a page of the list", "page", "ms"}, {"Processor's CPU for each call", "call", "µs"}} {
		a, b := r.median("many "+what[1]), r.median("few "+what[1])
		r.atMost(what[0], a/b, 2, "×", versus(a, b, what[2]))
	}
	r.atMost("Further memory at rest", r.median("many rest")-r.median("few rest"), 200, "MB", versus(r.median("many rest"), r.median("few rest"), "MB"))
	r.atMost("Further memory at its peak, with calls to all", r.median("many peak")-r.median("few peak"), 700, "MB", versus(r.median("many peak"), r.median("few peak"), "MB"))
	return l.book.put("managed", r)
}

func (l *lab) withClientele(ctx context.Context, r *row, series string, size int, use func(clientele) error) error {
	var key [32]byte
	rand.Read(key[:])
	settings := fmt.Sprintf("destination_defaults: {body: '{type: type, data: payload}'}\nmanaged_destinations: {encryption_keys: [%s], allow_private: 127.0.0.1}\n",
		base64.StdEncoding.EncodeToString(key[:]))
	return l.trial(ctx, 1, settings, func(t trial) error {
		const atOnce = 32
		c, began := clientele{t, series, size, &http.Client{Timeout: stall, Transport: &http.Transport{MaxIdleConnsPerHost: atOnce}}}, time.Now()
		defer c.client.CloseIdleConnections()
		var signing errgroup.Group
		for first := range atOnce {
			signing.Go(func() (err error) {
				for i := first; i < size && err == nil; i += atOnce {
					err = cmp.Or(c.put(i), ctx.Err())
				}
				return err
			})
		}
		if err := signing.Wait(); err != nil {
			return err
		}
		r.add(series+" sign-ups", float64(size)/time.Since(began).Seconds())
		if err := settle(ctx, t.system); err != nil {
			return err
		}
		r.add(series+" rest", procKB(fmt.Sprintf("/proc/%d/status", c.pid()), "VmRSS")/1000)
		return use(c)
	})
}

func (c clientele) pid() int { return c.processes[0].cmd.Process.Pid }

// put gives a destination a token that it has not had, and a rate that it never reaches.
func (c clientele) put(i int) error {
	return c.request(http.MethodPut, fmt.Sprint("/v1/destinations/d", i),
		fmt.Sprintf(`{"url": %q, "headers": {"Authorization": "Bearer %s"}, "rate": "1000/s"}`, c.lab.receiver.url(), rand.Text()))
}

func (c clientele) request(method, path, body string) error {
	request, err := http.NewRequest(method, "http://"+c.address+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	reply, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %s: %s", path, reply.Status, text)
	}
	return err
}

func timeRequests(r *row, all ...clientele) error {
	const requests, page = 300, 50
	took := map[string][]float64{}
	for range requests {
		for _, c := range all {
			// A name that starts with a low digit has a full page after it.
			cursor := fmt.Sprintf("/v1/destinations?limit=%d&cursor=d%d%d", page, 1+mathrand.N(7), mathrand.N(c.size/10))
			for what, do := range map[string]func() error{
				"change": func() error { return c.put(mathrand.N(c.size)) }, "page": func() error { return c.request(http.MethodGet, cursor, "") },
			} {
				began := time.Now()
				if err := do(); err != nil {
					return err
				}
				took[c.series+" "+what] = append(took[c.series+" "+what], millis(time.Since(began)))
			}
		}
	}
	for series, times := range took {
		r.add(series, quantile(times, 0.5))
		log.Printf("%s: median %.2f ms, p99 %.2f ms", series, quantile(times, 0.5), quantile(times, 0.99))
	}
	return nil
}

// timeCalls spreads a backlog evenly over all of the destinations. With many, each call is its destination's only one.
func (c clientele) timeCalls(ctx context.Context, r *row, size int) error {
	b := c.lab.batch(size)
	b.fields = func(i int) string { return numbered(i % c.size) }
	before := cpuTime(c.pid())
	got, err := c.deliver(ctx, b, behaviour{}, time.Now().Add(2*time.Minute))
	if err == nil && len(got.accepted) < size {
		err = fmt.Errorf("only %d of %d were called", len(got.accepted), size)
	}
	r.add(c.series+" call", float64((cpuTime(c.pid())-before).Microseconds())/float64(size))
	return cmp.Or(err, settle(ctx, c.system))
}
