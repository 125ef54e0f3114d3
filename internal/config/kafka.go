package config

import (
	"compress/gzip"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.yaml.in/yaml/v3"

	"github.com/duebell/duebell/internal/credential"
	"github.com/duebell/duebell/internal/setting"
)

// minSessionTimeout is the client's own floor. Brokers set a higher one.
const minSessionTimeout = 100 * time.Millisecond

func (c *Config) readKafka(s section) {
	c.Cluster.Brokers = readBrokers(s.get("brokers"))
	c.Group = c.Topics.Name + "_duebell"
	if group := s.get("group"); group.Given() {
		c.Group = group.filled()
	}
	c.SessionTimeout = setting.Duration(s.get("session_timeout"), minSessionTimeout)
	c.Cluster.Compression = readCompression(s.get("compression"))
	if replication := s.get("replication"); replication.Given() {
		c.Replication = int16(setting.Int(replication, 1, math.MaxInt16))
	}
	var pem setting.TLS
	if secure, on := brokerTLS(s); on {
		pem = readPEMFiles(secure)
		c.Cluster.TLS, c.digests["kafka.tls"] = tlsOf(secure, pem)
	}
	c.Cluster.SASL, c.digests["kafka.sasl"] = readSASL(s.section("sasl", saslKeys), pem)
	if c.Cluster.SASL != nil && c.Cluster.SASL.Name() == credential.MSKName && c.Cluster.TLS == nil {
		s.get("sasl").warn("is AWS_MSK_IAM, which MSK takes only over TLS; set kafka.tls: true")
	}
}

func readCompression(v value) kgo.CompressionCodec {
	codecs := []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression().WithLevel(gzip.BestSpeed), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	}
	return codecs[setting.Choice(v, "none", "gzip", "snappy", "lz4", "zstd")]
}

func readBrokers(v value) []string {
	var brokers []string
	v.eachWord(func(item value, address string) {
		if !strings.Contains(address, ":") && address != "" {
			address += ":9092"
		}
		// The address is not shown: one written as a URL may hold a password.
		if host, port, ok := splitAddress(address); !ok || host == "" || port == 0 {
			item.Fail("an address is not HOST:PORT; write one such as kafka-1:9092, with no scheme or user")
		}
		brokers = append(brokers, address)
	})
	if len(brokers) == 0 {
		v.Fail("is empty; list at least one broker, such as [localhost:9092]")
	}
	return brokers
}

func splitAddress(address string) (host string, port uint64, ok bool) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsAny(host, "/@ \t\n") {
		return "", 0, false
	}
	port, err = strconv.ParseUint(digits, 10, 16)
	return host, port, err == nil
}

func brokerTLS(kafka section) (_ section, on bool) {
	if v := kafka.get("tls"); v.Given() && v.node.Kind == yaml.ScalarNode {
		return section{l: kafka.l}, setting.Bool(v)
	}
	for _, from := range kafka.layers {
		// Taking a bare key as left out would send the password in the clear.
		if e, ok := find(from.node, "tls"); ok && isBlank(e.value) {
			kafka.l.fail(e.line, "kafka.tls", "has no value; write true or false, or set ca, cert or key below it")
		}
	}
	s := kafka.section("tls", clientTLSKeys)
	return s, s.present()
}
