package config

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
)

const plainFile = "UCX_TLS=rc,tcp\nUCX_IB_SL=3\n"

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

// Each of these means the same as plainFile.
var spellings = []string{
	plainFile,
	"\ufeffUCX_TLS=rc,tcp\r\nUCX_IB_SL=3",
	"UCX_TLS=rc,tcp\rUCX_IB_SL=3\r",
	inUTF16(binary.LittleEndian, plainFile),
	inUTF16(binary.BigEndian, plainFile),
	inUTF16(binary.LittleEndian, plainFile) + "\n",
	"# caf\xe9, in Latin-1\n" + plainFile,
	"#!/bin/sh\nexport UCX_TLS=\"rc,tcp\" # fast\n\texport  UCX_IB_SL='3';\n",
	"; site\n[all] # hosts\n  ucx_tls = RC , Tcp, ; fast\n\nUCX_IB_SL: 0x3\t# three",
	"UCX_TLS\u00a0=\u00a0“rc,tcp”\nUCX_IB_SL=1\nUCX_IB_SL=03\u00a0",
	"UCX_TLS=\"rc\", \"tcp\"\nUCX_IB_SL=3",
}

func TestFileSpellings(t *testing.T) {
	for _, text := range spellings {
		c := load(t, Options{Files: []string{writeConf(t, text)}})
		assert.Equal(t, "rc,tcp", strings.Join(tlsKey.Get(c), ","), text)
		assert.Equal(t, 3, slKey.Get(c), text)
		assert.Empty(t, c.Warnings(), text)
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for _, line := range []string{"UCX_TLS", "UCX_TLS rc", "UCX_IB_SL mlx5_0:1", "=1", "[open", `UCX_NAME="a`, "UCX_NAME=\x00", "CPU model=[", "UCX_IB_SL=1 UCX_TLS=rc"} {
		path := writeConf(t, "\r\n"+line)
		_, err := tryLoad(Options{Files: []string{path}})
		require.ErrorIs(t, err, ucs.ErrInvalid, line)
		assert.ErrorContains(t, err, path+":2", line)
	}
}

func TestNamedFilesMustBeReadable(t *testing.T) {
	for _, path := range []string{filepath.Join(t.TempDir(), "absent"), t.TempDir(), writeConf(t, strings.Repeat("#", maxFileSize+1))} {
		_, err := tryLoad(Options{Files: []string{path}})
		require.ErrorIs(t, err, ucs.ErrInvalid)
		assert.ErrorContains(t, err, path)
	}
}

func TestSearchPath(t *testing.T) {
	home, custom, work := writeConf(t, "UCX_IB_SL=1"), writeConf(t, "UCX_IB_SL=2"), writeConf(t, "UCX_IB_SL=3")
	t.Chdir(filepath.Dir(work))
	opts := Options{Environ: []string{"HOME=" + filepath.Dir(home), "UCX_CONFIG_DIR=" + filepath.Dir(custom)}}
	assert.Equal(t, "/etc/ucx/ucx.conf", searchPath(opts.Environ)[0])
	for _, winner := range []string{work, custom, home} {
		c, err := Load(opts, ibTable)
		require.NoError(t, err)
		assert.Equal(t, "UCX_IB_SL at "+winner+":1", slKey.Source(c).String())
		require.NoError(t, os.Remove(winner))
	}

	require.NoError(t, os.Mkdir(work, 0o700))
	c, err := Load(opts, ibTable)
	require.NoError(t, err)
	assert.Contains(t, c.Warnings(), "configuration file skipped: read "+work+": is a directory")
}

func FuzzFile(f *testing.F) {
	for _, text := range spellings {
		f.Add(text)
	}
	f.Add("[a]\nCPU vendor=[!x]*\nUCX_NAME='a #b'\n\xff\xfe")
	f.Fuzz(func(t *testing.T, text string) {
		all, err := parseFile("f", text, sysfs.New(fstest.MapFS{}))
		if err != nil {
			require.ErrorIs(t, err, ucs.ErrInvalid)
		}
		for _, a := range all {
			require.NotEmpty(t, a.name)
			require.NotContains(t, a.text, "\r")
			require.Equal(t, strings.TrimSpace(a.text), a.text)
		}
	})
}
