// Package topics names, creates and checks Duebell's topics.
package topics

import (
	"time"

	"github.com/duebell/duebell/internal/delay"
)

// Names derives every topic of one deployment.
type Names struct {
	// Input is the topic setting, and Name the name setting.
	Input, Name string
}

// Error holds every outcome but delivered.
func (n Names) Error() string { return n.Input + "_error" }

// Success holds delivered outcomes.
func (n Names) Success() string { return n.Input + "_success" }

// Retry holds the tickets of one tier.
func (n Names) Retry(tier time.Duration) string { return n.Name + "_retry-" + delay.Label(tier) }

// Inbox holds returned tickets, forwarded events and operator commands.
func (n Names) Inbox() string { return n.Name + "_inbox" }

// Changelog holds the ledger.
func (n Names) Changelog() string { return n.Name + "_changelog" }

// Destinations holds the managed destinations.
func (n Names) Destinations() string { return n.Name + "_destinations" }
