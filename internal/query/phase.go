package query

// The phases of a shard. One that has an owner goes through the first four in order.
const (
	// Restoring reads the changelog.
	Restoring = "restoring"
	// CatchingUp takes input but makes no call, until it is known which reminders
	// the cancels that are still unread may be about.
	CatchingUp = "catching_up"
	Serving    = "serving"
	// Draining only records the calls that are under way.
	Draining = "draining"
	// SetAside makes no call, because the shard holds something that this build cannot read.
	SetAside = "set_aside"
)
