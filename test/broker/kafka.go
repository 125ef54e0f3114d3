package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Kafka is an Apache Kafka cluster in KRaft mode on loopback. Each node is a
// child process that is both broker and controller, and nodes count from 0.
// Its methods are safe for concurrent use.
type Kafka struct {
	release   string
	dir       string
	temporary bool
	nodes     []*node
}

// StartKafka returns once every node serves and the group and transaction
// coordinators answer. ctx bounds only the start; the caller must call Stop.
// It needs Java 17 or newer, and Maven the first time. DUEBELL_TEST_KAFKA picks
// the version, as in "3.9", and the default is the newest.
func StartKafka(ctx context.Context, opts KafkaOptions) (*Kafka, error) {
	opts.Nodes = cmp.Or(opts.Nodes, 1)
	if opts.Nodes != 1 && opts.Nodes != 3 {
		return nil, fmt.Errorf("cannot start %d Kafka nodes; ask for 1 or 3", opts.Nodes)
	}
	if last := opts.Port + opts.Nodes - 1; opts.Port < 0 || last > 65535 {
		return nil, fmt.Errorf("port %d is out of range; choose one from 1 to %d, or 0 for any", opts.Port, 65536-opts.Nodes)
	}
	release, err := chosenRelease()
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath("java"); err != nil {
		return nil, fmt.Errorf("install Java 17 or newer to run Kafka (apt-get install default-jre-headless, or brew install openjdk): %w", err)
	}
	jars, err := classpath(ctx, release)
	if err != nil {
		return nil, err
	}

	k := &Kafka{release: release, temporary: opts.Dir == ""}
	if k.temporary {
		k.dir, err = os.MkdirTemp("", "duebell-kafka-")
	} else {
		k.dir, err = filepath.Abs(opts.Dir)
	}
	if err != nil {
		return nil, err
	}
	if err := k.start(ctx, opts, jars); err != nil {
		return nil, errors.Join(err, k.Stop())
	}
	return k, nil
}

func (k *Kafka) start(ctx context.Context, opts KafkaOptions, jars string) error {
	var ports reservation
	defer ports.release()
	for id := range opts.Nodes {
		n := &node{id: id, dir: filepath.Join(k.dir, fmt.Sprint("node-", id)), jars: jars, addrs: map[string]string{}}
		for name := range opts.protocols() {
			port := 0
			if name == plaintextListener && opts.Port != 0 {
				port = opts.Port + id
			}
			addr, err := ports.take(port)
			if err != nil {
				return err
			}
			n.addrs[name] = addr
		}
		k.nodes = append(k.nodes, n)
	}
	for _, n := range k.nodes {
		if err := n.format(ctx, opts.serverProperties(n, k.nodes), opts.FormatArgs); err != nil {
			return err
		}
	}
	ports.release()
	for _, n := range k.nodes {
		if err := n.start(); err != nil {
			return err
		}
	}
	return awaitServing(ctx, k.nodes...)
}

// Addrs returns each node's plaintext address. They do not change on Restart.
func (k *Kafka) Addrs() []string { return k.listenerAddrs(plaintextListener) }

// listenerAddrs returns each node's address for one of [KafkaOptions.Listeners].
func (k *Kafka) listenerAddrs(name string) (addrs []string) {
	for _, n := range k.nodes {
		addrs = append(addrs, n.addrs[name])
	}
	return addrs
}

// Release returns the release that the nodes run, as in "3.9.2".
func (k *Kafka) Release() string { return k.release }

// Dir returns the directory that holds node-N/kafka.log and the nodes' data.
func (k *Kafka) Dir() string { return k.dir }

// Kill sends a node SIGKILL and waits for it to exit. Its partitions get new
// leaders only after broker.session.timeout.ms, nine seconds by default.
func (k *Kafka) Kill(node int) error {
	n, err := k.node(node)
	if err != nil {
		return err
	}
	return n.kill()
}

// Pause freezes a node for a time, and returns once it is back in sync for every partition.
func (k *Kafka) Pause(ctx context.Context, node int, d time.Duration) error {
	n, err := k.node(node)
	if err != nil {
		return err
	}
	if err := n.signal(syscall.SIGSTOP); err != nil {
		return err
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	if err := n.signal(syscall.SIGCONT); err != nil {
		return err
	}
	return awaitServing(ctx, n)
}

// Restart starts a node again on the same data and ports, killing it first if
// it is running. It returns once the node is back in sync for every partition,
// so another can then be killed. That takes a quorum: if all three are down,
// restart them concurrently.
func (k *Kafka) Restart(ctx context.Context, node int) error {
	n, err := k.node(node)
	if err != nil {
		return err
	}
	if err := n.kill(); err != nil {
		return err
	}
	if err := n.start(); err != nil {
		return err
	}
	return awaitServing(ctx, n)
}

// Stop kills every node and deletes a temporary directory. It may be called
// more than once.
func (k *Kafka) Stop() error {
	var errs []error
	for _, n := range k.nodes {
		errs = append(errs, n.kill())
	}
	if k.temporary {
		errs = append(errs, os.RemoveAll(k.dir))
	}
	return errors.Join(errs...)
}

func (k *Kafka) node(id int) (*node, error) {
	if id < 0 || id >= len(k.nodes) {
		return nil, fmt.Errorf("no Kafka node %d; they count from 0 to %d", id, len(k.nodes)-1)
	}
	return k.nodes[id], nil
}
