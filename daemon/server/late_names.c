#include "server/late_names.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "analysis/findings.h"
#include "base/clock.h"
#include "base/text.h"
#include "debuginfo/lookup.h"
#include "debuginfo/unresolved.h"
#include "server/helper.h"

#define MOST_MEMORY (2 * MIB)
#define SEARCH_TIME (5 * SECOND)
#define READING_TIME (10 * SECOND)
#define QUESTIONS_AHEAD 32
#define MOST_FAILURES 2
#define PAUSE_AFTER_FAILURE (5 * MINUTE)
#define MOST_PAUSED 64

struct name_key {
	uint64_t files; /* module_files_identity */
	uint64_t address;
};

struct late_names {
	int control_fd, stop_fd;
	pthread_mutex_t lock;
	struct intern keys, texts;
	VECTOR(uint32_t) text_ids; /* By key. An address without a name has "". */
	struct {
		char build_id[BUILD_ID_TEXT_SIZE];
		int64_t until;
	} paused[MOST_PAUSED];
	size_t next_paused;
};

/* One query's use of a helper, which starts at the first question. */
struct session {
	struct late_names *names;
	struct profile *profile;
	struct unresolved unresolved;
	int socket;
	int failures;
	struct buffer reply;
	VECTOR(uint32_t) modules;
};

static void forget(struct late_names *names)
{
	intern_deinit(&names->keys);
	intern_deinit(&names->texts);
	names->keys = (struct intern){0};
	names->texts = (struct intern){.holds_text = true};
	names->text_ids.count = 0;
}

struct late_names *late_names_create(int control_fd)
{
	struct late_names *names = NEW(struct late_names);

	names->control_fd = control_fd;
	names->stop_fd = eventfd(0, EFD_CLOEXEC);
	names->texts.holds_text = true;
	pthread_mutex_init(&names->lock, NULL);
	return names;
}

void late_names_stop(struct late_names *names)
{
	eventfd_write(names->stop_fd, 1);
}

static bool is_paused(struct late_names *names, const char *build_id)
{
	int64_t now = monotonic_now();
	bool found = false;

	pthread_mutex_lock(&names->lock);
	for (size_t i = 0; i < MOST_PAUSED; i++)
		found |= names->paused[i].until > now &&
		         text_equal(names->paused[i].build_id, build_id);
	pthread_mutex_unlock(&names->lock);
	return found;
}

static void pause_module(struct late_names *names, const char *build_id)
{
	pthread_mutex_lock(&names->lock);
	size_t slot = names->next_paused++ % MOST_PAUSED;
	snprintf(names->paused[slot].build_id, BUILD_ID_TEXT_SIZE, "%s", build_id);
	names->paused[slot].until = monotonic_now() + PAUSE_AFTER_FAILURE;
	pthread_mutex_unlock(&names->lock);
}

static bool has_helper(struct session *session)
{
	struct error error;

	if (session->socket < 0 && session->failures < MOST_FAILURES) {
		session->socket = helper_open(session->names->control_fd, HELPER_NAMES, 0, &error);
		if (session->socket >= 0)
			return true;
		profile_format_note(session->profile, "looking for debug files failed: %s",
		                    error.message);
		session->failures = MOST_FAILURES;
	}
	return session->socket >= 0;
}

static void note_slow_files(struct session *session, uint32_t module)
{
	profile_format_note(
		session->profile,
		"the files of %s are slow or damaged, so debug files for it are not looked for: "
		"check the file system that holds it, and ask again in a few minutes",
		unresolved_wanted(&session->unresolved, session->profile, module).path);
}

/* Lists the modules that have unnamed frames, but for those that have lately failed. */
static struct session begin_session(struct late_names *names, struct profile *profile)
{
	struct session session = {names, profile, unresolved_gather(profile, false), -1};

	for (uint32_t id = 0; id < session.unresolved.count; id++) {
		if (session.unresolved.modules[id].frames.count == 0)
			continue;
		if (is_paused(names, unresolved_wanted(&session.unresolved, profile, id).build_id))
			note_slow_files(&session, id);
		else
			VECTOR_PUSH(session.modules, id);
	}
	return session;
}

static int64_t time_limit(enum lookup_kind kind)
{
	return kind == LOOKUP_FILES ? SEARCH_TIME : READING_TIME;
}

/* A failed send is not reported here: it makes receive_answer() fail. */
static void send_question(struct session *session, uint32_t module, struct lookup_question question)
{
	question.module = unresolved_wanted(&session->unresolved, session->profile, module);
	if (!lookup_send(session->socket, &question, time_limit(question.kind)))
		shutdown(session->socket, SHUT_WR);
}

/* The result is valid until the next call. On failure it is empty, and the socket is closed. */
static struct cursor receive_answer(struct session *session, uint32_t module, enum lookup_kind kind)
{
	struct pollfd watched[] = {{session->socket, POLLIN}, {session->names->stop_fd, POLLIN}};

	TEMP_FAILURE_RETRY(poll(watched, ARRAY_LENGTH(watched), time_limit(kind) / MILLISECOND));
	if (watched[1].revents) {
		close(take_fd(&session->socket));
		session->failures = MOST_FAILURES;
		return cursor_over("", 0);
	}
	if (watched[0].revents && lookup_receive(session->socket, &session->reply))
		return cursor_over(session->reply.data, session->reply.size);
	close(take_fd(&session->socket));
	session->failures++;
	pause_module(session->names,
	             unresolved_wanted(&session->unresolved, session->profile, module).build_id);
	note_slow_files(session, module);
	return cursor_over("", 0);
}

static struct cursor ask(struct session *session, uint32_t module, struct lookup_question question)
{
	if (!has_helper(session))
		return cursor_over("", 0);
	send_question(session, module, question);
	return receive_answer(session, module, question.kind);
}

/* Questions are pipelined, since on a busy host each round trip would wait for a CPU. */
static void find_files(struct session *session, uint64_t *ret_identities)
{
	const uint32_t *modules = session->modules.items;
	size_t count = session->modules.count;

	for (size_t done = 0, sent = 0; done < count && has_helper(session); done++) {
		for (; sent < MIN(count, done + QUESTIONS_AHEAD); sent++)
			send_question(session, modules[sent],
			              (struct lookup_question){LOOKUP_FILES});
		struct cursor answer = receive_answer(session, modules[done], LOOKUP_FILES);
		ret_identities[done] = cursor_varint(&answer);
		if (session->socket < 0)
			sent = done + 1;
	}
}

static void end_session(struct session *session)
{
	close_scoped(&session->socket);
	unresolved_deinit(&session->unresolved);
	buffer_deinit(&session->reply);
	free(session->modules.items);
}

/* Names the frames that are in the cache, and leaves the rest in the module's list. */
static void recall(struct session *session, struct unresolved_module *module, uint64_t files)
{
	struct late_names *names = session->names;
	size_t kept = 0;

	pthread_mutex_lock(&names->lock);
	for (size_t i = 0; i < module->frames.count; i++) {
		uint32_t frame = module->frames.items[i];
		struct name_key key = {files, unresolved_address(session->profile, frame)};
		uint32_t id = intern_find(&names->keys, &key, sizeof(key));
		if (id == INTERN_ABSENT)
			module->frames.items[kept++] = frame;
		else
			unresolved_set_name(session->profile, frame,
			                    intern_key(&names->texts, names->text_ids.items[id]));
	}
	pthread_mutex_unlock(&names->lock);
	module->frames.count = kept;
}

static void remember(struct late_names *names, struct name_key key, const char *name)
{
	pthread_mutex_lock(&names->lock);
	if (intern_memory(&names->keys) + intern_memory(&names->texts) > MOST_MEMORY)
		forget(names);
	if (intern_add(&names->keys, &key, sizeof(key)) == names->text_ids.count)
		VECTOR_PUSH(names->text_ids, intern_add(&names->texts, name, strlen(name)));
	pthread_mutex_unlock(&names->lock);
}

static void name_module(struct session *session, uint32_t id, uint64_t files)
{
	struct unresolved_module *module = &session->unresolved.modules[id];

	recall(session, module, files);
	size_t count = module->frames.count;
	if (count == 0)
		return;

	AUTO_FREE uint64_t *addresses = allocate(count, sizeof(*addresses));
	for (size_t i = 0; i < count; i++)
		addresses[i] = unresolved_address(session->profile, module->frames.items[i]);
	struct cursor answer = ask(session, id,
	                           (struct lookup_question){LOOKUP_NAMES, .addresses = addresses,
	                                                    .address_count = count});
	files = cursor_varint(&answer);
	for (size_t i = 0; i < count && answer.left; i++) {
		const char *name = cursor_text(&answer);
		unresolved_set_name(session->profile, module->frames.items[i], name);
		remember(session->names, (struct name_key){files, addresses[i]}, name);
	}
}

void late_names_add(struct late_names *names, struct profile *profile)
{
	struct session session = begin_session(names, profile);
	AUTO_FREE uint64_t *identities = allocate(session.modules.count, sizeof(*identities));

	find_files(&session, identities);
	for (size_t i = 0; i < session.modules.count; i++)
		if (identities[i])
			name_module(&session, session.modules.items[i], identities[i]);
	end_session(&session);
}

static void add_package(struct session *session, uint32_t module, json_t *findings)
{
	struct wanted_module wanted =
		unresolved_wanted(&session->unresolved, session->profile, module);
	json_t *finding = findings_wanting_debug_file(findings, wanted.path, wanted.build_id);

	if (!finding)
		return;
	struct cursor answer = ask(session, module, (struct lookup_question){LOOKUP_PACKAGE});
	const char *package = cursor_text(&answer);
	const char *command = cursor_text(&answer);
	if (*package)
		finding_set_package(finding, package, command, cursor_varint(&answer));
}

void late_names_add_packages(struct late_names *names, struct profile *profile, json_t *findings)
{
	struct session session = begin_session(names, profile);

	for (size_t i = 0; i < session.modules.count; i++)
		add_package(&session, session.modules.items[i], findings);
	end_session(&session);
}
