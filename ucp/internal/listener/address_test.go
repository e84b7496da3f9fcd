package listener

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatNamesAUnixSocket(t *testing.T) {
	longest := "/" + strings.Repeat("x", maxPath-1)
	for address, name := range map[string]string{
		"unix:/run/a.sock": "/run/a.sock", "unix:///run/a.sock": "/run/a.sock", "unix:/run/a:1": "/run/a:1",
		"unix:a.sock": "./a.sock", "unix:run/a": "./run/a", "unix:../a": "../a", "unix:@a": "@a", "unix:" + longest: longest,
	} {
		for _, text := range []string{address, name} {
			at, err := parseUnix(text)
			require.NoError(t, err, text)
			require.Equal(t, name, at.Name, text)
		}
	}
	for _, address := range []string{"unix:13337", "unix:http", "unix:", "unix.example:1", ":1", "[::1]:1", "a.sock", ""} {
		at, err := parseUnix(address)
		require.NoError(t, err, address)
		require.Nil(t, at, address)
	}
	for address, why := range map[string]string{
		"unix://run/a.sock": "no host", "unix://": "no host", "unix:@": "empty", "unix:/a\x00b": "zero byte", "unix:" + longest + "x": "at most 107 bytes",
	} {
		_, err := parseUnix(address)
		require.ErrorContains(t, err, why, address)
	}
}
