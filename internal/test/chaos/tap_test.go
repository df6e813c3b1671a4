//go:build linux

package chaos

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rowhaul/haul/internal/test/testenv"
)

// The phases that a state folder goes through, after "".
const (
	preparing  = "preparing"
	copying    = "copying"
	publishing = "publishing"
	published  = "published"
)

const stateFile = "state.jsonl"

var phaseField = regexp.MustCompile(`"phase":"(\w+)"`)

// phaseOf returns "" if the folder holds no run.
func phaseOf(stateDir string) string {
	data, _ := os.ReadFile(filepath.Join(stateDir, stateFile)) // it is missing before and after a run
	if match := phaseField.FindSubmatch(data); match != nil {
		return string(match[1])
	}
	return ""
}

// event is a moment at which a fault can strike: a request, a reply, a further stride of either, or
// an access to a local file.
type event struct {
	phase string
	// commitReply marks the first bytes of the answer to a commit.
	commitReply bool
}

const stride = 32 << 10

// tap sees what haul does on one side of a copy. A nil tap leaves that side alone.
type tap struct {
	t        *testing.T
	commit   *regexp.Regexp
	stateDir string

	mu      sync.Mutex
	proxies map[string]string
	folders []string
	// onEvent is nil unless haul is running.
	onEvent func(event) testenv.Action
	// flowing is locked to hold up every connection.
	flowing sync.RWMutex
}

func (p *tap) listen(onEvent func(event) testenv.Action) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.onEvent = onEvent
}

func (p *tap) see(e event) testenv.Action {
	p.mu.Lock()
	onEvent := p.onEvent
	p.mu.Unlock()
	if onEvent == nil {
		return testenv.Pass
	}
	return onEvent(e)
}

// route returns the address at which haul reaches a server. Redirect, if any, changes replies in
// place, so that the further connections that they invite pass the tap too.
func (p *tap) route(server string, redirect func(reply []byte)) string {
	if p == nil {
		return server
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.proxies[server] == "" {
		p.proxies[server] = testenv.Proxy(p.t, server, func() testenv.Filter { return p.filter(redirect) })
	}
	return p.proxies[server]
}

func (p *tap) filter(redirect func([]byte)) testenv.Filter {
	var asking, committing bool
	passed := stride
	return func(toServer bool, data []byte) testenv.Action {
		p.flowing.RLock()
		p.flowing.RUnlock() //nolint:staticcheck // it only waits for its turn
		if p.t.Context().Err() != nil {
			return testenv.Cut
		}
		if !toServer && redirect != nil {
			redirect(data)
		}
		turned := toServer != asking
		asking = toServer
		if toServer {
			committing = committing && !turned || p.commit != nil && p.commit.Match(data)
		}
		passed += len(data)
		if !turned && passed < stride {
			return testenv.Pass
		}
		passed = 0
		phase := phaseOf(p.stateDir)
		return p.see(event{phase, turned && !toServer && (committing || p.commit == nil && phase == publishing)})
	}
}

// watch makes events of the accesses to a folder's files.
func (p *tap) watch(dir string) {
	if p != nil {
		p.folders = append(p.folders, dir)
	}
}

// startWatching lasts until stop is called. Haul does not wait for these events to be seen, so a
// fault lands a little after its own, and each event's phase is told by the changes of state before it.
func (p *tap) startWatching() (stop func()) {
	if len(p.folders) == 0 {
		return func() {}
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	must(p.t, err)
	for _, dir := range append(p.folders, p.stateDir) {
		_, err := unix.InotifyAddWatch(fd, dir, unix.IN_OPEN|unix.IN_CLOSE|unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVED_TO)
		must(p.t, err)
	}
	queue := os.NewFile(uintptr(fd), "inotify")
	var reader sync.WaitGroup
	reader.Go(func() {
		phases := []string{"", preparing, copying, publishing, published}
		buffer := make([]byte, 64<<10)
		for n, err := queue.Read(buffer); err == nil; n, err = queue.Read(buffer) {
			for rest := buffer[:n]; len(rest) > 0; {
				var header unix.InotifyEvent
				size, _ := binary.Decode(rest, binary.NativeEndian, &header) // the kernel gives whole events
				name := bytes.TrimRight(rest[size:][:header.Len], "\x00")
				if header.Mask&unix.IN_MOVED_TO != 0 && string(name) == stateFile && len(phases) > 1 {
					phases = phases[1:]
				}
				p.see(event{phase: phases[0]})
				rest = rest[size+int(header.Len):]
			}
		}
	})
	return func() {
		_ = queue.Close()
		reader.Wait()
	}
}
