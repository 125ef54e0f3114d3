package registry

// A schema takes some tens of times its text in memory.
const maxSchemas, maxCachedBytes = 1000, 4 << 20

// cache drops the schema that was used longest ago. A schema never changes, so none expires.
type cache struct {
	byRef map[Ref]*cached
	bytes int
	uses  uint64
}

type cached struct {
	*Schema
	lastUse uint64
}

func (c *cache) get(ref Ref) *Schema {
	entry := c.byRef[ref]
	if entry == nil {
		return nil
	}
	c.uses++
	entry.lastUse = c.uses
	return entry.Schema
}

func (c *cache) put(ref Ref, schema *Schema) {
	for len(c.byRef) >= maxSchemas || c.bytes+schema.bytes > maxCachedBytes {
		var oldest Ref
		lastUse := c.uses + 1
		for other, entry := range c.byRef {
			if entry.lastUse < lastUse {
				oldest, lastUse = other, entry.lastUse
			}
		}
		c.bytes -= c.byRef[oldest].bytes
		delete(c.byRef, oldest)
	}
	c.uses++
	c.byRef[ref], c.bytes = &cached{schema, c.uses}, c.bytes+schema.bytes
}
