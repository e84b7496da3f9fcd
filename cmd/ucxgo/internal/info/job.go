package info

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/terminal"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/job"
	"github.com/ucxgo/ucxgo/uct"
)

// Job is the output of info --job. Unknown facts are null, and lists never are.
type Job struct {
	Launcher    *string `json:"launcher"`
	ID          *string `json:"job_id"`
	Rank        *int    `json:"rank"`
	Size        *int    `json:"size"`
	LocalRank   *int    `json:"local_rank"`
	RanksOnNode *int    `json:"ranks_on_node"`

	ProtectionTag *uint8   `json:"protection_tag"`
	Cookie        *uint32  `json:"cookie"`
	VNIs          []uint16 `json:"vnis"`

	ReservedCores *int     `json:"reserved_cores"`
	AllowedCPUs   []int    `json:"allowed_cpus"`
	CPUQuota      *float64 `json:"cpu_quota"`
	UsableCPUs    *int     `json:"usable_cpus"`

	Devices []uct.Usage `json:"devices"`
}

func unlessZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

// ReadJob asks the launcher and the devices.
func ReadJob(opts ucp.Options) (Job, error) {
	j, err := job.Read(job.Options{})
	if err != nil {
		return Job{}, err
	}
	opts.Job = j
	inventory, err := ucp.Survey(opts)
	if err != nil {
		return Job{}, err
	}
	return Job{
		Launcher: unlessZero(j.Launcher), ID: unlessZero(j.ID),
		Rank: j.Rank, Size: j.Size, LocalRank: j.LocalRank, RanksOnNode: j.RanksOnNode,
		ProtectionTag: j.Credentials.ProtectionTag, Cookie: j.Credentials.Cookie, VNIs: append([]uint16{}, j.Credentials.VNIs...),
		ReservedCores: j.CPUs.Reserved, AllowedCPUs: append([]int{}, j.CPUs.Allowed...),
		CPUQuota: unlessZero(j.CPUs.Quota), UsableCPUs: unlessZero(j.CPUs.Usable()),
		Devices: append([]uct.Usage{}, inventory.Usage...),
	}, nil
}

// String has a row for each field, under its name in JSON, and for each device's limit.
func (f Job) String() string {
	var text strings.Builder
	row := func(name, value string) { fmt.Fprintf(&text, "%-15s %s\n", name+":", terminal.Printable(value)) }
	for field, value := range reflect.ValueOf(f).Fields() {
		switch name := field.Tag.Get("json"); {
		case value.IsNil():
			row(name, "unknown")
		case value.Kind() == reflect.Pointer:
			row(name, fmt.Sprint(value.Elem()))
		case value.Len() == 0:
			row(name, "none")
		case name != "devices":
			row(name, strings.Trim(fmt.Sprint(value), "[]"))
		}
	}
	for _, u := range f.Devices {
		row("device", u.String())
	}
	return text.String()
}
