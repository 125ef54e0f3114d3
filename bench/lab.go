package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/test/broker"
)

// A lab is what every scenario shares: the programs, the broker and the receiver.
type lab struct {
	options
	book      *results
	dir       string
	prefix    string // of every topic and group
	serial    int
	kafka     *broker.Kafka
	brokerPID int           // 0 with --brokers
	joinDelay time.Duration // before an empty group gets its partitions; 0 with --brokers
	client    *kgo.Client
	admin     *kadm.Client
	receiver  *receiver
}

func (l *lab) open(ctx context.Context) (err error) {
	l.prefix = fmt.Sprintf("bench%08x", rand.Uint32())
	if l.dir, err = os.MkdirTemp("", "duebell-bench-"); err != nil {
		return err
	}
	if err := l.build(ctx); err != nil {
		return err
	}
	if l.brokers == "" {
		if err := l.startKafka(ctx, 1); err != nil {
			return err
		}
		l.brokerPID = children(os.Getpid())[0] // it has no other yet
	}
	if err := l.dial(); err != nil {
		return err
	}
	l.receiver, err = listen()
	return err
}

func (l *lab) startKafka(ctx context.Context, nodes int) (err error) {
	log.Print("starting Kafka")
	if l.kafka, err = broker.StartKafka(ctx, broker.KafkaOptions{Nodes: nodes}); err == nil {
		l.brokers, l.joinDelay = strings.Join(l.kafka.Addrs(), ","), broker.DefaultInitialRebalanceDelay
	}
	return err
}

func (l *lab) dial() (err error) {
	if l.client, err = l.connect(kgo.ProducerLinger(0), kgo.MaxBufferedRecords(50_000)); err == nil {
		l.admin = kadm.NewClient(l.client)
	}
	return err
}

// onCluster calls use with a lab that has three Kafka nodes of its own.
func (l *lab) onCluster(ctx context.Context, use func(*lab) error) error {
	cluster := *l
	cluster.brokerPID = 0
	defer func() { l.serial = cluster.serial }()
	if err := cluster.startKafka(ctx, 3); err != nil {
		return err
	}
	err := cluster.dial()
	if err == nil {
		err = use(&cluster)
		cluster.client.Close()
	}
	return errors.Join(err, cluster.kafka.Stop())
}

func (l *lab) connect(opts ...kgo.Opt) (*kgo.Client, error) {
	opts = append(opts, kgo.SeedBrokers(strings.Split(l.brokers, ",")...),
		kgo.MetadataMinAge(50*time.Millisecond), kgo.UnknownTopicRetries(100))
	return kgo.NewClient(opts...)
}

func (l *lab) close() {
	if l.receiver != nil {
		l.receiver.listener.Close()
	}
	if l.client != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
		defer cancel()
		if err := l.dropTopics(ctx, l.prefix); err != nil {
			log.Printf("topics that start with %s are left: %v", l.prefix, err)
		}
		l.client.Close()
	}
	if l.kafka != nil {
		if err := l.kafka.Stop(); err != nil {
			log.Printf("stopping Kafka: %v", err)
		}
	}
	os.RemoveAll(l.dir)
}

// build prepares Duebell and the peers that the chosen rows use.
func (l *lab) build(ctx context.Context) error {
	var steps [][]string // a folder, then a command
	if l.bin == "" {
		l.bin = l.dir
		steps = append(steps, []string{"..", "make", "build", "BIN=" + l.dir})
	}
	uses := func(peer string) bool {
		return slices.Contains(l.peers, peer) && (l.wants("backlog") || l.wants("slow"))
	}
	if uses("river") {
		if _, err := postgresBin(); err != nil {
			return err
		}
		steps = append(steps, []string{".", "go", "build", "-o", l.dir + "/", "./peers/river"})
	}
	if uses("bare") || l.wants("ordered") {
		steps = append(steps, []string{".", "go", "build", "-o", l.dir + "/", "./peers/bare"})
	}
	if uses("spring") || uses("spring-blocking") {
		steps = append(steps, []string{"peers/spring", "mvn", "--batch-mode", "--quiet", "compile"})
	}
	if uses("bullmq") {
		if _, err := exec.LookPath("redis-server"); err != nil {
			return fmt.Errorf("install Redis (apt-get install redis-server), or leave bullmq out of --peers: %w", err)
		}
		if _, err := os.Stat("peers/bullmq/node_modules/bullmq"); err != nil {
			steps = append(steps, []string{"peers/bullmq", "npm", "ci", "--no-audit", "--no-fund"})
		}
	}
	for _, step := range steps {
		log.Print(strings.Join(step[1:], " "))
		cmd := exec.CommandContext(ctx, step[1], step[2:]...)
		cmd.Dir = step[0]
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s in %s: %w\n%s", step[1], step[0], err, out)
		}
	}
	var err error
	l.bin, err = filepath.Abs(l.bin)
	return err
}

// fresh returns a name that no other name starts with.
func (l *lab) fresh() string {
	l.serial++
	return fmt.Sprintf("%s-%04d", l.prefix, l.serial)
}

func (l *lab) createTopic(ctx context.Context, name string) error {
	if _, err := l.admin.CreateTopic(ctx, partitions, -1, nil, name); err != nil {
		return fmt.Errorf("create %s: %w", name, err)
	}
	// The controller answers before the partitions are served.
	return poll(ctx, 100*time.Millisecond, func() (bool, error) {
		ends, err := l.admin.ListEndOffsets(ctx, name)
		return err == nil && ends.Error() == nil && len(ends[name]) == partitions, nil
	})
}

// dropTopics deletes the topics whose names contain any of the parts.
func (l *lab) dropTopics(ctx context.Context, parts ...string) error {
	return poll(ctx, 100*time.Millisecond, func() (bool, error) {
		topics, err := l.admin.ListTopics(ctx)
		if err != nil {
			return false, err
		}
		names := slices.DeleteFunc(topics.Names(), func(name string) bool {
			return !slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
		})
		if len(names) == 0 {
			return true, nil
		}
		_, err = l.admin.DeleteTopics(ctx, names...)
		return false, err
	})
}

// patience bounds any one wait.
const patience = 15 * time.Minute

func poll(ctx context.Context, every time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, every); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}
