#include "sample/triggers/syscall/call_names.h"

#include <seccomp.h>

#include "base/intern.h"
#include "base/memory.h"
#include "base/text.h"
#include "options/completion.h"
#include "sample/triggers/syscall/call_list.h"

#ifdef __aarch64__
#define TABLE_OF_32_BITS SCMP_ARCH_ARM
#else
#define TABLE_OF_32_BITS SCMP_ARCH_X86
#endif

bool call_name(uint64_t call, char name[LEAF_NAME_SIZE])
{
	int number = (int)call;
	uint32_t table = call >> 32 ? TABLE_OF_32_BITS : SCMP_ARCH_NATIVE;
	/* libseccomp gives negative numbers to the calls that an architecture lacks. */
	AUTO_FREE char *known = number < 0 ? NULL : seccomp_syscall_resolve_num_arch(table, number);

	if (known)
		snprintf(name, LEAF_NAME_SIZE, "%s", known);
	else
		snprintf(name, LEAF_NAME_SIZE, "syscall_%d", number);
	return known != NULL;
}

/* Searches by number, since libseccomp's lookup by name has no number for x86's socket calls. */
static void add_calls(struct call_list *list, const struct intern *wanted, bool *found)
{
	char name[LEAF_NAME_SIZE];

	for (uint64_t slot = 0; slot < CALL_SLOTS; slot++) {
		call_name(call_in_slot(slot), name);
		for (uint32_t id = 0; id < wanted->count; id++) {
			if (!text_equal(name, intern_key(wanted, id)))
				continue;
			list->slots[slot / 64] |= 1ULL << slot % 64;
			found[id] = true;
		}
	}
}

static int read_calls(const struct option_spec *spec, const char *text, void *field,
                      struct error *error)
{
	struct call_list *list = field;
	AUTO_INTERN struct intern wanted = {.holds_text = true};
	AUTO_FREE char *words = copy_text(text);
	char *rest = words;

	for (char *word; (word = strsep(&rest, ","));) {
		word += strspn(word, " ");
		intern_add(&wanted, word, strlen(word));
	}
	AUTO_FREE bool *found = allocate(wanted.count, sizeof(*found));
	list->is_given = true;
	add_calls(list, &wanted, found);
	for (uint32_t id = 0; id < wanted.count; id++)
		if (!found[id])
			return fail(error, -EINVAL,
			            "'%.100s' is not a system call: use the kernel's names, as in "
			            "openat,fsync",
			            (const char *)intern_key(&wanted, id));
	return 0;
}

static void complete_calls(const struct option_spec *spec, struct completion *completion)
{
	char name[LEAF_NAME_SIZE];

	completion_keep_through(completion, ",");
	for (uint64_t call = 0; call < CALL_NUMBERS; call++)
		if (call_name(call, name))
			completion_offer(completion, name, NULL);
}

const struct option_type option_call_list = {read_calls, NULL, complete_calls, .adds = true};
