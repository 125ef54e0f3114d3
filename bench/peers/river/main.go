// Command river is the peer on PostgreSQL: one unique job for each reminder. With
// --enqueue it creates the tables and inserts the events of its input, one for each line.
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type reminder struct {
	ID      string          `json:"id" river:"unique"`
	Type    string          `json:"type"`
	Payload json.RawMessage `json:"payload"`
}

func (reminder) Kind() string { return "reminder" }

func (reminder) InsertOpts() river.InsertOpts {
	return river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}}
}

func main() {
	database := flag.String("database", "", "a PostgreSQL URL")
	url := flag.String("url", "", "the receiver")
	calls := flag.Int("calls", 256, "calls in flight")
	fill := flag.Bool("enqueue", false, "insert jobs instead of working them")
	flag.Parse()

	ctx := context.Background()
	pool, err := pgxpool.New(ctx, *database)
	switch {
	case err != nil:
	case *fill:
		err = enqueue(ctx, pool)
	default:
		err = work(ctx, pool, *url, *calls)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func enqueue(ctx context.Context, pool *pgxpool.Pool) error {
	const batch = 2000
	driver := riverpgxv5.New(pool)
	migrator, err := rivermigrate.New(driver, nil)
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	client, err := river.NewClient(driver, &river.Config{})
	if err != nil {
		return err
	}
	for events := json.NewDecoder(bufio.NewReader(os.Stdin)); events.More(); {
		var jobs []river.InsertManyParams
		for len(jobs) < batch && events.More() {
			var r reminder
			if err := events.Decode(&r); err != nil {
				return err
			}
			jobs = append(jobs, river.InsertManyParams{Args: r})
		}
		if _, err := client.InsertMany(ctx, jobs); err != nil {
			return err
		}
	}
	// So that the clock starts on a table that is planned well and has nothing left to write.
	for _, statement := range []string{"VACUUM ANALYZE river_job", "CHECKPOINT"} {
		if _, err := pool.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func work(ctx context.Context, pool *pgxpool.Pool, url string, calls int) error {
	caller := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: calls, DisableCompression: true, ResponseHeaderTimeout: 15 * time.Second}}
	announce := sync.OnceFunc(func() { slog.New(slog.NewJSONHandler(os.Stdout, nil)).Info("first record") })
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[reminder]) error {
		announce()
		return post(ctx, caller, url, job.Args.ID, job.EncodedArgs)
	}))
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: calls}}, Workers: workers,
		// The default of 100 ms would allow only ten fetches a second.
		FetchCooldown: 2 * time.Millisecond, FetchPollInterval: 20 * time.Millisecond,
	})
	if err == nil {
		err = client.Start(ctx)
	}
	if err == nil {
		<-client.Stopped()
	}
	return err
}

func post(ctx context.Context, caller *http.Client, url, id string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {id}}
	reply, err := caller.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if _, err = io.Copy(io.Discard, reply.Body); err == nil && reply.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %s", reply.Status)
	}
	return err
}
