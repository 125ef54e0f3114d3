package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// A deployment is one Duebell ledger, which can be started many times.
type deployment struct {
	lab         *lab
	name, topic string
	// settings continues the configuration after the default destination's url.
	settings string
	address  string
	// member tells the processors of one ledger apart. Only the first, 0, has a router beside it.
	member int
}

// deploy makes a deployment on an empty topic of its own.
func (l *lab) deploy(ctx context.Context) (*deployment, error) {
	name := l.fresh()
	return &deployment{lab: l, name: name, topic: name}, l.createTopic(ctx, name)
}

func (d *deployment) stateDir() string {
	return filepath.Join(d.lab.dir, d.name, strconv.Itoa(d.member))
}

// noteDisk adds the size of a stopped processor's state_dir to a row.
func (d *deployment) noteDisk(r *row, reminders int) error {
	var size int64
	err := filepath.WalkDir(d.stateDir(), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	})
	r.figure("Size of `state_dir`, for each", float64(size)/float64(reminders), "bytes", number(float64(size)/1e6)+" MB in all")
	return err
}

// start runs a processor and a router, with default settings but for success_topic.
func (d *deployment) start(s *system) (err error) {
	if d.address, err = freeAddress(); err != nil {
		return err
	}
	router, err := freeAddress()
	if err != nil {
		return err
	}
	path := filepath.Join(d.lab.dir, fmt.Sprintf("%s-%d.yaml", d.name, d.member))
	text := fmt.Sprintf(`kafka: {brokers: %q}
topic: %s
name: %s
success_topic: true
state_dir: %q
listen: %s
router_listen: %s
destinations:
  default:
    url: %s
%s`, d.lab.brokers, d.topic, d.name, d.stateDir(), d.address, router, d.lab.receiver.url(), d.settings)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return err
	}
	if err := s.start(filepath.Join(d.lab.bin, "processor"), "--config", path); err != nil || d.member > 0 {
		return err
	}
	return s.start(filepath.Join(d.lab.bin, "retry-router"), "--config", path)
}

// with starts the deployment, calls use, and stops it cleanly.
func (d *deployment) with(use func(*system) error) error {
	s := newSystem()
	defer s.stop()
	if err := d.start(s); err != nil {
		return err
	}
	return use(s)
}

// drain produces a backlog while the deployment is down, then times its delivery.
func (d *deployment) drain(ctx context.Context, size int, then func(*system, drained) error) error {
	b := d.lab.batch(size)
	if err := d.lab.produce(ctx, d.topic, b); err != nil {
		return err
	}
	t := d.lab.receiver.expect(b, behaviour{})
	return d.with(func(s *system) error {
		result, err := d.lab.timeDrain(ctx, s, t)
		if err != nil {
			return err
		}
		return then(s, result)
	})
}

func (d *deployment) awaitReady(ctx context.Context, s *system) error {
	return s.until(ctx, 20*time.Millisecond, func() bool {
		_, err := d.get("/readyz")
		return err == nil
	})
}

func (d *deployment) get(path string) (string, error) {
	client := http.Client{Timeout: stall}
	reply, err := client.Get("http://" + d.address + path)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answered %s", path, reply.Status)
	}
	body, err := io.ReadAll(reply.Body)
	return string(body), err
}

// metric sums the series of a metric that contain label.
func (d *deployment) metric(name, label string) (float64, error) {
	text, err := d.get("/metrics")
	if err != nil {
		return 0, err
	}
	sum, found := 0.0, false
	for line := range strings.Lines(text) {
		if (strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")) && strings.Contains(line, label) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			if err != nil {
				return 0, err
			}
			sum, found = sum+value, true
		}
	}
	if !found {
		return 0, fmt.Errorf("/metrics has no %s", name)
	}
	return sum, nil
}
