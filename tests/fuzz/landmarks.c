#include "landmarks.h"

#include <dlfcn.h>

#include "fuzz.h"

#define ONE_INPUT_IN 500
/* The seeds come first, and prove nothing about the rest. */
#define INPUTS_PASSED_OVER 50

/* The compiler lists each block of code, with a counter that libFuzzer clears for each input. */
extern const struct {
	void *address;
	uintptr_t flags;
} blocks[] __asm__("__start___sancov_pcs");
extern uint8_t counters[] __asm__("__start___sancov_cntrs");
extern uint8_t counters_end[] __asm__("__stop___sancov_cntrs");

static struct {
	const char *name;
	const uint8_t *counter;
	size_t reached;
} landmarks[MAX_LANDMARKS];
static size_t landmark_count, inputs;

static const uint8_t *entry_counter(const char *name)
{
	void *function = dlsym(RTLD_DEFAULT, name);

	for (ptrdiff_t i = 0; i < counters_end - counters; i++)
		if (blocks[i].address == function)
			return &counters[i];
	broken_property(name, 0, "an external function of this name");
}

static void judge(void)
{
	bool is_missed = false;

	if (inputs < INPUTS_PASSED_OVER + ONE_INPUT_IN)
		return;

	size_t counted = inputs - INPUTS_PASSED_OVER;
	printf("Reached in %zu runs:", inputs);
	for (size_t i = 0; i < landmark_count; i++) {
		printf(" %s %.1f%%", landmarks[i].name, 100.0 * landmarks[i].reached / counted);
		is_missed |= landmarks[i].reached < counted / ONE_INPUT_IN;
	}
	puts(is_missed ? "\nToo few get there: mend the seeds, or what stops them." : "");
	fflush(stdout);
	if (is_missed)
		_exit(EXIT_FAILURE);
}

void landmarks_watch(const char *const names[MAX_LANDMARKS])
{
	for (; landmark_count < MAX_LANDMARKS && names[landmark_count]; landmark_count++) {
		landmarks[landmark_count].name = names[landmark_count];
		landmarks[landmark_count].counter = entry_counter(names[landmark_count]);
	}
	atexit(judge);
}

void landmarks_count(void)
{
	if (++inputs <= INPUTS_PASSED_OVER)
		return;
	for (size_t i = 0; i < landmark_count; i++)
		landmarks[i].reached += *landmarks[i].counter > 0;
}
