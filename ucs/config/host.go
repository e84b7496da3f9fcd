package config

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ucxgo/ucxgo/ucs/sysfs"
)

// hostFact returns what a ucx.conf section filter of this name is matched
// against. What cannot be read is "unknown", as in UCX.
func hostFact(host sysfs.FS, name string) (fact string, isFilter bool) {
	switch strings.ToLower(name) {
	case "cpu vendor":
		fact, _ = cpuNames(host)
	case "cpu model":
		_, fact = cpuNames(host)
	case "product name":
		fact, _ = host.String("/sys/devices/virtual/dmi/id/product_name")
	default:
		return "", false
	}
	return cmp.Or(fact, "unknown"), true
}

// differs reports whether fact fails to match a case-blind glob.
func differs(fact, glob string) (bool, error) {
	// A slash is an ordinary character here, and [!a] is the shell's [^a].
	plain := strings.NewReplacer("/", "\x00", "[!", "[^")
	ok, err := path.Match(plain.Replace(strings.ToLower(glob)), plain.Replace(strings.ToLower(fact)))
	return !ok, err
}

// cpuNames returns UCX's names for the CPU's vendor and model.
func cpuNames(host sysfs.FS) (vendor, model string) {
	info, _ := host.Fields("/proc/cpuinfo")
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(info[name], 0, 64)
		return n
	}
	// On ARM, the implementer and part stand in for the family and model.
	family, id := number("CPU implementer"), number("CPU part")
	switch family {
	case 0:
		vendor = map[string]string{
			"GenuineIntel": "Intel", "AuthenticAMD": "AMD", "CentaurHauls": "Zhaoxin", "Shanghai": "Zhaoxin",
		}[info["vendor_id"]]
		family, id = number("cpu family"), number("model")
	case 0x41, 0x4e: // UCX counts Arm's own cores, which Grace uses, as Nvidia's
		vendor, model, family = "Nvidia", "ARM 64-bit", 0
	case 0x46:
		vendor, model, family = "Fujitsu ARM", "ARM 64-bit", 0
	default:
		return "Generic ARM", "ARM 64-bit"
	}
	if vendor == "AMD" && family == 0x1a && id < 0x80 && id>>4 != 3 && id>>4 != 5 {
		return vendor, "Turin"
	}
	for _, m := range cpuModels {
		if m.vendor == vendor && m.family == family && slices.Contains(m.ids, id) {
			model = m.name
		}
	}
	return vendor, model
}

var cpuModels = []struct {
	vendor, name string
	family       int64
	ids          []int64
}{
	{"Intel", "Nehalem", 6, []int64{0x1a, 0x1e, 0x1f, 0x2e}},
	{"Intel", "Westmere", 6, []int64{0x25, 0x2c, 0x2f}},
	{"Intel", "SandyBridge", 6, []int64{0x2a, 0x2d}},
	{"Intel", "IvyBridge", 6, []int64{0x3a, 0x3e}},
	{"Intel", "Haswell", 6, []int64{0x3c, 0x3f, 0x45, 0x46}},
	{"Intel", "Broadwell", 6, []int64{0x3d, 0x47, 0x4f, 0x56}},
	{"Intel", "Skylake", 6, []int64{0x4e, 0x55, 0x5e}},
	{"Intel", "Icelake", 6, []int64{0x6a, 0x6c, 0x7e}},
	{"Intel", "Emerald Rapids", 6, []int64{0xcf}},
	{"AMD", "Naples", 0x17, []int64{0x01, 0x29}},
	{"AMD", "Rome", 0x17, []int64{0x31}},
	{"AMD", "Milan", 0x19, []int64{0x00, 0x01}},
	{"AMD", "Genoa", 0x19, []int64{0x11, 0x90}},
	{"Zhaoxin", "Zhangjiang", 6, []int64{0x0f}},
	{"Zhaoxin", "Wudaokou", 7, []int64{0x1b}},
	{"Zhaoxin", "Lujiazui", 7, []int64{0x3b}},
	{"Nvidia", "Grace", 0, []int64{0xd4f}},
	{"Nvidia", "Vera", 0, []int64{0x010}},
	{"Fujitsu ARM", "FUJITSU-A64FX", 0, []int64{0x001}},
	{"Fujitsu ARM", "FUJITSU-MONAKA", 0, []int64{0x003}},
}
