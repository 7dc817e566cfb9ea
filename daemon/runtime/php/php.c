/*
 * PHP, as a command, under php-fpm and as Apache's module. BPF follows the chain of executing
 * frames, and their names are read later.
 */
#include "base/text.h"
#include "process/space.h"
#include "runtime/located_names.h"
#include "runtime/php/php.bpf.h"
#include "runtime/recognition.h"
#include "runtime/releases.h"

#define LOOP "execute_ex"
#define VERSION_HEADER "X-Powered-By: PHP/"
#define CLOSURE "{closure"

static const struct php_layout releases[] = {
#include "runtime/php/php_releases.h"
};

/* Reads the version from the X-Powered-By string, since no symbol has it before 8.3. */
static uint16_t find_version(struct binary *binary)
{
	struct elf_addr header =
		binary_search(binary, ".rodata", VERSION_HEADER, strlen(VERSION_HEADER));
	char text[8] = "";
	char *end;

	if (!header.v || !binary_read(binary, (struct elf_addr){header.v + strlen(VERSION_HEADER)},
	                              text, sizeof(text) - 1))
		return 0;
	unsigned long major = strtoul(text, &end, 10);
	return *end == '.' ? major * 100 + strtoul(end + 1, NULL, 10) : 0;
}

static bool identify(struct binary *binary, struct interpreter_file *file)
{
	struct elf_addr loop = {binary_symbol(binary, LOOP)};

	if (!loop.v)
		return false;
	runtime_note_loop(binary, loop, LOOP, file);
	const struct php_layout *layout = FIND_RELEASE(releases, find_version(binary));
	/* A thread-safe build has no such variable. */
	uint64_t globals = binary_symbol(binary, "executor_globals");
	if (layout && globals) {
		memcpy(file->layout.own, &(struct php_build){*layout, globals},
		       sizeof(struct php_build));
		file->layout.version = layout->version;
	}
	return true;
}

/* OPcache's code lies in shared memory, and runs in the frame of the loop that jumped to it. */
static enum code_role pass_compiled(const struct compiled_frame *frame, struct unwind_rule *ret)
{
	if (!frame->mapping->is_shared || frame->file->loop_rule.kind != UNWIND_STEP)
		return ROLE_PLAIN;
	*ret = frame->file->loop_rule;
	ret->flags = (ret->flags & RULE_FRAME_RECORD) | RULE_INFERRED;
	return ROLE_INTERPRETER;
}

static bool summarise(const struct token_source *source, const struct frame_token *token,
                      struct buffer *summary)
{
	return located_summarise(source, token, ember_php_locate, summary);
}

static bool name_frame(struct cursor summary, int32_t line, unsigned depth,
                       struct code_description *ret)
{
	const char *class = cursor_text(&summary);
	const char *name = cursor_text(&summary);
	const char *file = cursor_text(&summary);

	/* A closure's name includes its namespace, or from 8.4 its path or function: drop those. */
	if (strstr(name, CLOSURE))
		name = CLOSURE "}";
	/* Included code has the class of the method that included it. */
	if (!*name)
		class = "";
	if (text_ends_with(file, "eval()'d code"))
		file = "eval";
	describe_function(ret, file, line, "%s%s%s", class, *class ? "::" : "",
	                  *name ? name : "{main}");
	return depth == 0;
}

const struct runtime php_runtime = {
	"PHP",
	.files = "php php[0-9]* php-fpm* php-cgi* libphp*.so* mod_php*.so",
	.loops = LOOP " " LOOP ".*",
	.entries = "zend_execute",
	.gap = GAP_RUNTIME_UNREAD,
	.frames_fix = "Ember reads PHP 8.1 to 8.5, unless it is thread-safe, with --sampler bpf. "
		      "For any other, use phpspy or the Excimer extension.",
	.map_fix = "Set opcache.jit_debug=16 in php.ini, which has PHP's JIT write a map.",
	.module = "[php]",
	.identify = identify,
	.walk = ember_php_walk,
	.pass_compiled = pass_compiled,
	.summarise = summarise,
	.name_frame = name_frame,
};
