// The SOFTNIC_* variables, which scripts/softnic describes.
#include <stdarg.h>

#include "internal.h"

struct settings settings;

void fatal(const char *format, ...) {
	va_list values;
	va_start(values, format);
	fputs("softnic: ", stderr);
	vfprintf(stderr, format, values);
	fputc('\n', stderr);
	va_end(values);
	abort();
}

// choice returns a variable's place among the values, which end with NULL, or 0 if it is empty.
static int choice(const char *name, const char *const *values) {
	const char *text = getenv(name);
	if (!text || !*text)
		return 0;
	for (int i = 0; values[i]; i++)
		if (!strcmp(text, values[i]))
			return i;
	fprintf(stderr, "softnic: %s is %s, and must be one of", name, text);
	while (*values)
		fprintf(stderr, " %s", *values++);
	fputc('\n', stderr);
	exit(2);
}

#define CHOICE(name, ...) choice(name, (const char *const[]){__VA_ARGS__, NULL})

static void print_counters(void) {
	const struct softnic_counters *c = &softnic.counters;
	if (adapter)
		fprintf(stderr, "softnic: %lu entries in %lu blocks, %lu inline; %lu completions, %lu with data; %lu RNR, %lu dropped, %lu events\n",
			c->entries, c->blocks, c->inlined, c->completions, c->scattered, c->not_ready, c->dropped, c->events);
}

__attribute__((constructor)) static void read_settings(void) {
	int links = CHOICE("SOFTNIC_LINKS", "ib", "roce", "ib,ib", "roce,roce", "ib,roce");
	settings.ports = links < 2 ? 1 : 2;
	settings.roce[1] = links == 1 || links == 3;
	settings.roce[2] = links >= 3;
	settings.fault = CHOICE("SOFTNIC_FAULT", "none", "atomic-order", "deaf", "short-read");
	softnic.no_write_combining = CHOICE("SOFTNIC_NO_WC", "0", "1");
	if (CHOICE("SOFTNIC_STATS", "0", "1"))
		atexit(print_counters);

	const char *uars = getenv("SOFTNIC_UARS") ?: "8192";
	char *end;
	settings.uars = strtol(uars, &end, 10);
	if (end == uars || *end || settings.uars < 0) {
		fprintf(stderr, "softnic: SOFTNIC_UARS is %s, and must be a count\n", uars);
		exit(2);
	}
}
