#include "process/maps_listing.h"

#include "process/moved_code.h"

static struct moved_code *moved_code_of(const struct maps_listing *listing, struct processes *table,
                                        const struct space *old, const struct mapping *mapping)
{
	const struct mapping *known = space_find(old, mapping->start);

	if (known && known->moved && old->known_at > table->records_lost_at &&
	    known->start.v == mapping->start.v && known->end.v == mapping->end.v)
		return known->moved;
	for (size_t i = 0; i < listing->anchors.count; i++) {
		const struct listed_anchor *listed = &listing->anchors.items[i];
		if (listed->start != mapping->start.v)
			continue;
		struct mapping anchor = processes_mapping(table, &listed->file, listing->read_at);
		if (anchor.file)
			return moved_code_create(&anchor);
	}
	return moved_code_beneath(old, mapping);
}

static struct space *space_of(const struct maps_listing *listing, struct processes *table,
                              const struct space *old)
{
	struct space *space = space_create(listing->read_at);

	for (size_t i = listing->mappings.count; i-- > 0;) {
		const struct process_event *line = &listing->mappings.items[i];
		struct mapping mapping = processes_mapping(table, line, listing->read_at);

		if (may_hold_moved_code(line) && mapping.start.v < mapping.end.v)
			mapping.moved = moved_code_of(listing, table, old, &mapping);
		space_map(&space, mapping);
	}
	return space;
}

/* Takes `space`, and adds to it what the process has mapped from `since` on. */
static void replace_space(struct process *process, struct space *space, int64_t since)
{
	struct space *old = process->space;

	for (size_t i = 0; i < old->mappings.count; i++) {
		struct mapping mapping = old->mappings.items[i];
		if (mapping.born < since)
			continue;
		if (!mapping.file && !mapping.moved)
			mapping.moved = moved_code_beneath(space, &mapping);
		space_map(&space, mapping);
	}
	process->space = space;
	space_release(old);
}

static struct process *ancestor_of(const struct maps_listing *listing, struct processes *table)
{
	struct process *ancestor = processes_get(table, listing->ancestor, listing->read_at);

	/* Its exit record may have been missed, so make the next sweep check that it is alive. */
	ancestor->thread_exited = true;
	return ancestor;
}

void maps_listing_install(const struct maps_listing *listing, struct processes *table,
                          struct process *process)
{
	if (!listing->ancestor || process->space->known_at > table->records_lost_at) {
		replace_space(process, space_of(listing, table, process->space),
		              listing->ancestor && process->born ? process->born
		                                                 : listing->read_at);
		return;
	}
	/*
	 * Install it in the ancestor too: later children inherit its mappings, and any moved code
	 * that they share can be read from its memory.
	 */
	struct process *ancestor = ancestor_of(listing, table);
	if (ancestor->space->known_at <= table->records_lost_at)
		replace_space(ancestor, space_of(listing, table, ancestor->space),
		              listing->read_at);
	replace_space(process, space_share(ancestor->space), process->born ?: listing->read_at);
}

/* Whether the space has had, since before `time`, another file's code where this mapping is. */
static bool is_unrecorded(const struct space *space, const struct mapping *mapping, int64_t time)
{
	size_t count;
	const struct mapping *old = space_overlapping(space, mapping, &count);
	bool covers_file = false;

	for (; count > 0; count--, old++) {
		if (old->born >= time)
			return false;
		/* Compare inodes: a listing gives no generation, so a file may have two entries. */
		covers_file |= old->file && !old->moved && !old->file->holds_jit_code &&
		               !(mapping->file &&
		                 mapping->file->identity.inode == old->file->identity.inode);
	}
	return covers_file;
}

static void add_move(const struct maps_listing *listing, struct process *process,
                     struct mapping *mapping)
{
	if (!mapping->moved)
		mapping->moved = moved_code_beneath(process->space, mapping);
	space_map(&process->space, *mapping);
	process->moves.found_at = listing->read_at;
}

void maps_listing_find_moves(const struct maps_listing *listing, struct processes *table,
                             struct process *process)
{
	struct process *ancestor = listing->ancestor ? ancestor_of(listing, table) : NULL;

	for (size_t i = 0; i < listing->mappings.count; i++) {
		const struct process_event *line = &listing->mappings.items[i];
		if (!may_hold_moved_code(line))
			continue;
		struct mapping mapping = processes_mapping(table, line, listing->read_at);
		if (ancestor && is_unrecorded(ancestor->space, &mapping, listing->read_at))
			add_move(listing, ancestor, &mapping);
		if (!is_unrecorded(process->space, &mapping,
		                   ancestor ? process->born : listing->read_at))
			continue;
		const struct mapping *inherited =
			ancestor ? space_find(ancestor->space, mapping.start) : NULL;
		mapping.moved = inherited ? inherited->moved : NULL;
		add_move(listing, process, &mapping);
	}
	if (ancestor)
		ancestor->moves.sought_at = listing->read_at;
}
