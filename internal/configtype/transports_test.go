package configtype

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTransportList(t *testing.T) {
	const verbs, mlx5 = "rc_verbs ud_verbs", "rc_mlx5 ud_mlx5"
	const others = "self shm cma tcp mine"
	for text, want := range map[string]struct{ data, wireupOnly string }{
		"all":            {others + " " + verbs + " " + mlx5, ""},
		"posix":          {"shm", ""},
		"sysv,self":      {"self shm", ""},
		"mm":             {"shm", ""},
		"sm":             {"shm cma", ""},
		"shm":            {"shm cma", ""},
		`\shm`:           {"shm", ""},
		`\rc,cuda,xpmem`: {"", ""},
		"Mine,tcp:aux":   {"mine", "tcp"},
		"rc":             {"rc_verbs rc_mlx5", "ud_verbs ud_mlx5"},
		"rc_v,ud_x":      {"rc_verbs ud_mlx5", "ud_verbs"},
		"rc_x,ud_v":      {"ud_verbs rc_mlx5", "ud_mlx5"},
		"rc_verbs":       {"rc_verbs", ""},
		"dc":             {"", "ud_mlx5"},
		"ud:aux":         {"", "ud_verbs ud_mlx5"},
		"ib":             {verbs + " " + mlx5, ""},
		"^ib":            {others, ""},
		"^ib,sm,tcp":     {"self mine", ""},
		"^ib,posix":      {"self cma tcp mine", ""},
		"^rc":            {others + " ud_verbs ud_mlx5", ""},
		"^ud":            {others + " rc_verbs rc_mlx5", "ud_verbs ud_mlx5"},
		"^ud,rc":         {others, "ud_verbs ud_mlx5"},
		"^ud,ud:aux":     {others + " rc_verbs rc_mlx5", ""},
		"^ud:aux":        {others + " " + verbs + " " + mlx5, ""},
	} {
		list := parse(t, Transports(), text)
		var data, wireupOnly []string
		for name := range strings.FieldsSeq(others + " " + verbs + " " + mlx5) {
			if list.Allows(name) {
				data = append(data, name)
				assert.True(t, list.AllowsWireup(name), text)
			} else if list.AllowsWireup(name) {
				wireupOnly = append(wireupOnly, name)
			}
		}
		assert.Equal(t, want.data, strings.Join(data, " "), text)
		assert.Equal(t, want.wireupOnly, strings.Join(wireupOnly, " "), text)
	}
}

func TestUnknownTransports(t *testing.T) {
	list := parse(t, Transports(), `^tpc,mine,rc,\cuda_ipc,knem,ugni_udt,sysv,rdmacm,dc_mlx5:aux,tpc,uud:aux`)
	assert.Equal(t, []string{"tpc", "uud:aux"}, list.Unknown([]string{"mine"}))
}
