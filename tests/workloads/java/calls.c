/* The native half of Calls.java: it works as long as the Java method that it calls back. */

/* JNI fixes each function's place in its table. Without jni.h, linting needs no JDK. */
struct jni_functions {
	void *first[113];
	void *(*get_static_method_id)(void *env, void *class, const char *name, const char *type);
	void *between[18];
	long (*call_static_long_method)(void *env, void *class, void *method, ...);
};

long Java_Calls_intoC(struct jni_functions **env, void *class, int rounds);

static __attribute__((noinline)) unsigned long work_in_c(unsigned long total, int rounds)
{
	for (int i = 0; i < rounds; i++)
		total = total * 31 + (total >> 3);
	return total;
}

long Java_Calls_intoC(struct jni_functions **env, void *class, int rounds)
{
	void *method = (*env)->get_static_method_id(env, class, "fromC", "(I)J");
	long total = (*env)->call_static_long_method(env, class, method, rounds);

	return (long)(work_in_c(total, rounds) + 1);
}
