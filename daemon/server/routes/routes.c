#include "server/route.h"

/* Each names a `const struct route NAME_route`. */
/* clang-format off */
#define ROUTES(X) \
	X(health) \
	X(status) \
	X(metrics) \
	X(doctor) \
	X(profile) \
	X(go_profile) \
	X(timeline) \
	X(diff) \
	X(explain) \
	X(stalls) \
	X(events) \
	X(page) \
	X(asset) \
	X(threads) \
	X(probes) \
	X(capture) \
	X(capture_start) \
	X(capture_progress) \
	X(capture_profile) \
	X(capture_doctor) \
	X(capture_finish) \
	X(capture_stop)
/* clang-format on */

#define DECLARE(name) extern const struct route name##_route;
#define LIST(name) &name##_route,

ROUTES(DECLARE)

const struct route *const routes[] = {ROUTES(LIST) NULL};
