//go:build rdmaheaders

package native

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

var (
	aggregate = regexp.MustCompile(`(?ms)^(struct|union) ux_(\w+) \{( // partial)?\n(.*?)^\};`)
	member    = regexp.MustCompile(`(\w+)(?:\[\d+\])?[,;]`)
	constant  = regexp.MustCompile(`UX_(\w+) = `)
	function  = regexp.MustCompile(`(?m)^\tX\((.+?), (\w+), "([\d.]+)", (\(.*?\)),`)
	mlx5Names = strings.NewReplacer("ibv_mlx5", "mlx5", "IBV_MLX5", "MLX5")
)

// assertions turns our header into C that compiles only if it agrees with the real one.
func assertions(header string) string {
	c := []string{"#include <infiniband/mlx5dv.h>", header}
	claim := func(format string, args ...any) {
		c = append(c, fmt.Sprintf("_Static_assert(%s, %[1]q);", mlx5Names.Replace(fmt.Sprintf(format, args...))))
	}
	for _, field := range []string{"alloc_parent_domain", "dealloc_td", "alloc_td", "sz"} {
		claim("offsetof(%[1]s, context) - offsetof(%[1]s, %[3]s) == offsetof(%[2]s, context) - offsetof(%[2]s, %[3]s)", "ux_extended", "struct verbs_context", field)
	}
	claim("sizeof(struct mlx5_wqe_av) == %d", addressVectorSize)
	for _, s := range aggregate.FindAllStringSubmatch(header, -1) {
		ours, theirs := s[1]+" ux_"+s[2], s[1]+" ibv_"+s[2]
		if s[3] == "" {
			claim("sizeof(%s) == sizeof(%s)", ours, theirs)
		}
		for line := range strings.Lines(s[4]) {
			code, aliases, _ := strings.Cut(line, "//")
			for _, m := range member.FindAllStringSubmatch(code, -1) {
				if strings.HasPrefix(m[1], "skip") {
					continue
				}
				for alias := range strings.FieldsSeq(cmp.Or(aliases, m[1])) {
					name, size, _ := strings.Cut(alias, ":")
					claim("offsetof(%s, %s) == offsetof(%s, %s)", ours, m[1], theirs, name)
					claim("%s == sizeof(((%s *)0)->%s)", cmp.Or(size, fmt.Sprintf("sizeof(((%s *)0)->%s)", ours, m[1])), theirs, name)
				}
			}
		}
	}
	for _, m := range constant.FindAllStringSubmatch(header, -1) {
		claim("(int)UX_%s == (int)IBV_%[1]s", m[1])
	}
	realNames := strings.NewReplacer("ux_port_attr", "_compat_ibv_port_attr", "ux_", "ibv_")
	for _, m := range function.FindAllStringSubmatch(header, -1) {
		claim("__builtin_types_compatible_p(__typeof__(%s), %s)", m[2], realNames.Replace(m[1]+m[4]))
	}
	for name, value := range numbers {
		claim("IBV_%s == %d", name, value)
	}
	return strings.Join(c, "\n")
}

// numbers are the constants of package verbs, which reach the library unchanged.
var numbers = map[string]any{
	"PORT_DOWN": verbs.PortDown, "PORT_INIT": verbs.PortInit, "PORT_ARMED": verbs.PortArmed, "PORT_ACTIVE": verbs.PortActive,
	"LINK_LAYER_UNSPECIFIED": verbs.Unspecified, "LINK_LAYER_INFINIBAND": verbs.InfiniBand, "LINK_LAYER_ETHERNET": verbs.Ethernet,
	"MTU_256": verbs.MTU256, "MTU_512": verbs.MTU512, "MTU_1024": verbs.MTU1024, "MTU_2048": verbs.MTU2048, "MTU_4096": verbs.MTU4096,
	"GID_TYPE_IB": verbs.IB, "GID_TYPE_ROCE_V1": verbs.RoCEv1, "GID_TYPE_ROCE_V2": verbs.RoCEv2, "ATOMIC_NONE": 0,

	"ACCESS_LOCAL_WRITE": verbs.LocalWrite, "ACCESS_REMOTE_WRITE": verbs.RemoteWrite,
	"ACCESS_REMOTE_READ": verbs.RemoteRead, "ACCESS_REMOTE_ATOMIC": verbs.RemoteAtomic,

	"EVENT_CQ_ERR": verbs.EventCQError, "EVENT_QP_FATAL": verbs.EventQPFatal, "EVENT_QP_REQ_ERR": verbs.EventQPRequest,
	"EVENT_QP_ACCESS_ERR": verbs.EventQPAccess, "EVENT_DEVICE_FATAL": verbs.EventDeviceFatal, "EVENT_PORT_ACTIVE": verbs.EventPortActive,
	"EVENT_PORT_ERR": verbs.EventPortError, "EVENT_LID_CHANGE": verbs.EventLIDChange, "EVENT_PKEY_CHANGE": verbs.EventPKeyChange,
	"EVENT_SRQ_ERR": verbs.EventSRQError, "EVENT_QP_LAST_WQE_REACHED": verbs.EventQPLastReceive, "EVENT_GID_CHANGE": verbs.EventGIDChange,
	"EVENT_COMM_EST": eventEstablished, "EVENT_SQ_DRAINED": eventDrained, "EVENT_PATH_MIG": eventMigrated,
	"EVENT_PATH_MIG_ERR": eventMigrationError, "EVENT_SM_CHANGE": eventSMChange, "EVENT_CLIENT_REREGISTER": eventReregister,

	"QPT_RC": verbs.RC, "QPT_UD": verbs.UD, "QPS_RESET": verbs.StateReset, "QPS_INIT": verbs.StateInit,
	"QPS_RTR": verbs.StateRTR, "QPS_RTS": verbs.StateRTS, "QPS_ERR": verbs.StateError,

	"QP_STATE": verbs.AttrState, "QP_ACCESS_FLAGS": verbs.AttrAccess, "QP_PKEY_INDEX": verbs.AttrPKeyIndex, "QP_PORT": verbs.AttrPort,
	"QP_QKEY": verbs.AttrQKey, "QP_AV": verbs.AttrPath, "QP_PATH_MTU": verbs.AttrPathMTU, "QP_TIMEOUT": verbs.AttrTimeout,
	"QP_RETRY_CNT": verbs.AttrRetries, "QP_RNR_RETRY": verbs.AttrRNRRetries, "QP_RQ_PSN": verbs.AttrRecvPSN,
	"QP_MAX_QP_RD_ATOMIC": verbs.AttrReadsOut, "QP_MIN_RNR_TIMER": verbs.AttrRNRTimer, "QP_SQ_PSN": verbs.AttrSendPSN,
	"QP_MAX_DEST_RD_ATOMIC": verbs.AttrReadsIn, "QP_DEST_QPN": verbs.AttrDestQP,

	"WR_RDMA_WRITE": verbs.OpWrite, "WR_SEND": verbs.OpSend, "WR_RDMA_READ": verbs.OpRead,
	"WR_ATOMIC_CMP_AND_SWP": verbs.OpCompareSwap, "WR_ATOMIC_FETCH_AND_ADD": verbs.OpFetchAdd,
	"SEND_FENCE": verbs.Fence, "SEND_SIGNALED": verbs.Signaled, "SEND_SOLICITED": verbs.Solicited, "SEND_INLINE": verbs.Inline,

	"WC_SUCCESS": verbs.Success, "WC_LOC_LEN_ERR": verbs.LocalLengthError, "WC_LOC_QP_OP_ERR": verbs.LocalOperationError,
	"WC_LOC_PROT_ERR": verbs.LocalProtectionError, "WC_WR_FLUSH_ERR": verbs.Flushed, "WC_MW_BIND_ERR": verbs.BindError,
	"WC_BAD_RESP_ERR": verbs.BadResponse, "WC_LOC_ACCESS_ERR": verbs.LocalAccessError, "WC_REM_INV_REQ_ERR": verbs.RemoteInvalidRequest,
	"WC_REM_ACCESS_ERR": verbs.RemoteAccessError, "WC_REM_OP_ERR": verbs.RemoteOperationError, "WC_RETRY_EXC_ERR": verbs.RetryExceeded,
	"WC_RNR_RETRY_EXC_ERR": verbs.RNRRetryExceeded, "WC_REM_ABORT_ERR": verbs.RemoteAborted, "WC_GENERAL_ERR": verbs.GeneralError,
}

func compile(t *testing.T, header string) (string, error) {
	cmd := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("CC"), "gcc"), "-fsyntax-only", "-x", "c", "-")
	cmd.Stdin = strings.NewReader(assertions(header))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func ourHeader(t *testing.T) string {
	header, err := os.ReadFile("abi.h")
	require.NoError(t, err)
	return string(header)
}

func TestLayoutsAreThoseOfTheRealHeader(t *testing.T) {
	header := ourHeader(t)
	require.Len(t, aggregate.FindAllString(header, -1), strings.Count(header, "\n};")-1, "a struct goes unchecked") // all but the enum
	require.Len(t, function.FindAllString(header, -1), strings.Count(header, "\tX("), "a function goes unchecked")
	out, err := compile(t, header)
	require.NoError(t, err, "this needs libibverbs-dev\n%s", out)
}

func TestLayoutCheckObjects(t *testing.T) {
	for _, c := range []struct{ right, wrong, complaint string }{
		{"handle, lkey, rkey", "handle, rkey, lkey", "offsetof(struct ux_mr, lkey)"},
		{"skip1[7]", "skip1[6]", "offsetof(struct ux_context_ops, post_send)"},
		{"skip[7];\n};", "skip[6];\n};", "sizeof(struct ux_send_wr)"},
		{"uint32_t rkey;  ", "uint16_t rkey;  ", "->wr.atomic.rkey"},
		{"stride, head, tail", "stride, tail, head", "offsetof(struct mlx5dv_srq, head)"},
		{"skip[22]", "skip[21]", "offsetof(ux_extended, alloc_td)"},
		{"UX_WC_GRH = 1", "UX_WC_GRH = 2", "IBV_WC_GRH"},
		{"uint64_t iova, int", "uint32_t iova, int", "ibv_reg_mr_iova"},
	} {
		out, err := compile(t, strings.Replace(ourHeader(t), c.right, c.wrong, 1))
		require.Error(t, err, c.wrong)
		require.Contains(t, out, "static assertion failed")
		require.Contains(t, out, c.complaint)
	}
}

// The header's layouts belong to each symbol's default version, marked @@.
func TestSymbolVersionsAreTheDefaultOnes(t *testing.T) {
	var symbols []string
	for _, library := range []string{"libibverbs.so.1", "libmlx5.so.1"} {
		path, err := exec.CommandContext(t.Context(), "gcc", "-print-file-name="+library).Output()
		require.NoError(t, err)
		table, err := exec.CommandContext(t.Context(), "nm", "-D", strings.TrimSpace(string(path))).Output()
		require.NoError(t, err)
		symbols = append(symbols, strings.Fields(string(table))...)
	}
	for _, m := range function.FindAllStringSubmatch(ourHeader(t), -1) {
		family := "IBVERBS_"
		if strings.HasPrefix(m[2], "mlx5") {
			family = "MLX5_"
		}
		require.Contains(t, symbols, m[2]+"@@"+family+m[3])
	}
}
