//go:build mlx5oracle

package oracle

/*
#cgo CFLAGS: -I${SRCDIR}/../../../../../tools/softnic
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rdma/mlx5-abi.h>
#include "softnic.h"

static struct softnic *find(void) { return dlsym(RTLD_DEFAULT, "softnic"); }
static void raise_event(void) { find()->raise_event(); }
*/
import "C"

// softnic is the preloaded library's state, or nil.
func softnic() *C.struct_softnic { return C.find() }

const (
	scatterReceives = C.MLX5_QP_FLAG_SCATTER_CQE
	scatterReplies  = C.MLX5_QP_FLAG_ALLOW_SCATTER_CQE
)

// raiseEvent reports a completion on the newest CQ.
func raiseEvent() { C.raise_event() }
