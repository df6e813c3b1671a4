package file_test

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul/file"
)

// site is a folder for the tests that hold on every kind of file system.
type site struct {
	dir string
	// system holds a lease.
	system file.System
	// freezing and faulty return the system with those hooks. To faulty, a completed upload is a rename.
	freezing func(*freezing) file.System
	faulty   func(faulty) file.System
	contents func() tree
}

type newSite func(t *testing.T, files tree) site

func onDisk(t *testing.T, files tree) site {
	dir := plant(t, files)
	return site{
		dir: dir, system: file.Local{Shared: true},
		freezing: func(f *freezing) file.System { return f },
		faulty:   func(f faulty) file.System { return f },
		contents: func() tree { return harvest(t, dir) },
	}
}

func inBucket(replaces bool) newSite {
	changes := map[string]string{"put": "create", "begin": "create", "part": "write", "complete": "rename", "abort": "remove", "remove": "remove"}
	return func(_ *testing.T, files tree) site {
		const dir = "table"
		b := newBucket()
		b.replaces = replaces
		for name, content := range files {
			b.objects[path.Join("/", dir, name)] = []byte(content)
		}
		return site{
			dir: "/" + dir, system: client{bucket: b},
			freezing: func(f *freezing) file.System {
				return client{bucket: b, before: func(_, key string) error { return f.pass(key) }}
			},
			faulty: func(f faulty) file.System {
				return client{bucket: b, before: func(op, key string) error {
					if changes[op] == "" {
						return nil
					}
					return f.before(changes[op], path.Base(key))
				}}
			},
			contents: func() tree {
				files := tree{}
				for name, content := range b.contents() {
					files[strings.TrimPrefix(name, dir+"/")] = content
				}
				return files
			},
		}
	}
}

func inEveryBucket(t *testing.T, test func(*testing.T, newSite)) {
	t.Run("bucket", func(t *testing.T) { test(t, inBucket(false)) })
	t.Run("bucket without conditions", func(t *testing.T) { test(t, inBucket(true)) })
}

func onEverySite(t *testing.T, test func(*testing.T, newSite)) {
	t.Run("disk", func(t *testing.T) { test(t, onDisk) })
	inEveryBucket(t, test)
}

// visible returns the sorted lines of the files that Hive would read.
func (s site) visible() string {
	var lines []string
	for name, content := range s.contents() {
		if name = "/" + name; !strings.Contains(name, "/.") && !strings.Contains(name, "/_") {
			lines = append(lines, strings.Fields(content)...)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, " ")
}

// staged leaves out a dead run's lease, which stays until a run wants the lock.
func (s site) staged() []string {
	return slices.DeleteFunc(s.hidden(), func(name string) bool { return strings.Contains(name, ".haul-lock-") })
}

func (s site) hidden() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.contents())), func(name string) bool { return !strings.Contains(name, ".haul-") })
}
