package main

import (
	"fmt"
	"io"
	"strings"
)

func (c *command) usage() string {
	text := "Usage: ucxgo " + c.name
	if c.operand != "" {
		text += " [" + c.operand + "]"
	}
	if flags, _ := c.flags(); flags.HasFlags() {
		return text + " [flags]\n\n" + c.summary + ".\n\nFlags:\n" + flags.FlagUsages() + c.details
	}
	return text + "\n\n" + c.summary + ".\n"
}

func help(name string, stdout, _ io.Writer) error {
	var text strings.Builder
	if name == "" {
		text.WriteString("Usage: ucxgo COMMAND [flags]\n\nCommands:\n")
		for _, cmd := range commands() {
			fmt.Fprintf(&text, "  %-10s%s\n", cmd.name, cmd.summary)
		}
		text.WriteString("\n\"ucxgo help COMMAND\" lists a command's flags. Settings come from UCX_* variables\n" +
			"and ucx.conf; \"ucxgo info -f\" describes them.\n")
	} else {
		cmd, err := find(name)
		if err != nil {
			return err
		}
		text.WriteString(cmd.usage())
	}
	_, err := io.WriteString(stdout, text.String())
	return err
}
