package gtest

import (
	"errors"
	"slices"
	"sync"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

func checkRegister(f *fixture) {
	f.eachKind(func(k kind) {
		r := f.b.expose(k, 1, uct.RemoteRead)
		f.LessOrEqual(len(r.reg.Key()), uct.MaxKey, "length of the key")
		r.revoke()
		r.revoke()

		var wg sync.WaitGroup
		errs := make([]error, 4)
		for i := range errs {
			memory := f.allocate(k, 100, readWrite)
			wg.Go(func() {
				for range 8 {
					reg, err := f.b.resource.Domain.Register(memory)
					if err == nil {
						err = reg.Close(f.pair.Timeout)
					}
					errs[i] = errors.Join(errs[i], err)
				}
			})
		}
		wg.Wait()
		f.NoError(errors.Join(errs...), "registering from several goroutines")
	})
}

func checkImport(f *fixture) {
	f.eachKind(func(k kind) {
		a, b := f.connect()
		for _, access := range []uct.Access{uct.RemoteRead, uct.RemoteWrite, readWrite} {
			a.mustImport(f.b.expose(k, 64, access)).works()
		}
		b.mustImport(f.a.expose(k, 64, readWrite))

		// Closing a key cancels its completion, and leaves other keys alone.
		target := f.b.expose(k, 64, readWrite)
		kept := a.mustImport(target)
		f.NoError(a.startImport(target.describe()).close())
		f.settle(f.both()...)
		f.NoError(a.mustImport(target).close())
		kept.works()

		bad := target.describe()
		for _, bad.Key = range truncations(bad.Key) {
			r := a.startImport(bad)
			f.Error(r.awaitImport(), "Import took the truncated key %x", bad.Key)
			f.NoError(r.close())
		}
		a.exchange()
		kept.works()
	})
}

func checkGated(f *fixture) {
	f.eachKind(func(k kind) {
		a, b := f.connectNodes(f.a, f.b)
		if _, ok := b.ep.(uct.Gated); !ok {
			f.t.Skip("the endpoints are not gated")
		}
		a.admit()
		target := f.b.expose(k, 64, readWrite)
		early := a.startImport(target.describe())
		f.settle(f.both()...)
		a.exchange()
		f.False(early.imported.done && early.imported.err == nil, "a region was imported before Admit")
		f.NoError(early.close())

		b.admit()
		a.mustImport(target).works()
	})
}

func checkRevocation(f *fixture) {
	f.eachKind(func(k kind) {
		// A refusal may end the endpoint, so each use gets its own.
		for i, more := 0, true; more; i++ {
			for _, importFirst := range []bool{true, false} {
				more = f.checkRevoked(k, i, importFirst)
			}
		}
	})
}

// checkRevoked tries use number i on a closed region, and reports whether there
// are further uses.
func (f *fixture) checkRevoked(k kind, i int, importFirst bool) (more bool) {
	a, b := f.connect()
	target, bystander := f.b.expose(k, 64, readWrite), a.mustImport(f.b.expose(k, 64, readWrite))
	described := target.describe()
	var r *remote
	if importFirst {
		r = a.mustImport(target)
		r.works()
		r.publish()
	}
	target.revoke()
	bystander.works()
	copy(target.Data, pattern(i, len(target.Data)))
	want := slices.Clone(target.Data)
	a.mayFail, b.mayFail = true, true

	if !importFirst {
		r = a.startImport(described)
		// An adapter's key is not checked until it is used.
		if err := r.awaitImport(); err != nil {
			f.ErrorIs(err, ucs.ErrAccess, "importing a closed region")
			return i+1 < len(bystander.uses())
		}
	}
	if f.caps.Mapped {
		f.False(r.mapping().Valid(), "the guard of a closed region is still valid")
	}
	uses := r.uses()
	if i < len(uses) {
		f.ErrorIs(r.do(uses[i].name, uses[i].start, nil), ucs.ErrAccess, "%s on a closed region", uses[i].name)
		failed := a.failure != nil
		f.settle(f.both()...)
		f.same(want, target.Data, "a closed region")
		if !failed && a.failure == nil {
			bystander.works()
		}
	}
	return i+1 < len(uses)
}
