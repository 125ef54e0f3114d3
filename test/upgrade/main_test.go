//go:build upgrade

// Package upgrade holds this build to every release: a fleet rolls from one to the
// other under traffic, and whatever a user could rely on is still there. What a
// release promised is read from its own tree and programs, never from this one's.
package upgrade

import (
	"os"
	"testing"

	"github.com/duebell/duebell/test/stack"
)

// releases has every release, with the highest format level that it reads.
var releases = []release{
	{name: "v1", commit: "89a2f839e147240892dae87669a82c6a9ee27045", level: 1},
}

// thisLevel is the highest format level that this build reads.
const thisLevel = 3

// root is the top of the clone.
const root = "../.."

func TestMain(m *testing.M) { os.Exit(stack.Main(m)) }

type event = stack.Event

const (
	delivered    = "delivered accepted"
	cancelled    = "suppressed cancelled"
	deadLettered = "dead_lettered permanently_rejected"
	inReview     = "review unconfirmed_response"
	rejected     = "rejected contract_violation"
)
