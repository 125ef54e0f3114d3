package stream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/duebell/duebell/internal/wire"
)

// memberPrefix starts a group member's client id, and its URL follows. So the group
// is also the list of processors, with no other registry to keep.
const memberPrefix = "duebell@"

// Member is a processor as its group shows it. Whoever may join the group can
// pose as one.
type Member struct {
	URL string
	// Level is the highest format level that it announces. During a rebalance the
	// broker shows no announcements.
	Level wire.Level
}

// Members returns a group's processors.
func Members(ctx context.Context, client *kgo.Client, group string) (members []Member, _ error) {
	described, err := kadm.NewClient(client).DescribeGroups(ctx, group)
	if err := cmp.Or(err, described.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("cannot list the members of group %s: %w", group, err)
	}
	for _, m := range described[group].Members {
		if url, ours := strings.CutPrefix(m.ClientID, memberPrefix); ours {
			members = append(members, Member{url, announcedLevel(m.Join)})
		}
	}
	return members, nil
}

// joinPatience is how long Remove waits for the caller's own request to join.
const joinPatience = time.Second

// Remove takes dead members out of a group, and returns how many it listed. It first waits for a
// rebalance that another member is in, since Kafka delays a group that has been empty.
func Remove(ctx context.Context, client *kgo.Client, group string, dead []string) (listed int, _ error) {
	for giveUp := time.Now().Add(joinPatience); ; {
		described, err := kadm.NewClient(client).DescribeGroups(ctx, group)
		if err != nil {
			return 0, err
		}
		g := described[group]
		living := len(slices.DeleteFunc(slices.Clone(g.Members), func(m kadm.DescribedGroupMember) bool { return slices.Contains(dead, m.MemberID) }))
		listed = len(g.Members) - living
		if listed == 0 || living > 0 && g.State != "Stable" || time.Now().After(giveUp) || !Sleep(ctx, 20*time.Millisecond) {
			break
		}
	}
	// One that has only been given its id is not listed, and holds up a rebalance all the same.
	for _, member := range dead {
		req := kmsg.NewPtrLeaveGroupRequest()
		req.Group, req.MemberID = group, member
		req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: member, Reason: new("its processor has restarted")}}
		resp, err := req.RequestWith(ctx, client)
		if err == nil && resp.ErrorCode != kerr.UnknownMemberID.Code {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		if err != nil {
			return listed, err
		}
	}
	return listed, nil
}

// levelMark and a level follow the balancer's own user data, where a member of the
// first level does not look.
const levelMark = "\x00duebell-format-level="

// announcer is a balancer with a format level in its metadata.
type announcer struct {
	kgo.GroupBalancer
	level wire.Level
}

func (a announcer) JoinGroupMetadata(topics []string, held map[string][]int32, generation int32) []byte {
	var meta kmsg.ConsumerMemberMetadata
	_ = meta.ReadFrom(a.GroupBalancer.JoinGroupMetadata(topics, held, generation)) // it has just been written
	meta.UserData = fmt.Append(bytes.Clone(meta.UserData), levelMark, int(a.level))
	return meta.AppendTo(nil)
}

func announcedLevel(join kadm.GroupMemberMetadata) wire.Level {
	meta, shown := join.AsConsumer()
	if !shown {
		return wire.FirstLevel
	}
	_, digits, _ := bytes.Cut(meta.UserData, []byte(levelMark))
	level, _ := strconv.Atoi(string(digits)) // silence is the first level
	return max(wire.Level(level), wire.FirstLevel)
}
