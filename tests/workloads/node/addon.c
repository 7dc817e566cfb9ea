/* A Node.js add-on whose callBack(f) spins in C and then calls f. It needs no headers of Node's. */
#include <stddef.h>

int napi_create_function(void *env, const char *name, size_t length, void *(*call)(void *, void *),
                         void *data, void **ret);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **self,
                     void **data);
int napi_call_function(void *env, void *self, void *function, size_t count, void **arguments,
                       void **ret);
void *napi_register_module_v1(void *env, void *exports);

static void *call_back(void *env, void *info)
{
	void *function, *self, *result;
	size_t count = 1;

	napi_get_cb_info(env, info, &count, &function, &self, NULL);
	for (volatile int i = 0; i < 2000000;)
		i++;
	napi_call_function(env, self, function, 0, NULL, &result);
	return result;
}

void *napi_register_module_v1(void *env, void *exports)
{
	void *function;

	napi_create_function(env, NULL, 0, call_back, NULL, &function);
	napi_set_named_property(env, exports, "callBack", function);
	return exports;
}
