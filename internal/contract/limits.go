package contract

// Limits on an event. They keep one record from costing more than a bounded
// amount of memory, stack, or room in the ledger.
const (
	// DefaultMaxEventBytes is the default of max_event_bytes.
	DefaultMaxEventBytes = 256 << 10
	// MaxKeyBytes bounds the id, the key and every other text field.
	MaxKeyBytes = 512
	// maxMappedKeyBytes bounds a record's key where the mapping makes the event's. Kafka Connect puts a schema in each.
	maxMappedKeyBytes = 16 << 10
	// MaxHeaderBytes bounds a record's header names and values together.
	MaxHeaderBytes = 16 << 10
	// MaxNesting bounds the depth of a record's JSON.
	MaxNesting = 64
	// MaxDestinations bounds the copies of one event.
	MaxDestinations = 16
	// MaxYearsAhead bounds not_before; anything later is a unit mistake.
	MaxYearsAhead = 10
)
