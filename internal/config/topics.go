package config

import "github.com/duebell/duebell/internal/topics"

// TopicPlan lists the topics that the settings need.
func (c *Config) TopicPlan() topics.Plan {
	return topics.Plan{
		Names:            c.Topics,
		Partitions:       c.Partitions,
		Replication:      c.Replication,
		Create:           c.CreateTopics,
		WithSuccess:      c.SuccessTopic,
		WithDestinations: c.Destinations.Table != nil,
		Tiers:            c.Tiers,
		MaxEventBytes:    c.MaxEventBytes,
		StartLatest:      c.StartFrom.Latest,
		StartAt:          c.StartFrom.At,
	}
}
