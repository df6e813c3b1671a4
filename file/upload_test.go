package file_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

var everyKind = []string{"append", "nonConflict", "truncate", "partitioned append", "partitioned nonConflict", "partitioned truncate"}

func TestAWriterToABucketConforms(t *testing.T) {
	table := haultest.Sample(haul.Column{Name: "name", Kind: haul.KindString}, haul.Column{Name: "flag", Kind: haul.KindBool})
	for _, mode := range []file.Mode{file.NonConflict, file.Append, file.Overwrite} {
		for _, partitions := range [][]file.Partition{nil, {{Name: "flag"}}} {
			t.Run(fmt.Sprintf("mode %d with %d partitions", mode, len(partitions)), func(t *testing.T) {
				haultest.Writer(t, func(*testing.T, haul.Schema) haultest.Target {
					b := newBucket()
					b.objects["/t/_keep"] = nil // so that the folder can be read
					r := file.Reader{FS: client{bucket: b}, Paths: []string{"/t"}, Format: csv.Format{}, AllowEmpty: true}
					for i, column := range table.Schema {
						if column.Name == "flag" && partitions != nil {
							r.Columns = append(r.Columns, file.Column{Name: "flag", Partition: true, Kind: column.Kind})
						} else {
							r.Columns = append(r.Columns, file.Column{Index: i, Kind: column.Kind})
						}
					}
					return haultest.Target{
						Writer: file.Writer{FS: r.FS, Dir: "/t", Mode: mode, Format: csv.Format{}, RollBytes: 50_000, Partitions: partitions},
						ReadBack: func(ctx context.Context) ([]haul.Record, error) {
							var got writer.Memory
							_, err := haul.Run(ctx, haul.Job{Reader: r, Writer: &got})
							return got.Records(), err
						},
						LoseStaging: func(context.Context) error {
							clear(b.uploads)
							return nil
						},
					}
				}, table, haultest.Versioned())
			})
		}
	}
}

// mortal is a connection whose process dies at a request, just before or just after the store has carried it out.
type mortal struct{ left atomic.Int64 }

func (m *mortal) connect(s site, steps int) file.System {
	m.left.Store(int64(steps))
	step := func(string, string) error {
		if m.left.Add(-1) < 0 {
			return errFault
		}
		return nil
	}
	return client{s.system.(client).bucket, step, step}
}

func (m *mortal) died() bool { return m.left.Load() < 0 }

// mortalState takes no write from a dead process.
type mortalState struct {
	state.Memory
	process *mortal
}

func (s *mortalState) Replace(ctx context.Context, entry []byte) error {
	if s.process.died() {
		return errFault
	}
	return s.Memory.Replace(ctx, entry)
}

func (s *mortalState) Append(ctx context.Context, entry []byte) error {
	if s.process.died() {
		return errFault
	}
	return s.Memory.Append(ctx, entry)
}

// withOldFile returns a site with a file where the kind of job allows one, and its rows before and after the job.
func withOldFile(t *testing.T, newSite newSite, kind string) (s site, before, after string) {
	if strings.Contains(kind, "nonConflict") {
		return newSite(t, nil), "", "a b"
	}
	s = newSite(t, tree{"dt=1/part__before_00000": "old"})
	if strings.Contains(kind, "append") {
		return s, "old", "a b old"
	}
	return s, "old", "a b"
}

func reconnect(job haul.Job, system file.System) haul.Job {
	w := job.Writer.(file.Writer)
	w.FS = system
	job.Writer = w
	return job
}

func TestARunThatDiesAtAnyRequestIsResumedOrAbandonedAndLeavesNothing(t *testing.T) {
	for i, kind := range everyKind {
		for _, abandon := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				var process mortal
				for cut := 0; cut == 0 || process.died(); cut++ {
					s, before, want := withOldFile(t, inBucket(abandon), kind)
					job := dayJob(s.dir, "resumable "+kind, process.connect(s, cut), "a", "b")
					store := &mortalState{process: &process}
					job.State, job.Verify, job.Retry.Attempts = store, i%2 == 0, 1
					_, _ = haul.Run(t.Context(), job)
					got, committed := s.visible(), slices.ContainsFunc(s.hidden(), func(name string) bool {
						return strings.HasSuffix(name, ".json") && !strings.HasPrefix(name, ".haul-unfinished-")
					})
					if got != want && (got != before && !committed || !strings.HasSuffix(got, before)) {
						t.Fatalf("%s, cut at step %d: %q shows", kind, cut, got)
					}
					var err error
					job = reconnect(job, s.system)
					job.State = &store.Memory
					switch {
					case got == want && !committed: // the state may be closed, and another run a new one
						_, err = haul.Abandon(t.Context(), job)
					case abandon && !committed:
						want = before
						_, err = haul.Abandon(t.Context(), job)
					default:
						_, err = haul.Run(t.Context(), job)
					}
					if left := s.staged(); err != nil || s.visible() != want || len(left) > 0 {
						t.Fatalf("%s, cut at step %d, abandon %t: got %q and %v, %v", kind, cut, abandon, s.visible(), left, err)
					}
				}
			})
		}
	}
}

func TestTheNextTruncateClearsAwayAKilledOnesUploadsAndLease(t *testing.T) {
	for _, kind := range []string{"truncate", "partitioned truncate"} {
		synctest.Test(t, func(t *testing.T) {
			var process mortal
			for cut := 0; cut == 0 || process.died(); cut++ {
				s, _, want := withOldFile(t, inBucket(false), kind)
				job := dayJob(s.dir, kind, process.connect(s, cut), "a", "b")
				job.Verify = true
				_, _ = haul.Run(t.Context(), job)
				if _, err := haul.Run(t.Context(), reconnect(job, s.system)); err != nil || s.visible() != want || len(s.hidden()) > 0 {
					t.Fatalf("%s, cut at step %d: got %q and %v, %v", kind, cut, s.visible(), s.hidden(), err)
				}
			}
		})
	}
}

func TestOneLostReplyFromABucketLosesAndDoublesNothing(t *testing.T) {
	for _, kind := range everyKind {
		synctest.Test(t, func(t *testing.T) {
			var left atomic.Int64
			for at := int64(1); left.Load() <= 0; at++ {
				s, _, want := withOldFile(t, inBucket(false), kind)
				left.Store(at)
				lossy := client{bucket: s.system.(client).bucket, after: func(string, string) error {
					if left.Add(-1) == 0 {
						return haul.Retryable(errFault)
					}
					return nil
				}}
				job := dayJob(s.dir, "resumable "+kind, lossy, "a", "b")
				_, err := haul.Run(t.Context(), job)
				if err != nil {
					_, err = haul.Run(t.Context(), job)
				}
				if rest := s.staged(); err != nil || s.visible() != want || len(rest) > 0 {
					t.Fatalf("%s, reply %d lost: got %q and %v, %v", kind, at, s.visible(), rest, err)
				}
			}
		})
	}
}

func TestALiveRunInABucketKeepsOthersOutAndAFailedOneLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inBucket(true)(t, nil)
		second := dayJob(s.dir, "truncate", s.system, "b")
		first := second
		first.Reader = reader.Func(oneName, func(ctx context.Context, out haul.Emitter) error {
			for range 50_000 {
				if err := out.Emit(haul.Row("a")); err != nil {
					return err
				}
			}
			time.Sleep(2 * time.Minute) // of the test's clock: the lease's count passes 9 and 99
			_, err := haul.Run(ctx, second)
			return err
		})
		if _, err := haul.Run(t.Context(), first); !errors.Is(err, haul.ErrBusy) || len(s.contents()) > 0 {
			t.Errorf("got %v, and %v is left", err, s.contents())
		}
	})
}

func TestARunThatLostItsLeaseInABucketDoesNotGetItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inBucket(false)(t, nil)
		var blind atomic.Bool
		// The renewals add their names, and cannot look for the old one.
		system := client{bucket: s.system.(client).bucket, before: func(op, key string) error {
			if blind.Load() && op == "list" && strings.Contains(key, ".haul-lock-") {
				return errFault
			}
			return nil
		}}
		job := dayJob(s.dir, "truncate", system)
		job.Reader = reader.Func(oneName, func(ctx context.Context, out haul.Emitter) error {
			blind.Store(true)
			for _, name := range s.hidden() {
				if strings.Contains(name, ".haul-lock-") {
					must(t, s.system.(client).Remove(ctx, s.dir+"/"+name))
				}
			}
			time.Sleep(5 * time.Second)
			blind.Store(false)
			return out.Emit(haul.Row("a"))
		})
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, "is lost")
		if got := s.contents(); len(got) > 0 {
			t.Errorf("%v is left", got)
		}
	})
}

// Every step has a session of its own, as on Temporal, and the first split is done twice.
func TestOtherProcessesPublishWhatOneHasUploaded(t *testing.T) {
	for _, kind := range everyKind {
		s, before, want := withOldFile(t, inBucket(false), kind)
		job := dayJob(s.dir, kind, s.system, "a", "b")
		job.Resumable, job.Verify, job.RunID = true, true, "run"
		step := func(do func(*haul.Session) error) {
			session, err := haul.Start(t.Context(), job)
			must(t, err)
			must(t, errors.Join(do(session), session.Close(t.Context())))
		}
		var plan haul.Plan
		step(func(s *haul.Session) (err error) { plan, err = s.Plan(t.Context()); return err })
		step(func(s *haul.Session) (err error) { plan, err = s.Prepare(t.Context(), plan); return err })
		results := make([]haul.Result, 2)
		for _, i := range []int{0, 1, 0} {
			step(func(s *haul.Session) (err error) {
				results[i], err = s.RunSplit(t.Context(), plan, 0, plan.Streams[0].Splits[i])
				return err
			})
		}
		step(func(s *haul.Session) (err error) { plan, err = s.Verify(t.Context(), plan, results); return err })
		if got := s.visible(); got != before {
			t.Errorf("%s: %q shows before the publish", kind, got)
		}
		for range 2 {
			step(func(s *haul.Session) error { _, err := s.Publish(t.Context(), plan, results); return err })
		}
		step(func(s *haul.Session) error { return s.Forget(t.Context(), plan) })
		if s.visible() != want || len(s.hidden()) > 0 {
			t.Errorf("%s: got %q and %v", kind, s.visible(), s.hidden())
		}
	}
}

func TestAFaultyUploadIsFoundBeforeAnythingIsPublished(t *testing.T) {
	for want, spoil := range map[string]func([]byte) []byte{
		"not the same rows": func([]byte) []byte { return []byte("x\n") },
		"is damaged":        func([]byte) []byte { return nil },
	} {
		s, before, _ := withOldFile(t, inBucket(false), "truncate")
		b := s.system.(client).bucket
		job := dayJob(s.dir, "truncate", client{bucket: b, after: func(op, key string) error {
			b.mu.Lock()
			defer b.mu.Unlock()
			for _, u := range b.uploads {
				if op == "part" && u.key == key {
					u.data = spoil(u.data)
				}
			}
			return nil
		}}, "a")
		job.Verify = want != "is damaged"
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, want)
		if s.visible() != before || len(s.hidden()) > 0 {
			t.Errorf("got %v", s.contents())
		}
	}
}

func TestAFileIsUploadedOnceUnlessItMustBeRead(t *testing.T) {
	for verify, want := range map[bool]int{false: 3, true: 5} { // with the manifest
		s := inBucket(false)(t, nil)
		job := dayJob(s.dir, "append", s.system, "a", "b")
		job.Verify = verify
		if _, err := haul.Run(t.Context(), job); err != nil || s.system.(client).begun != want {
			t.Errorf("verify %t: got %d uploads, %v", verify, s.system.(client).begun, err)
		}
	}
}

func TestUploadsThatMayRepeatARunWhichWasCutOffMeanwhileAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inBucket(false)(t, nil)
		job := dayJob(s.dir, "append", s.system, "a", "b")
		session, err := haul.Start(t.Context(), job)
		must(t, err)
		plan, err := session.Plan(t.Context())
		must(t, err)
		plan, err = session.Prepare(t.Context(), plan)
		must(t, err)
		var results []haul.Result
		for _, split := range plan.Streams[0].Splits {
			result, err := session.RunSplit(t.Context(), plan, 0, split)
			must(t, err)
			results = append(results, result)
		}
		cutOffAppend(t, s, job)
		_, err = session.Publish(t.Context(), plan, results)
		wantError(t, errors.Join(err, session.Close(t.Context())), "run the job again")
		if _, err := haul.Run(t.Context(), job); err != nil || s.visible() != "a b" || len(s.hidden()) > 0 {
			t.Errorf("got %v, %v", s.contents(), err)
		}
	})
}

// A run that finishes another's publish stands still at each request, while the owner ends it.
func TestARunThatStoodStillBringsBackNoRecordOfAPublish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for call, froze := 0, true; froze; call++ {
			s := inBucket(true)(t, nil)
			owner := dayJob(s.dir, "resumable append", s.system, "a", "b")
			cutOffAppend(t, s, owner)
			helper, ended := freezeAt(call), make(chan error, 1)
			go func() {
				_, err := haul.Run(t.Context(), dayJob(s.dir, "append", s.freezing(helper), "c"))
				ended <- err
			}()
			var helped error
			select {
			case <-helper.frozen:
			case helped = <-ended:
				froze = false
			}
			_, err := haul.Run(t.Context(), owner)
			close(helper.wake)
			if froze {
				helped = <-ended
			}
			if err != nil || helped != nil || s.visible() != "a b c" || len(s.hidden()) > 0 {
				t.Fatalf("frozen at call %d: got %q and %v after %v and %v", call, s.visible(), s.hidden(), err, helped)
			}
		}
	})
}

func TestAWorkerThatWakesAfterItsRunLeavesNoUpload(t *testing.T) {
	for _, resumable := range []bool{false, true} {
		wakeWorkerAtEachRequest(t, resumable)
	}
}

func wakeWorkerAtEachRequest(t *testing.T, resumable bool) {
	for call, froze := 0, true; froze; call++ {
		s := inBucket(false)(t, nil)
		job := dayJob(s.dir, "append", s.system, "a")
		job.Resumable, job.Verify, job.RunID, job.Retry.Attempts = resumable, true, "run", 1
		session, err := haul.Start(t.Context(), job)
		must(t, err)
		plan, err := session.Plan(t.Context())
		must(t, err)
		plan, err = session.Prepare(t.Context(), plan)
		must(t, err)
		worker, ended := freezeAt(call), make(chan struct{})
		late, err := haul.Start(t.Context(), reconnect(job, s.freezing(worker)))
		must(t, err)
		go func() {
			defer close(ended)
			_, _ = late.RunSplit(t.Context(), plan, 0, plan.Streams[0].Splits[0])
		}()
		select {
		case <-worker.frozen:
		case <-ended:
			froze = false
		}
		result, err := session.RunSplit(t.Context(), plan, 0, plan.Streams[0].Splits[0])
		must(t, err)
		_, err = session.Publish(t.Context(), plan, []haul.Result{result})
		must(t, errors.Join(err, session.Forget(t.Context(), plan), session.Close(t.Context())))
		close(worker.wake)
		<-ended
		must(t, late.Close(t.Context()))
		if s.visible() != "a" || len(s.hidden()) > 0 {
			t.Fatalf("frozen at call %d: got %v", call, s.contents())
		}
	}
}

func TestAnUploadDoesNotReplaceAFileOfItsName(t *testing.T) {
	inEveryBucket(t, func(t *testing.T, newSite newSite) {
		s := newSite(t, nil)
		b := s.system.(client).bucket
		squatter := client{bucket: b, before: func(op, key string) error {
			if next, ok := strings.CutSuffix(key, "00000"); ok && op == "complete" {
				b.mu.Lock()
				defer b.mu.Unlock()
				b.objects[next+"00001"] = []byte("x\n")
			}
			return nil
		}}
		if err := threeFiles(t.Context(), file.Writer{FS: squatter, Dir: s.dir}); !errors.Is(err, fs.ErrExist) || s.visible() != "a x" {
			t.Errorf("got %v and %q", err, s.visible())
		}
	})
}

func TestAManifestOfAnotherKindOfSystemIsRefused(t *testing.T) {
	for upload, newSite := range map[string]newSite{`, "upload": "1"`: onDisk, "": inBucket(false)} {
		s := newSite(t, tree{
			"part__before_00000":                  "old",
			".haul-staging-part__x/0_0_a":         "new",
			".haul-staging-part__x/manifest.json": `{"version": 1, "renames": [{"from": "0_0_a", "to": "part__x_00000", "size": 3` + upload + `}]}`,
		})
		before := s.contents()
		wantError(t, write(t.Context(), file.Writer{FS: s.system, Dir: s.dir, Mode: file.Overwrite, Format: text.Format{}}, "a"), "another kind of file system")
		if got := s.contents(); !maps.Equal(got, before) {
			t.Errorf("got %v", got)
		}
	}
}
