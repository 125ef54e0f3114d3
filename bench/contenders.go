package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"time"
)

// A contender is Duebell or a peer.
type contender struct {
	label string
	// start begins to deliver in. Every topic, group and folder that it makes has name in it.
	start func(ctx context.Context, l *lab, s *system, name string, in input) error
}

var contenders = map[string]contender{
	"duebell":         duebellWith(""),
	"bare":            bareWith(inFlight),
	"spring":          springAs("concurrent"),
	"spring-blocking": springAs("blocking"),
	"bullmq":          {"BullMQ", startBullMQ},
	"river":           {"River", startRiver},
}

func duebellWith(settings string) contender {
	return contender{"Duebell", func(_ context.Context, l *lab, s *system, name string, in input) error {
		return (&deployment{lab: l, name: name, topic: in.topic, settings: settings}).start(s)
	}}
}

func bareWith(calls int) contender {
	return contender{"Bare", func(ctx context.Context, l *lab, s *system, name string, in input) error {
		if err := l.createTopic(ctx, name+"_outcomes"); err != nil {
			return err
		}
		return s.start(filepath.Join(l.dir, "bare"), "--brokers", l.brokers, "--topic", in.topic,
			"--name", name, "--url", l.receiver.url(), "--calls", strconv.Itoa(calls))
	}}
}

func springAs(form string) contender {
	return contender{"Spring, " + form, func(ctx context.Context, l *lab, s *system, name string, in input) error {
		if err := l.createTopic(ctx, name+"_outcomes"); err != nil {
			return err
		}
		return s.start("java", "-Xms512m", "-Xmx512m", "-XX:+UseParallelGC",
			"-cp", "peers/spring/target/classes:peers/spring/target/dependency/*", "bench.Peer",
			"--spring.profiles.active="+form, "--spring.kafka.bootstrap-servers="+l.brokers,
			"--peer.topic="+in.topic, "--peer.name="+name, "--peer.url="+l.receiver.url(),
			"--peer.calls="+strconv.Itoa(inFlight), "--peer.partitions="+strconv.Itoa(partitions))
	}}
}

// startBullMQ fills a new Redis with the batch, then starts a worker for each core, up to four.
func startBullMQ(ctx context.Context, l *lab, s *system, name string, in input) error {
	address, err := freeAddress()
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(address)
	dir := filepath.Join(l.dir, name)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	err = s.start("redis-server", "--bind", host, "--port", port, "--dir", dir,
		"--appendonly", "yes", "--appendfsync", "everysec", "--save", "", "--maxmemory-policy", "noeviction")
	if err != nil {
		return err
	}
	err = s.until(ctx, 20*time.Millisecond, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	if err == nil {
		err = enqueue(exec.CommandContext(ctx, "node", "peers/bullmq/enqueue.js", port), in.batch)
	}
	workers := min(runtime.NumCPU(), 4)
	for i := 0; i < workers && err == nil; i++ {
		err = s.start("node", "peers/bullmq/worker.js", port, l.receiver.url(), strconv.Itoa((inFlight+i)/workers))
	}
	return err
}

// startRiver fills a new PostgreSQL with the batch, then starts a worker.
func startRiver(ctx context.Context, l *lab, s *system, name string, in input) error {
	program := filepath.Join(l.dir, "river")
	database, err := l.startPostgres(ctx, s, name)
	if err == nil {
		err = enqueue(exec.CommandContext(ctx, program, "--database", database, "--enqueue"), in.batch)
	}
	if err == nil {
		err = s.start(program, "--database", database, "--url", l.receiver.url(), "--calls", strconv.Itoa(inFlight))
	}
	return err
}

// enqueue gives a program the batch's events, one for each line.
func enqueue(cmd *exec.Cmd, b batch) error {
	cmd.Stderr = os.Stderr
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	lines := bufio.NewWriter(pipe)
	for i := range b.size {
		_, value := b.event(i)
		fmt.Fprintf(lines, "%s\n", value)
	}
	return errors.Join(lines.Flush(), pipe.Close(), cmd.Wait())
}
