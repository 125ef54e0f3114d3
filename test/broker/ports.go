package broker

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Free ports come from below the range that kernels give to outgoing
// connections, or one of those could take a node's port while the node is down.
const (
	firstFreePort = 20000
	freePorts     = 12000
	portTries     = 100
)

// reservation holds loopback ports open, so that none is picked twice.
type reservation []net.Listener

// FreeAddress returns a loopback address for a program that cannot pick its own port.
func FreeAddress() (string, error) {
	var r reservation
	defer r.release()
	return r.take(0)
}

// take reserves port, or a free one if port is 0, and returns its address.
func (r *reservation) take(port int) (string, error) {
	if port != 0 {
		addr, err := r.listen(port)
		if err != nil {
			return "", fmt.Errorf("%w; stop what is using the port, or choose another", err)
		}
		return addr, nil
	}
	for try := 1; ; try++ {
		addr, err := r.listen(firstFreePort + rand.IntN(freePorts))
		if err == nil || try == portTries {
			return addr, err
		}
	}
}

func (r *reservation) listen(port int) (string, error) {
	l, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return "", err
	}
	*r = append(*r, l)
	return l.Addr().String(), nil
}

func (r *reservation) release() {
	for _, l := range *r {
		l.Close()
	}
	*r = nil
}
