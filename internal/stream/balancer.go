package stream

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/duebell/duebell/internal/placement"
)

// warmBalancer is the group's protocol once every member offers it. It is the consumer
// protocol, with a placement.Report as a member's user data and a placement.Part as its assignment's.
type warmBalancer struct{ group *Group }

func (warmBalancer) ProtocolName() string { return "duebell-warm" }
func (warmBalancer) IsCooperative() bool  { return true }

func (b warmBalancer) JoinGroupMetadata(topics []string, held map[string][]int32, generation int32) []byte {
	meta := kmsg.NewConsumerMemberMetadata()
	meta.Version, meta.Topics, meta.Generation = 3, topics, generation
	meta.OwnedPartitions = []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: b.group.topic, Partitions: held[b.group.topic]}}
	member, _ := b.group.client.GroupMetadata()
	meta.UserData, _ = json.Marshal(b.group.owner.Joining(member)) // it has nothing that can fail
	return meta.AppendTo(nil)
}

func (b warmBalancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	balancer, err := kgo.NewConsumerBalancer(b, members)
	return balancer, balancer.MemberTopics(), err
}

// Balance leaves out a member that is not a processor of this topic.
func (b warmBalancer) Balance(group *kgo.ConsumerBalancer, partitions map[string]int32) kgo.IntoSyncAssignment {
	var (
		topic   = b.group.topic
		members []placement.Member
		result  assignments
	)
	group.EachMember(func(joined *kmsg.JoinGroupResponseMember, meta *kmsg.ConsumerMemberMetadata) {
		m := placement.Member{Generation: meta.Generation}
		report, _, _ := bytes.Cut(meta.UserData, []byte(levelMark))
		if json.Unmarshal(report, &m.Report) != nil || !slices.Contains(meta.Topics, topic) {
			m.Report = placement.Report{Stage: placement.Gone}
		}
		for _, owned := range meta.OwnedPartitions {
			if owned.Topic == topic {
				m.Owns = owned.Partitions
			}
		}
		members, result = append(members, m), append(result, kmsg.SyncGroupRequestGroupAssignment{MemberID: joined.MemberID})
	})
	for i, part := range placement.Plan(partitions[topic], members) {
		var assignment kmsg.ConsumerMemberAssignment
		if len(part.Owns) > 0 {
			assignment.Topics = []kmsg.ConsumerMemberAssignmentTopic{{Topic: topic, Partitions: part.Owns}}
		}
		assignment.UserData, _ = json.Marshal(part) // as above
		result[i].MemberAssignment = assignment.AppendTo(nil)
	}
	return result
}

type assignments []kmsg.SyncGroupRequestGroupAssignment

func (a assignments) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment { return a }

func (b warmBalancer) ParseSyncAssignment(raw []byte) (map[string][]int32, error) {
	var assignment kmsg.ConsumerMemberAssignment
	part, err := new(placement.Part), assignment.ReadFrom(raw)
	if err == nil {
		err = json.Unmarshal(assignment.UserData, part)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the leader's plan: %w", err)
	}
	b.group.part.Store(part)
	return kgo.ParseConsumerSyncAssignment(raw)
}

// stickyBalancer is the only protocol of the first release. It knows nothing of copies.
type stickyBalancer struct {
	kgo.GroupBalancer
	group *Group
}

func (b stickyBalancer) ParseSyncAssignment(raw []byte) (map[string][]int32, error) {
	b.group.part.Store(nil)
	return b.GroupBalancer.ParseSyncAssignment(raw)
}
