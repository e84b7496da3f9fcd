package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// The parts of the command's output that name something.
var (
	listEntry   = regexp.MustCompile(`(?m)^  ([a-z]\w*) `) // a command, or a test
	flagEntry   = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \w)?`)
	settingLine = regexp.MustCompile(`(?m)^(?:(UCX_\w+)=|# inherits: +(.*))`)
)

// commandFeatures builds the command, and asks it.
func commandFeatures(pkg string) ([]string, error) {
	dir, err := os.MkdirTemp("", "api")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // only litter would remain
	binary := filepath.Join(dir, "ucxgo")
	if _, err := output(exec.Command("go", "build", "-o", binary, pkg)); err != nil {
		return nil, err
	}
	return interview(func(args ...string) (string, error) {
		cmd := exec.Command(binary, args...)
		cmd.Dir, cmd.Env = dir, []string{"UCX_TLS=self"}
		return output(cmd)
	})
}

func interview(ask func(args ...string) (string, error)) (features []string, err error) {
	commands, err := ask("help")
	if err != nil {
		return nil, err
	}
	for _, entry := range listEntry.FindAllStringSubmatch(commands, -1) {
		help, err := ask("help", entry[1])
		if err != nil {
			return nil, err
		}
		features = append(features, helpFeatures("cmd "+entry[1], help)...)
	}
	settings, err := ask("info", "-f")
	if err != nil {
		return nil, err
	}
	for _, line := range settingLine.FindAllStringSubmatch(settings, -1) {
		for name := range strings.SplitSeq(line[1]+line[2], ", ") {
			features = append(features, "setting "+name)
		}
	}
	csv, err := ask("perftest", "-lfv", "-t", "ucp_get", "-n", "1")
	header, _, _ := strings.Cut(csv, "\n")
	for i, column := range strings.Split(header, ",") {
		features = append(features, fmt.Sprintf("cmd perftest, column %d %s", i+1, column))
	}
	return features, err
}

func helpFeatures(command, help string) []string {
	features := []string{command}
	for _, entry := range flagEntry.FindAllStringSubmatch(help, -1) {
		short, long, value := entry[1], entry[2], ""
		if entry[3] != "" {
			value = " VALUE"
		}
		features = append(features, command+", flag "+long+value)
		if short != "" {
			features = append(features, command+", flag "+short+" = "+long)
		}
	}
	for _, entry := range listEntry.FindAllStringSubmatch(help, -1) {
		features = append(features, command+", test "+entry[1])
	}
	return features
}
