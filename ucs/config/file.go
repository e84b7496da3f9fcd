package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
)

const (
	configDirVariable = "UCX_CONFIG_DIR"
	maxFileSize       = 1 << 20
)

// searchPath returns where UCX looks for ucx.conf. The executable stands in
// for UCX's library.
func searchPath(environ []string) []string {
	dirs := []string{"/etc/ucx"}
	if exe, err := os.Executable(); err == nil {
		dirs = append(dirs, filepath.Join(filepath.Dir(exe), "../etc/ucx"))
	}
	dirs = append(dirs, getenv(environ, "HOME"), unquote(getenv(environ, configDirVariable)), ".")
	var paths []string
	for _, dir := range dirs {
		if dir == "" {
			continue
		}
		if abs, err := filepath.Abs(dir); err == nil {
			dir = abs
		}
		path := filepath.Join(dir, "ucx.conf")
		paths = append(slices.DeleteFunc(paths, func(p string) bool { return p == path }), path)
	}
	return paths
}

func (c *Config) readFiles(paths, environ []string) ([]assignment, error) {
	searching := paths == nil
	if searching {
		paths = searchPath(environ)
	}
	var all []assignment
	var errs []error
	for _, path := range paths {
		text, err := readFile(path)
		switch {
		case err == nil:
			found, err := parseFile(path, text, sysfs.Host())
			all, errs = append(all, found...), append(errs, err)
		case !searching:
			errs = append(errs, fmt.Errorf("%w: configuration file: %w", ucs.ErrInvalid, err))
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR):
			c.warnings = append(c.warnings, "configuration file skipped: "+err.Error())
		}
	}
	return all, errors.Join(errs...)
}

// readFile decodes UTF-8, or UTF-16 with a byte-order mark.
func readFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s is larger than 1 MiB", path)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(text), err
}

// splitLines takes any kind of line end.
func splitLines(text string) []string {
	// A tool that adds a final newline to a UTF-16 file leaves half a character.
	text = strings.TrimSuffix(text, "\ufffd")
	// Joined files have byte-order marks in the middle.
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "", "\u200b", "").Replace(text), "\n")
}

var (
	sectionLine     = regexp.MustCompile(`^\[[^\]]*\]\s*([#;].*)?$`)
	assignmentLine  = regexp.MustCompile(`^(?i:export[\s\p{Zs}]+)?((?i:CPU vendor|CPU model|Product name)|[\w.-]+)[\s\p{Zs}]*[=:](.*)$`)
	retiredLine     = regexp.MustCompile(`^UCX_\w+ \(deprecated\)$`) // as ucx_info -a prints one
	trailingComment = regexp.MustCompile(`[\s\p{Zs}][#;].*$`)
)

// parseFile returns the assignments of a ucx.conf that apply to host.
func parseFile(path, text string, host sysfs.FS) ([]assignment, error) {
	var all []assignment
	skipping := false
	for i, line := range splitLines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' || retiredLine.MatchString(line) {
			continue
		}
		if sectionLine.MatchString(line) {
			skipping = false
			continue
		}
		name, value, err := parseLine(line)
		if err == nil && !skipping {
			if fact, isFilter := hostFact(host, name); isFilter {
				skipping, err = differs(fact, value)
			} else {
				source := Source{fmt.Sprintf("%s at %s:%d", name, path, i+1)}
				all = append(all, assignment{strings.ToUpper(name), value, rankUser, source})
			}
		}
		if err != nil {
			return all, fmt.Errorf("%w: %s:%d: %.100q: %w", ucs.ErrInvalid, path, i+1, line, err)
		}
	}
	return all, nil
}

func parseLine(line string) (name, value string, err error) {
	m := assignmentLine.FindStringSubmatch(line)
	if m == nil || strings.Contains(line, "\x00") {
		return "", "", errors.New("expected NAME=value, [section] or a # comment")
	}
	name, value = m[1], m[2]
	inside, rest, state := cutQuoted(strings.TrimSpace(value))
	if state == quoteOpen {
		return "", "", errors.New("close the quote")
	}
	if rest = strings.TrimSpace(rest); state == quoteClosed && (rest == "" || rest[0] == '#' || rest[0] == ';') {
		return name, strings.TrimSpace(inside), nil
	}
	value = strings.TrimSpace(trailingComment.ReplaceAllString(value, ""))
	return name, strings.TrimSuffix(value, ";"), nil // as a shell command may end
}
