/* Whether a class is the one that lay at its address when it was sampled. */
#include <xxhash.h>

#include "runtime/hotspot/jvm.h"

#define LISTED_CLASSES_READ 16

static uint64_t hash_of(const struct java_class *class)
{
	return XXH3_64bits_withSeed(class->name, strlen(class->name), class->loader);
}

/*
 * Whether the loader may still list the class. A new loader may reuse the address of a freed one,
 * whose classes still look intact.
 */
static bool may_list(struct jvm *jvm, uint64_t loader, uint64_t class)
{
	uint64_t link = loader + jvm->layout.loader_classes;

	for (int i = 0; i < LISTED_CLASSES_READ && jvm->layout.loader_classes; i++) {
		uint64_t listed = vm_u64(&jvm->vm, link);
		if (!listed || listed == class)
			return listed;
		link = listed + jvm->layout.class_next;
	}
	return true;
}

static bool loader_remains(struct jvm *jvm, const struct known_loader *loader)
{
	struct java_class class;

	if (!loader->first_class || loader->alive_at >= jvm->unloading.suspected_at)
		return loader->first_class;
	bool remains = java_class_read(&jvm->vm, &jvm->layout, loader->first_class, &class) &&
	               hash_of(&class) == loader->first_hash &&
	               may_list(jvm, class.loader, loader->first_class);
	jvm->vm.failed = false;
	if (!remains && !jvm->unloading.counter)
		jvm->unloading.noticed_at = jvm->now;
	return remains;
}

int64_t jvm_class_since(struct jvm *jvm, uint64_t address, const struct java_class *class)
{
	struct known_loader *loader = RECORD_GET(jvm->cache.loaders, class->loader);

	if (!loader_remains(jvm, loader))
		*loader = (struct known_loader){address, hash_of(class), jvm->unloading.noticed_at};
	loader->alive_at = MAX(loader->alive_at, jvm->sampled_at);
	return loader->since;
}

bool jvm_name_is_checked(const struct jvm *jvm, const struct known_name *known, int64_t time)
{
	return known && (known->checked_at >= time ||
	                 (known->name && known->alive_at >= jvm->unloading.suspected_at));
}
