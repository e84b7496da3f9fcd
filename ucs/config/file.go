package config

import (
	"encoding/binary"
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
	"unicode/utf16"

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

func readFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return string(data), err
}

// splitLines decodes UTF-8, or UTF-16 with a byte-order mark, and takes any
// kind of line end.
func splitLines(text string) []string {
	var order binary.ByteOrder
	if strings.HasPrefix(text, "\xff\xfe") {
		order = binary.LittleEndian
	} else if strings.HasPrefix(text, "\xfe\xff") {
		order = binary.BigEndian
	}
	if order != nil {
		var units []uint16
		for data := []byte(text); len(data) >= 2; data = data[2:] {
			units = append(units, order.Uint16(data))
		}
		text = string(utf16.Decode(units))
	}
	// Joined files have byte-order marks in the middle.
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "", "\u200b", "").Replace(text), "\n")
}

var (
	sectionLine     = regexp.MustCompile(`^\[[^\]]*\]\s*([#;].*)?$`)
	assignmentLine  = regexp.MustCompile(`^(?i:export[\s\p{Zs}]+)?((?i:CPU vendor|CPU model|Product name)|[\w.-]+)[\s\p{Zs}]*[=:](.*)$`)
	trailingComment = regexp.MustCompile(`[\s\p{Zs}][#;].*$`)
)

// parseFile returns the assignments of a ucx.conf that apply to host.
func parseFile(path, text string, host sysfs.FS) ([]assignment, error) {
	var all []assignment
	skipping := false
	for i, line := range splitLines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' {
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
