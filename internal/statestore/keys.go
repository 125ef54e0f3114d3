package statestore

import "encoding/binary"

// Keys in Pebble. Integers are big-endian, and names are their 4-byte numbers.
//
//	"V"                                        format level
//	"O"                                        origin, as JSON
//	"N" kind name                              the name's number
//	"S" shard 'C'                              checkpoint
//	"S" shard 'i' id                           the reminder's seq
//	"S" shard 'd' seq 0 | 1                    id and record, body
//	"S" shard 'o' changelog-key                note
//	"S" shard 'q' kind destination region rank seq    queue entry
//	"S" shard 'l' group since seq              list entry
//	"S" shard 'k' length key destination turn seq     key entry
//	"S" shard 'n' group                        reminders in the group
//	"S" shard 'e' destination region minute    due reminders that expire then
//	"S" shard 'f' field hash seq               an entry to find the reminder by
//	"S" shard 'F'                              the checkpoint at which those were complete
//	"S" shard 'X'                              the erasure after which the files were rewritten
//
// Rows are in order of arrival, not of id. Reminders are mostly sent in that order
// too, so reading and rewriting them stays within a few blocks.
var (
	versionKey  = []byte("V")
	originKey   = []byte("O")
	namesPrefix = []byte("N")
)

const shardPrefix = 'S'

// rowVersion is the format of checkpoints and index entries.
const rowVersion = 1

const (
	tableCheckpoint = 'C'
	tableIDs        = 'i'
	tableData       = 'd'
	tableNotes      = 'o'
	tableQueues     = 'q'
	tableList       = 'l'
	tableKeys       = 'k'
	tableCounts     = 'n'
	tableExpiries   = 'e'
	tableFinder     = 'f'
	tableFinderMark = 'F'
	tableScrubMark  = 'X'
)

// The two rows of a reminder, in the order in which a lease reads them.
const (
	recordRow = iota
	bodyRow
)

var order = binary.BigEndian

func (s *Shard) table(b []byte, table byte) []byte {
	return append(order.AppendUint32(append(b, shardPrefix), uint32(s.number)), table)
}

func tableOf(key []byte) byte { return key[1+4] }

func (s *Shard) idKey(b []byte, id string) []byte { return append(s.table(b, tableIDs), id...) }

func (s *Shard) dataKey(b []byte, seq uint64, row byte) []byte {
	return append(order.AppendUint64(s.table(b, tableData), seq), row)
}

// after returns the first key that does not start with prefix.
func after(prefix []byte) []byte {
	end := append([]byte{}, prefix...)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}
