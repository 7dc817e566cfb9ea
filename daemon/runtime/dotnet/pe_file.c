#include "runtime/dotnet/pe_file.h"

#include "base/memory.h"

#define PE32_PLUS 0x20b
#define DEBUG_DIRECTORY 6
#define CLI_DIRECTORY 14
#define CLI_METADATA 8
#define CLI_PRECOMPILED 64
#define PRECOMPILED_SIGNATURE 0x525452
#define MOST_SECTIONS 16
#define MOST_DEBUG_ENTRIES 16
#define MOST_PRECOMPILED_SECTIONS 64

struct debug_entry {
	uint32_t flags, time, version, type, size, address, place_on_disk;
};

struct precompiled_section {
	uint32_t type, address, size;
};

static uint64_t place_in_file(struct vm_memory *vm, uint64_t header, uint32_t address)
{
	uint64_t section = header + 24 + vm_u16(vm, header + 20);

	for (int left = MIN(vm_u16(vm, header + 6), MOST_SECTIONS); left--; section += 40)
		if (address - vm_u32(vm, section + 12) < vm_u32(vm, section + 16))
			return address - vm_u32(vm, section + 12) + vm_u32(vm, section + 20);
	return 0;
}

static uint64_t place_of(const struct pe_file *file, uint32_t address)
{
	return file->start +
	       (file->is_as_on_disk ? place_in_file(file->vm, file->header, address) : address);
}

static struct pe_data find_directory(const struct pe_file *file, unsigned number)
{
	uint64_t entry = file->header + 24 + 8 * (uint64_t)number +
	                 (vm_u16(file->vm, file->header + 24) == PE32_PLUS ? 112 : 96);

	return (struct pe_data){place_of(file, vm_u32(file->vm, entry)),
	                        vm_u32(file->vm, entry + 4)};
}

/* The address that a member of the CLI header points at, if `signature` lies there; or 0. */
static uint64_t find_signed(const struct pe_file *file, unsigned member, uint32_t signature)
{
	uint64_t found = place_of(
		file, vm_u32(file->vm, find_directory(file, CLI_DIRECTORY).start + member));
	bool is_there = vm_u32(file->vm, found) == signature;

	file->vm->failed = false;
	return is_there ? found : 0;
}

uint64_t pe_metadata_root(const struct pe_file *file)
{
	return find_signed(file, CLI_METADATA, METADATA_SIGNATURE);
}

struct pe_file pe_file_at(struct vm_memory *vm, uint64_t image)
{
	struct pe_file file = {vm, image, image + vm_u32(vm, image + 0x3c)};

	file.is_as_on_disk = !pe_metadata_root(&file);
	return file;
}

struct pe_data pe_debug_data(const struct pe_file *file, enum pe_debug_type type)
{
	struct pe_data all = find_directory(file, DEBUG_DIRECTORY);
	struct debug_entry entry;

	for (size_t i = 0; i < MIN(all.size / sizeof(entry), MOST_DEBUG_ENTRIES); i++) {
		vm_read(file->vm, all.start + i * sizeof(entry), &entry, sizeof(entry));
		if (entry.type == type)
			return (struct pe_data){place_of(file, entry.address), entry.size};
	}
	return (struct pe_data){0};
}

uint64_t pe_precompiled_section(const struct pe_file *file, uint32_t type)
{
	uint64_t header = find_signed(file, CLI_PRECOMPILED, PRECOMPILED_SIGNATURE);
	uint32_t count = header ? vm_u32(file->vm, header + 12) : 0;
	struct precompiled_section section;

	for (size_t i = 0; i < MIN(count, MOST_PRECOMPILED_SECTIONS); i++) {
		vm_read(file->vm, header + 16 + i * sizeof(section), &section, sizeof(section));
		if (section.type == type)
			return place_of(file, section.address);
	}
	return 0;
}
