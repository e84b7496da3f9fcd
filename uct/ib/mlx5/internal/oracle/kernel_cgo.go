//go:build mlx5oracle

package oracle

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rdma/mlx5-abi.h>
#include "testdata/kernel.h"

static struct fake_kernel *find_kernel(void) { return dlsym(RTLD_DEFAULT, "fake_kernel"); }
*/
import "C"

import (
	"encoding/binary"
	"syscall"
)

// kernel is the preloaded library's state, or nil.
func kernel() *C.struct_fake_kernel { return C.find_kernel() }

const (
	scatterReceives = C.MLX5_QP_FLAG_SCATTER_CQE
	scatterReplies  = C.MLX5_QP_FLAG_ALLOW_SCATTER_CQE
)

// raiseEvent reports a completion on the newest CQ, which must be the next to close.
func raiseEvent() error {
	k := kernel()
	k.events++
	_, err := syscall.Write(int(k.event_fd), binary.NativeEndian.AppendUint64(nil, uint64(k.cq)))
	return err
}
