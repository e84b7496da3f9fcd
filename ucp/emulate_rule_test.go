package ucp_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
)

const emulationKey = "UCX_PROTO_EMULATION_ENABLE"

// sources are all the ways to set the key, with a text that names each.
func sources(t *testing.T, value string) map[string]config.Options {
	file := filepath.Join(t.TempDir(), "ucx.conf")
	require.NoError(t, os.WriteFile(file, []byte(emulationKey+"="+value+"\n"), 0o600))
	with := func(change func(*config.Options)) config.Options {
		o := gtest.Env()
		change(&o)
		return o
	}
	setting := func(s config.Setting) config.Options {
		return with(func(o *config.Options) { o.Settings = []config.Setting{s} })
	}
	return map[string]config.Options{
		"environment": gtest.Env(emulationKey + "=" + value),
		file:          with(func(o *config.Options) { o.Files = []string{file} }),
		"APP_" + emulationKey: with(func(o *config.Options) {
			o.Prefix, o.Environ = "APP", []string{"APP_" + emulationKey + "=" + value}
		}),
		"soft":          setting(config.Soft(emulationKey, value)),
		"firm":          setting(config.Firm("PROTO_EMULATION_ENABLE", value)),
		"locked":        setting(config.Locked(emulationKey, value)),
		"option string": setting(config.OptionString("TLS=shm,self,PROTO_EMULATION_ENABLE=" + value)),
	}
}

// tryEmulation runs each operation where only emulation could serve it.
func tryEmulation(t *testing.T, o ucp.Options) (warnings []observer.LoggedEntry, refusal error) {
	core, logs := observer.New(zap.WarnLevel)
	o.Logger = zap.New(core)
	a, b := gtest.NewNode(t, o), newNode(t, false, "UCX_TLS=posix")
	ep, buf := a.Connect(b), make([]byte, 16)
	remote, mapped := a.Import(ep, b.Register(buf, readWrite)), b.Alloc(8, readWrite)

	_, add := remote.FetchAdd64(t.Context(), 8, 1)
	plan, explain := remote.Explain(ucp.OpPut, buf)
	require.NotEmpty(t, plan.RuledOut)
	refusal = remote.Put(t.Context(), 0, []byte{7})
	others := []error{
		add, explain, remote.Get(t.Context(), 0, make([]byte, 1)),
		ep.PutBatch(t.Context(), ucp.Batch{Blocks: []ucp.Block{
			{Remote: a.Import(ep, mapped), Data: []byte{1}}, {Remote: remote, Data: []byte{7}},
		}}),
	}
	require.NoError(t, ep.Flush(t.Context()))
	if refusal == nil {
		require.Equal(t, make([]error, 4), others)
		require.True(t, plan.Emulated)
		require.Equal(t, "messages over shm/memory (emulated)", plan.String())
		require.Equal(t, []byte{7, 1, 1}, []byte{buf[0], buf[8], mapped.Bytes()[0]})
		return logs.All(), nil
	}
	for _, err := range append(others, refusal) {
		require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
	}
	require.Equal(t, make([]byte, 16), buf)
	require.Zero(t, mapped.Bytes()[0], "a refused batch moves nothing")
	require.Equal(t, ucp.Stats{Errors: 4}, a.Worker.Stats())
	require.NoError(t, a.Import(ep, mapped).Put(t.Context(), 0, []byte{1}), "the endpoint stays usable")
	return logs.All(), refusal
}

func TestEmulationIsForbiddenByDefault(t *testing.T) {
	warnings, refusal := tryEmulation(t, ucp.Options{})
	for _, text := range []string{"put", "shm/memory", "Alloc", "the peer does not offer cma", "Options.AllowEmulation"} {
		require.ErrorContains(t, refusal, text)
	}
	require.Empty(t, warnings)
}

func TestARefusalSaysWhatGivesANativePath(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	onHost := func(o ucp.Options) *gtest.Node { return gtest.NewNode(t, o) }
	for _, c := range []struct {
		tls, advice string
		node        func(ucp.Options) *gtest.Node
	}{{"posix", "Alloc", onHost}, {"ud_v", "UCX_TLS", fabric.NewNode}, {"rc_v", "UCX_ATOMIC_MODE", fabric.NewNode}} {
		o := options(false, "UCX_TLS="+c.tls, "UCX_ATOMIC_MODE=cpu")
		a, b := c.node(o), c.node(o)
		_, err := a.Import(a.Connect(b), b.Register(make([]byte, 8), readWrite)).Atomic64(t.Context(), 0, ucp.OpXor, 1)
		require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
		require.Regexp(t, `^xor .{40,160}\n  fix: .*`+c.advice+`.*\n(  also .*\n)*  .*Options.AllowEmulation$`, err.Error())
	}
}

func TestNoSettingTurnsEmulationOn(t *testing.T) {
	for _, value := range []string{"y", "TRUE", "on", "1"} {
		for source, cfg := range sources(t, value) {
			warnings, refusal := tryEmulation(t, ucp.Options{Config: cfg})
			require.Error(t, refusal, source)
			require.Len(t, warnings, 1, source)
			require.Contains(t, warnings[0].Message, source)
			require.Equal(t, 1, strings.Count(warnings[0].Message, emulationKey), warnings[0].Message)
		}
	}
	_, refusal := tryEmulation(t, ucp.Options{Config: gtest.Env(
		"UCX_PROTO_ENABLE=n", "UCX_PROTOS=*am*", "UCX_ZCOPY_THRESH=inf", "UCX_RNDV_THRESH=inf", "UCX_BCOPY_THRESH=0")})
	require.Error(t, refusal)
}

func TestEverySettingTurnsEmulationOff(t *testing.T) {
	for source, cfg := range sources(t, "n") {
		warnings, refusal := tryEmulation(t, ucp.Options{AllowEmulation: true, Config: cfg})
		require.ErrorContains(t, refusal, source)
		require.Empty(t, warnings)

		warnings, refusal = tryEmulation(t, ucp.Options{Config: cfg})
		require.Error(t, refusal, source)
		require.Empty(t, warnings)
	}
}

func TestTheProgramAllowsEmulation(t *testing.T) {
	all := sources(t, "y")
	all["unset"] = gtest.Env()
	for source, cfg := range all {
		warnings, refusal := tryEmulation(t, ucp.Options{AllowEmulation: true, Config: cfg})
		require.NoError(t, refusal, source)
		require.Empty(t, warnings)
	}
}
