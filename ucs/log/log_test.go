package log

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
)

func load(t *testing.T, environ ...string) *config.Config {
	t.Helper()
	cfg, err := config.Load(config.Options{Environ: append([]string{}, environ...), Files: []string{}}, Settings())
	require.NoError(t, err)
	return cfg
}

func open(t *testing.T, environ ...string) *zap.Logger {
	t.Helper()
	logger, closeFile, err := New(load(t, environ...))
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, closeFile())
		require.NoError(t, closeFile())
	})
	return logger
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestLevels(t *testing.T) {
	for want, names := range map[zapcore.Level]string{
		zap.FatalLevel: "fatal", zap.ErrorLevel: "Error", zap.WarnLevel: "WARN", zap.InfoLevel: "diag info",
		zap.DebugLevel: "debug trace req data async func poll",
	} {
		for name := range strings.FieldsSeq(names) {
			assert.Equal(t, want, open(t, "UCX_LOG_LEVEL="+name).Level(), name)
		}
	}
}

func TestStandardStreams(t *testing.T) {
	for name, stream := range map[string]**os.File{"": &os.Stderr, "stderr": &os.Stderr, "STDOUT": &os.Stdout} {
		file, err := os.Create(filepath.Join(t.TempDir(), "stream"))
		require.NoError(t, err)
		cfg, saved := load(t, "UCX_LOG_FILE="+name), *stream
		*stream = file
		logger, closeFile, err := New(cfg)
		*stream = saved
		require.NoError(t, err)
		logger.Info("quiet")
		logger.Warn("loud", zap.Int("n", 1))
		require.NoError(t, closeFile())
		require.NoError(t, file.Close(), "the stream must stay open")
		assert.Regexp(t, `^\S+\tWARN\tucxgo\[.*:\d+\]\tloud\t\{"n": 1\}\n$`, read(t, file.Name()))
	}
}

func TestLoggersShareAFile(t *testing.T) {
	dir := t.TempDir()
	open(t, "UCX_LOG_FILE="+dir+"/%h.%p.%i.%z").Warn("first")
	open(t, "UCX_LOG_FILE=file:"+dir+"/%h.%p.%i.%z").Warn("second")
	assert.Regexp(t, `first\n.*second\n$`, read(t, fmt.Sprintf("%s/%s.%d.%d.%%z", dir, hostname(), os.Getpid(), os.Geteuid())))
	assert.Regexp(t, `^log\.test \d\d+ \d{4}(-\d\d){5} [^%]+$`, expand("%e %c %t %u"))
}

func TestUnwritableFile(t *testing.T) {
	_, _, err := New(load(t, "UCX_LOG_FILE="+t.TempDir()+"/absent/log"))
	require.ErrorIs(t, err, ucs.ErrInvalid)
	require.ErrorIs(t, err, os.ErrNotExist)
	assert.ErrorContains(t, err, "environment variable UCX_LOG_FILE")
}

func TestDisabledMessageAllocatesNothing(t *testing.T) {
	logger := open(t)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		if entry := logger.Check(zap.DebugLevel, "put"); entry != nil {
			entry.Write(zap.Int("size", 8))
		}
	}))
}
