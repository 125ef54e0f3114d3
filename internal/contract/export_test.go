package contract

// Parse is Read without a decoder, for a parser that skips nothing.
func (p *Parser) Parse(m Message, now Instant) (Event, *Refusal) {
	reading := p.Read(m, nil, now)
	return reading.Event, reading.Refusal
}
