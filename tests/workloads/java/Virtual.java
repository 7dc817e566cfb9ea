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

    public static void main(String[] arguments) throws InterruptedException {
        Thread.startVirtualThread(Virtual::steady);
        Thread thread = Thread.startVirtualThread(() -> yielding(20));
        Thread.sleep(500);
        System.out.println("warm");
        thread.join();
    }
}
