// Package config turns the YAML file into checked, typed settings.
package config

import (
	"crypto/tls"
	"time"

	"github.com/duebell/duebell/internal/admission"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delay"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/destination"
	"github.com/duebell/duebell/internal/registry"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
)

// Config is one file's settings with defaults applied. Once in use it is never
// changed: a reload makes a new one.
type Config struct {
	// Path is the file that the settings came from.
	Path string

	Cluster        stream.Cluster
	Group          string
	SessionTimeout time.Duration
	// Replication is for topics that are created. Zero leaves the choice to topics.
	Replication int16

	Topics       topics.Names
	Partitions   int32
	CreateTopics bool
	SuccessTopic bool
	// KeepOriginal puts the record of each failure in its outcome.
	KeepOriginal bool
	StartFrom    StartFrom
	// Strict turns some leniencies into errors. DryRun makes no call or lookup, and publishes no outcome.
	Strict, DryRun bool

	StateDir     string
	Listen       string
	RouterListen string
	// Advertise is empty, HOST:PORT, or an http or https URL with no path.
	Advertise string
	// ListenTLS is nil for plain HTTP.
	ListenTLS *tls.Config
	Tokens    Tokens

	// Standbys is how many copies each shard should have on other processors.
	Standbys      int
	Concurrency   int
	StartWindow   time.Duration
	Retention     time.Duration
	MaxEventBytes int
	Tiers         delay.Tiers
	// Policy is the top-level retry and on_duplicate settings. It governs
	// reminders whose destination has left the file.
	Policy delivery.Policy

	Rate         admission.Rate
	Regions      map[string]admission.Rate
	Destinations *destination.Catalogue
	// EncryptionKeys is empty without managed_destinations, and lacks those that are withheld.
	EncryptionKeys destination.Keys
	Parser         *contract.Parser
	// Registry is nil without schema_registry, or if one of its settings is withheld.
	Registry *registry.Registry

	// SharedParts has a digest for each setting that all processors must agree on.
	SharedParts map[string]string

	// Warnings are about settings that work, but hardly as they were meant to.
	Warnings []*Error
	// Withheld lists the settings that LoadWithoutSecrets could not resolve.
	Withheld []string
	// References has the ${…} that each text was read through, to show in its place.
	References map[string]string

	// What Reloaded needs of the settings that the fields above do not show.
	parserOptions contract.ParserOptions
	digests       map[string]digest
}

// StartFrom is where the input is first read. The zero value is its start.
type StartFrom struct {
	Latest bool
	At     time.Time
}

// Tokens guard the HTTP API.
type Tokens struct {
	Read, Operate string
}
