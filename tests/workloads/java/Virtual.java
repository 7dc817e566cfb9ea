/** Two virtual threads: one that never yields, and one that does so below its work. */
public class Virtual {
    static volatile long sink;

    static void spin() {
        long total = sink;
        for (long number = 0; number < 100_000; number++) {
            total = total * 31 + (total >> 3);
        }
        sink = total;
    }

    static void steady() {
        while (true) {
            spin();
        }
    }

    static void yielding(int depth) {
        while (depth == 0) {
            Thread.yield();
            spin();
        }
        yielding(depth - 1);
    }

    /** By reflection, so that older compilers take this file. */
    static Thread start(Runnable task) throws ReflectiveOperationException {
        return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "2");
        start(Virtual::steady);
        Thread thread = start(() -> yielding(20));
        Thread.sleep(500);
        System.out.println("warm");
        thread.join();
    }
}
