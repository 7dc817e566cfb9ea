/* The native half of Calls.java: it works as long as the Java method that it calls back. */
#include <jni.h>

JNIEXPORT jlong JNICALL Java_Calls_intoC(JNIEnv *env, jclass class, jint rounds);

static __attribute__((noinline)) unsigned long work_in_c(unsigned long total, int rounds)
{
	for (int i = 0; i < rounds; i++)
		total = total * 31 + (total >> 3);
	return total;
}

JNIEXPORT jlong JNICALL Java_Calls_intoC(JNIEnv *env, jclass class, jint rounds)
{
	jmethodID method = (*env)->GetStaticMethodID(env, class, "fromC", "(I)J");
	jlong total = (*env)->CallStaticLongMethod(env, class, method, rounds);

	return (jlong)(work_in_c(total, rounds) + 1);
}
