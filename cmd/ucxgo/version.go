package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
)

// release is set by the linker, in make's builds. Go itself knows the version
// only after "go install", and in some checkouts.
var release string

func version(_ string, stdout, _ io.Writer) error {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		build = new(debug.BuildInfo)
	}
	_, err := fmt.Fprintln(stdout, versionLine(release, build))
	return err
}

func versionLine(release string, build *debug.BuildInfo) string {
	line := fmt.Sprintf("ucxgo %s %s %s/%s", cmp.Or(release, build.Main.Version, "(unknown)"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	if slices.Contains(build.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"}) {
		line += " (no hardware verbs: built without cgo)"
	}
	return line
}
