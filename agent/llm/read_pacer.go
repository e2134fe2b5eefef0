package llm

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"
)

// Waking up for each delta of a fast stream costs more CPU than decoding the
// delta, and deltas arrive faster than the screen refreshes. Such a stream is
// therefore read once per readInterval. Delaying the socket read also saves TLS
// and HTTP/2 work.
const (
	readInterval = 12 * time.Millisecond
	// A stream is paced if it has at least this many events per readInterval.
	minEventsPerInterval = 3
	// A stream above this rate is read without delay.
	maxPacedBytesPerSecond = 1 << 20
	lowWatermarkBytes      = 16 << 10
)

// pacedConn is a connection that batches reads while isPaced is set.
type pacedConn struct {
	net.Conn
	isPaced       atomic.Bool
	lastDrainTime atomic.Pointer[time.Time] // time of the last short read; nil if data remained
}

func dialPacedConn(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 20 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &pacedConn{Conn: conn}, nil
}

func (c *pacedConn) Read(p []byte) (int, error) {
	if drainTime := c.lastDrainTime.Swap(nil); drainTime != nil && c.isPaced.Load() {
		// Otherwise Go's network poller wakes for each packet, even without a reader.
		c.setLowWatermark(lowWatermarkBytes)
		time.Sleep(readInterval - time.Since(*drainTime))
		c.setLowWatermark(1)
	}
	n, err := c.Conn.Read(p)
	if n < len(p) {
		c.lastDrainTime.Store(new(time.Now()))
	}
	return n, err
}

// readPacer enables and disables pacing for the connection of one response.
type readPacer struct {
	conn                  *pacedConn
	intervalStart         time.Time
	eventCount, byteCount int // since intervalStart
	steadyScore           int // recent steady intervals minus slow intervals
}

func (p *readPacer) attachConn(conn net.Conn) {
	if tlsConn, ok := conn.(*tls.Conn); ok {
		conn = tlsConn.NetConn()
	}
	p.conn, _ = conn.(*pacedConn)
}

// shouldPace reports whether the event rate is steady. steadyScore adds
// hysteresis, so one outlier interval neither enables nor disables pacing.
func (p *readPacer) shouldPace(now time.Time) bool {
	if elapsedTime := now.Sub(p.intervalStart); elapsedTime >= readInterval*3/4 {
		switch {
		case float64(p.byteCount) > maxPacedBytesPerSecond*elapsedTime.Seconds():
			p.steadyScore = 0
		case time.Duration(p.eventCount)*readInterval < minEventsPerInterval*elapsedTime:
			p.steadyScore = max(p.steadyScore-1, 0)
		default:
			p.steadyScore = min(p.steadyScore+1, 4)
		}
		p.intervalStart, p.eventCount, p.byteCount = now, 0, 0
	}
	return p.steadyScore >= 2
}

func (p *readPacer) setPaced(isPaced bool) {
	if p.conn != nil {
		p.conn.isPaced.Store(isPaced)
	}
}
