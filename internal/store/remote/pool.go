package remote

import "sync"

// Pool keeps idle clients. Its zero value is ready.
type Pool[C interface{ Close() }] struct {
	mu     sync.Mutex
	idle   []C
	closed bool
}

// Take returns the client that was put last, if there is one.
func (p *Pool[C]) Take() (client C, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return client, false
	}
	client, p.idle = p.idle[len(p.idle)-1], p.idle[:len(p.idle)-1]
	return client, true
}

// Put keeps a client for later, or closes it if the pool is closed.
func (p *Pool[C]) Put(client C) {
	p.mu.Lock()
	closed := p.closed
	if !closed {
		p.idle = append(p.idle, client)
	}
	p.mu.Unlock()
	if closed {
		client.Close()
	}
}

// Close closes the idle clients, and those that are put later.
func (p *Pool[C]) Close() {
	p.mu.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	p.mu.Unlock()
	for _, client := range idle {
		client.Close()
	}
}
