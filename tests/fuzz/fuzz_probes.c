/* The notes that describe USDT probes, and the specs that select them. */
#include "binaries.h"
#include "binary/probes/usdt.h"
#include "model/event_spec.h"

#define NO_OPERATIONS "\x1f\x20\x03\xd5\x90"
#ifdef __aarch64__
#define SITE TEXT_ADDRESS
#define ARGUMENTS "-4@x0 8@[sp, 16] 4@5 8@[x19]"
#else
#define SITE (TEXT_ADDRESS + 4)
#define ARGUMENTS "-4@%eax 8@-8(%rbp) 4@$5 8@(%r12)"
#endif

static void check_usdt(void *is_readable, const struct usdt *usdt)
{
	struct event_spec spec;

	if (event_spec_parse(usdt->provider, &spec, &(struct error){0}) == 0)
		event_spec_matches(&spec, usdt->provider, usdt->name);
	for (unsigned index = 0; index < 6; index++) {
		union probe_action action = {0};
		if (usdt_argument(usdt, index, &action) < 0)
			continue;
		EXPECT(action.base <= 31);
		EXPECT(action.value != PROBE_IN_CONTEXT || action.number == 8 * action.base);
		*(bool *)is_readable = true;
	}
}

static bool run(struct cursor input)
{
	AUTO(binary_destroy) struct binary *binary = NULL;
	struct made_section notes = {".note.stapsdt", 2 * TEXT_ADDRESS, input};
	bool is_readable = false;

	EXPECT(binary_open(file_with(cursor_over(NO_OPERATIONS, sizeof(NO_OPERATIONS)), &notes),
	                   &binary) == 0);
	binary_visit_usdt(binary, check_usdt, &is_readable);
	return is_readable;
}

static void add_seeds(void)
{
	static const struct __attribute__((packed)) {
		uint32_t owner_size, size, type;
		char owner[8];
		uint64_t site, base, semaphore;
		char texts[72];
	} note = {8, 24 + 72, 3, "stapsdt", SITE, 0, 0, "usdt:libshop:shop:*\0sale\0" ARGUMENTS};

	add_seed(&note, sizeof(note));
}

FUZZ_TARGET(probes, "usdt_argument")
