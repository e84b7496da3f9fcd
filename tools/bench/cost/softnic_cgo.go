package main

/*
#cgo CFLAGS: -I${SRCDIR}/../../softnic
#cgo LDFLAGS: -ldl
#cgo nocallback step
#define _GNU_SOURCE
#include <dlfcn.h>
#include "softnic.h"

static struct softnic *found;
static struct softnic *find(void) { return found = dlsym(RTLD_DEFAULT, "softnic"); }
static void step(void) { found->step(); }
*/
import "C"

import "errors"

// adapter is the preloaded softnic.
type adapter struct{ nic *C.struct_softnic }

func findAdapter() (adapter, error) {
	if nic := C.find(); nic != nil {
		return adapter{nic}, nil
	}
	return adapter{}, errors.New("softnic is not loaded; run this with scripts/softnic")
}

func (a adapter) takeOver()       { a.nic.manual = 1 }
func (a adapter) keepBusy()       { a.nic.busy = 1 }
func (a adapter) release()        { a.nic.manual = 0 }
func (adapter) step()             { C.step() }
func (a adapter) entries() uint64 { return uint64(a.nic.counters.entries) }
