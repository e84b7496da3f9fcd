package native

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include "library.h"

// musl has no dlvsym. Its dlsym finds the default version, which is the one we name.
#ifndef __GLIBC__
#define dlvsym(handle, symbol, version) dlsym(handle, symbol)
#endif

#define FIND(result, symbol, version, parameters, arguments) l->symbol = dlvsym(handle, #symbol, "IBVERBS_" version);
#define FIND_MLX5(result, symbol, version, parameters, arguments) l->symbol = dlvsym(handle, #symbol, "MLX5_" version);
#define NEED(result, symbol, version, parameters, arguments) \
	if (!l->symbol) { snprintf(why, size, "it lacks %s", #symbol); dlclose(handle); return -1; }

// The library stays loaded for good, as the drivers that it loads cannot be unloaded.
// dlerror belongs to the thread, so it is read within the same call.
static int load(struct library *l, const char *file, _Bool mlx5, char *why, size_t size) {
	void *handle = dlopen(file, RTLD_NOW);
	if (!handle) {
		snprintf(why, size, "%s", dlerror());
		return -1;
	}
	if (mlx5) {
		UX_MLX5(FIND_MLX5)
		UX_MLX5(NEED)
		return 0;
	}
	UX_REQUIRED(FIND)
	UX_OPTIONAL(FIND)
	UX_REQUIRED(NEED)
	return 0;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucs"
)

type library struct {
	calls *C.struct_library
	mlx5  func() (*C.struct_library, error)
}

func load(file string) (*library, error) {
	calls, err := loadTable(file, false)
	if err != nil {
		return nil, err
	}
	return &library{calls, sync.OnceValues(func() (*C.struct_library, error) { return loadTable("libmlx5.so.1", true) })}, nil
}

func loadTable(file string, mlx5 bool) (*C.struct_library, error) {
	name := C.CString(file)
	defer C.free(unsafe.Pointer(name))
	calls := new(C.struct_library)
	var why [512]C.char
	if C.load(calls, name, C._Bool(mlx5), &why[0], C.size_t(len(why))) != 0 {
		return nil, cause.Errorf(cause.Library, "cannot use %s (%s)%.0w", file, C.GoString(&why[0]), ucs.ErrUnsupported).
			Fix("install rdma-core 26 or later, on Debian as libibverbs1 and ibverbs-providers")
	}
	return calls, nil
}

// withDevices lends use the machine's devices.
func (l *library) withDevices(use func([]*C.struct_ux_device)) error {
	var n C.int
	list, err := C.call_ibv_get_device_list(l.calls, &n)
	switch {
	case list == nil && errors.Is(err, syscall.ENOSYS):
		return fmt.Errorf("the kernel offers no RDMA devices; load an adapter's driver and the module ib_uverbs%.0w", err)
	case list == nil:
		return failed("ibv_get_device_list", errnoOf(-1, err))
	}
	defer C.call_ibv_free_device_list(l.calls, list)
	use(unsafe.Slice(list, n))
	return nil
}

func nameOf(d *C.struct_ux_device) string { return C.GoString(&d.name[0]) }

func (l *library) devices() ([]string, error) {
	var names []string
	err := l.withDevices(func(list []*C.struct_ux_device) {
		for _, d := range list {
			names = append(names, nameOf(d))
		}
	})
	slices.Sort(names)
	return names, err
}
