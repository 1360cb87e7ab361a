package metrics

import "net"

// Link returns conn, with its bytes counted.
func (s *Set) Link(conn net.Conn) net.Conn { return countedConn{conn, s} }

type countedConn struct {
	net.Conn
	set *Set
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.set.received.Add(float64(n))
	return n, err
}

func (c countedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.set.sent.Add(float64(n))
	return n, err
}
