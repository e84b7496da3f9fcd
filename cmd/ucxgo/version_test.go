package main

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestVersionLine(t *testing.T) {
	build := &debug.BuildInfo{Main: debug.Module{Version: "v1.2.3"}, Settings: []debug.BuildSetting{{Key: "CGO_ENABLED", Value: "1"}}}
	assert.Regexp(t, `^ucxgo v1\.2\.3 go\S+ linux/\w+$`, versionLine("", build))
	assert.Regexp(t, `^ucxgo v1\.2\.3-4-gabcdef0 `, versionLine("v1.2.3-4-gabcdef0", build))
	build.Settings[0].Value = "0"
	assert.Contains(t, versionLine("", build), "no hardware verbs")
}
