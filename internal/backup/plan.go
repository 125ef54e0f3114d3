package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/contract"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/ledger"
	"github.com/duebell/duebell/internal/stream"
	"github.com/duebell/duebell/internal/topics"
)

// Choice is what the operator says about the time since the copy.
type Choice struct {
	// Resend sends what may have been sent meanwhile. Otherwise that goes to review.
	Resend bool
	// StoppedAt is a time after which no processor made a call.
	StoppedAt time.Time
	Actor     string
}

// Plan is a restore that has been checked against the broker, and has changed nothing.
type Plan struct {
	// Unfinished counts the reminders that have no ending in the copy, and InDoubt
	// those of them that could have been sent since.
	Unfinished, InDoubt int64
	// InputSurvives says that the input is the topic that the copy was reading.
	InputSurvives bool
	// Unread counts input offsets that will be read. The lost ledger may have read Reread of them.
	// Deleted counts those since the copy that the input's retention has taken.
	Unread, Reread, Deleted int64

	copy   *Copy
	cfg    *config.Config
	client *kgo.Client
	choice Choice
	now    time.Time

	// layout is zero until the topics have been made.
	layout topics.Layout
	input  stream.Log
	// progress is how far the lost ledger is known to have read.
	progress stream.Progress
	// rowCounts counts each shard's changelog records.
	rowCounts map[int32]int64
}

// Prepare checks that a copy can be restored, and works out what that would do.
func Prepare(ctx context.Context, client *kgo.Client, cfg *config.Config, c *Copy, choice Choice) (*Plan, error) {
	if c.Pin.Input != cfg.Topics.Input {
		return nil, fmt.Errorf("this is a copy of the ledger of topic %s, but %s has topic: %s", c.Pin.Input, cfg.Path, cfg.Topics.Input)
	}
	if c.Changelog != "" && c.Changelog != cfg.Topics.Changelog() {
		return nil, fmt.Errorf("this is a copy of %s, but by name in %s the ledger is in %s", c.Changelog, cfg.Path, cfg.Topics.Changelog())
	}
	p := &Plan{copy: c, cfg: cfg, client: client, choice: choice, now: time.Now().UTC(), rowCounts: map[int32]int64{}}
	if err := p.survey(ctx); err != nil {
		return nil, err
	}
	if err := p.checkTopicsExist(ctx); err != nil {
		return nil, err
	}
	for number, s := range c.Shards {
		err := p.eachRow(s, func(_, _ []byte) error {
			p.rowCounts[number]++
			return nil
		}, func(r *delivery.Record, review delivery.Effects, _ []byte) error {
			if !r.State.Ended() && r.State != delivery.CancelledAhead {
				p.Unfinished++
			}
			if review.Changed {
				p.InDoubt++
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

// checkTopicsExist names, all at once, the topics that a restore lacks and may not create.
func (p *Plan) checkTopicsExist(ctx context.Context) error {
	if p.cfg.CreateTopics {
		return nil
	}
	var missing []string
	for _, topic := range p.cfg.TopicPlan().All() {
		log, err := p.find(ctx, topic)
		if err != nil {
			return err
		}
		if len(log.Partitions) == 0 {
			missing = append(missing, topic)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("create_topics is false, so create %s first, with %d partitions; the changelog needs cleanup.policy=compact",
		strings.Join(missing, ", "), max(int(p.copy.Pin.Shards), len(p.input.Partitions)))
}

// survey refuses a broker that has a ledger or processors, and finds what is left of the input.
func (p *Plan) survey(ctx context.Context) error {
	members, err := stream.Members(ctx, p.client, p.cfg.Group)
	if err != nil {
		return err
	}
	if len(members) > 0 {
		return fmt.Errorf("group %s has a processor at %s; stop them all first (one that was killed leaves after %s)", p.cfg.Group, members[0].URL, p.cfg.SessionTimeout)
	}
	changelog, err := p.find(ctx, p.cfg.Topics.Changelog())
	if err != nil {
		return err
	}
	for _, bounds := range changelog.Partitions {
		if bounds.End > 0 {
			return fmt.Errorf("%s is not empty, and a restore never writes over a ledger; if it is the one to replace, such as an empty ledger that an older router has begun, delete the topic and run this again", changelog.Topic)
		}
	}
	p.progress, err = stream.Committed(ctx, p.client, p.cfg.Group, p.cfg.Topics.Input)
	if err != nil {
		return err
	}
	p.input, err = p.find(ctx, p.cfg.Topics.Input)
	if err != nil {
		return err
	}
	if have := int32(len(p.input.Partitions)); have > 0 && have < p.copy.Pin.Shards {
		return fmt.Errorf("%s has %d partitions, but the ledger has %d shards; add partitions to it", p.input.Topic, have, p.copy.Pin.Shards)
	}
	p.InputSurvives, p.Unread, p.Reread, p.Deleted = p.inputSurvives(), 0, 0, 0
	for number, bounds := range p.input.Partitions {
		from := min(max(p.inputMark(number).Offset, bounds.Start), bounds.End)
		p.Unread, p.Reread = p.Unread+bounds.End-from, p.Reread+max(p.readUpTo(number)-from, 0)
		p.Deleted += max(bounds.Start-p.inputMark(number).Offset, 0)
	}
	return nil
}

// find gives a topic that is yet to be created no partitions.
func (p *Plan) find(ctx context.Context, topic string) (stream.Log, error) {
	if made, exists := p.layout.Topics[topic]; exists {
		return stream.AwaitLog(ctx, p.client, topic, made.Partitions)
	}
	log, err := stream.FindLog(ctx, p.client, topic)
	if errors.Is(err, stream.ErrNoTopic) {
		return stream.Log{Topic: topic}, nil
	}
	return log, err
}

// inputSurvives goes by the topic's id, and without one, by whether it reaches as far as it did.
func (p *Plan) inputSurvives() bool {
	reaches := len(p.input.Partitions) > 0
	for number, s := range p.copy.Shards {
		mark := s.position.Input
		if mark.TopicID == p.input.ID && mark.TopicID != [16]byte{} {
			return true
		}
		reaches = reaches && stream.SameTopic(mark.TopicID, p.input.ID) && mark.Offset <= p.input.Partitions[number].End
	}
	return reaches
}

// inputMark is where the restored ledger begins to read a partition.
func (p *Plan) inputMark(number int32) ledger.Mark {
	start := ledger.Mark{TopicID: p.input.ID, Offset: p.input.Partitions[number].Start}
	s := p.copy.shard(number)
	switch {
	case !p.InputSurvives:
	case !s.served:
		start.Offset = max(start.Offset, p.copy.Pin.Start[number])
	case stream.SameTopic(s.position.Input.TopicID, p.input.ID):
		start.Offset = s.position.Input.Offset
	}
	return start
}

// readUpTo is an offset that the lost ledger cannot have passed: the group's, if that
// has survived and no earlier restore has moved it back, and otherwise the partition's end.
func (p *Plan) readUpTo(number int32) int64 {
	end := p.input.Partitions[number].End
	if offset, known := p.progress.Offsets[number]; known && offset >= p.inputMark(number).Offset && !slices.Contains(p.progress.Rereading, number) {
		return min(offset, end)
	}
	return end
}

func (p *Plan) doubt() delivery.Doubt {
	return delivery.Doubt{
		Until: contract.At(p.choice.StoppedAt),
		Detail: fmt.Sprintf("%s restored the ledger from a copy of %s, and this may have been sent since",
			p.choice.Actor, p.copy.At().UTC().Format(time.RFC3339)),
	}
}
