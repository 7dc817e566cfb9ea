#include "collector/kernel/kernel.h"

#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define MAX_GENERATED 8192
/* Loading a module leaves no record, so modules are checked this often while their code runs. */
#define MODULE_CHECK_INTERVAL (5 * SECOND)
/* Hidden addresses are read again this often, since kptr_restrict may have been lifted. */
#define HIDDEN_CHECK_INTERVAL MINUTE

void kernel_symbols_deinit(struct kernel_symbols *kernel)
{
	kallsyms_destroy(kernel->table);
	for (size_t i = 0; i < kernel->generated.count; i++)
		free(kernel->generated.items[i].name);
	free(kernel->generated.items);
}

void kernel_symbols_add(struct kernel_symbols *kernel, const struct process_event *event)
{
	struct generated_symbol added = {event->start, event->start + event->size,
	                                 copy_text(event->name)};
	size_t kept = 0;

	for (size_t i = 0; i < kernel->generated.count; i++) {
		struct generated_symbol old = kernel->generated.items[i];
		if ((old.start < added.end && added.start < old.end) ||
		    (i == 0 && kernel->generated.count == MAX_GENERATED))
			free(old.name);
		else
			kernel->generated.items[kept++] = old;
	}
	kernel->generated.count = kept;
	VECTOR_PUSH(kernel->generated, added);
	kernel->generation++;
}

void kernel_symbols_free(struct kernel_symbols *kernel, const struct process_event *event)
{
	for (size_t i = 0; i < kernel->generated.count; i++)
		if (kernel->generated.items[i].start == event->start)
			kernel->generated.items[i].freed_at = event->time;
	kernel->generation++;
}

void kernel_symbols_doubt(struct kernel_symbols *kernel, int64_t time)
{
	for (size_t i = 0; i < kernel->generated.count; i++)
		kernel->generated.items[i].doubted_at =
			kernel->generated.items[i].doubted_at ?: time;
	kernel->generation++;
	kernel->modules_hash = 0;
}

/* "bpf_prog_0123456789abcdef_name": the hash changes with every build, and says nothing. */
static void drop_program_hash(char *name)
{
	static const char prefix[] = "bpf_prog_";
	char *hash = name + strlen(prefix);

	if (text_starts_with(name, prefix) && strspn(hash, "0123456789abcdef") == 16 &&
	    hash[16] == '_')
		memmove(hash, hash + 17, strlen(hash + 17) + 1);
}

static bool find_generated(const struct kernel_symbols *kernel, uint64_t address,
                           bool accepts_doubted, struct kernel_name *ret)
{
	for (size_t i = 0; i < kernel->generated.count; i++) {
		const struct generated_symbol *symbol = &kernel->generated.items[i];
		if (address >= symbol->start && address < symbol->end &&
		    (!symbol->freed_at || symbol->freed_at > kernel->listed_at) &&
		    (accepts_doubted || !symbol->doubted_at ||
		     symbol->doubted_at > kernel->listed_at)) {
			*ret = (struct kernel_name){
				.module = "[bpf]", .start = symbol->start, .end = symbol->end};
			snprintf(ret->function, sizeof(ret->function), "%s", symbol->name);
			return true;
		}
	}
	return false;
}

bool kernel_symbols_find(const struct kernel_symbols *kernel, uint64_t address,
                         struct kernel_name *ret)
{
	bool is_core = kernel->table && kallsyms_is_core(kernel->table, address);

	/* The last try is for hardened kernels, which leave BPF programs out of kallsyms. */
	if ((is_core || !find_generated(kernel, address, false, ret)) &&
	    !(kernel->table && kallsyms_find(kernel->table, address, ret)) &&
	    !find_generated(kernel, address, true, ret))
		return false;
	drop_program_hash(ret->function);
	return true;
}

bool kernel_symbols_are_stale(const struct kernel_symbols *kernel, uint64_t address, int64_t time)
{
	if (!kernel->table)
		return true;
	if (kallsyms_count(kernel->table) == 0)
		return time - kernel->checked_at > HIDDEN_CHECK_INTERVAL;
	return !kallsyms_is_core(kernel->table, address) &&
	       time - kernel->checked_at > MODULE_CHECK_INTERVAL;
}

/* Names and addresses only: the counts of users change all the time. */
static uint64_t hash_modules(const char *text)
{
	uint64_t hash = 0;

	for (const char *word = text; word && *word; word += strspn(word, " \n")) {
		size_t length = strcspn(word, " \n");
		if (word == text || word[-1] == '\n' || text_starts_with(word, "0x"))
			hash = XXH3_64bits_withSeed(word, length, hash);
		word += length;
	}
	return hash | 1;
}

struct kernel_listing kernel_listing_read(uint64_t known_modules_hash)
{
	struct kernel_listing listing = {.read_at = monotonic_now()};
	AUTO_BUFFER struct buffer text = {0};
	const char *modules = read_text_file(&text, "/proc/modules");

	listing.modules_hash = hash_modules(modules);
	if (listing.modules_hash != known_modules_hash) {
		AUTO(fclose) FILE *file = fopen(getenv("EMBER_KALLSYMS") ?: "/proc/kallsyms", "re");
		listing.table = kallsyms_read(file, modules);
		if (kallsyms_count(listing.table) == 0)
			listing.modules_hash = 0;
	}
	return listing;
}

void kernel_symbols_install(struct kernel_symbols *kernel, struct kernel_listing listing)
{
	kernel->checked_at = listing.read_at;
	kernel->modules_hash = listing.modules_hash;
	if (!listing.table)
		return;
	kallsyms_destroy(kernel->table);
	kernel->table = listing.table;
	kernel->listed_at = listing.read_at;
	kernel->generation++;
}
