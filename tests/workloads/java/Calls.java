import java.util.HashMap;
import java.util.Map;
import java.util.function.LongSupplier;

/** A thread for each way into and out of Java code. Usage: java Calls LIBRARY THREAD... */
public class Calls {
    static volatile long sink;
    static final LongSupplier[] SHAPES = {() -> 1, () -> 2, () -> 3, () -> sink};

    static native long intoC(int rounds);

    static long fromC(int rounds) {
        long total = sink;
        for (long number = 0; number < rounds; number++) {
            total = total * 31 + (total >> 3);
        }
        return total;
    }

    static void jni() {
        sink = intoC(100_000);
    }

    static void lambda() {
        LongSupplier task = () -> fromC(100_000);
        sink = task.getAsLong();
    }

    /** Nearly all prologues, epilogues and dispatch stubs. */
    static void dispatch() {
        long total = 0;
        for (int number = 0; number < 10_000; number++) {
            total += SHAPES[number & 3].getAsLong();
        }
        sink = total;
    }

    static final byte[] BYTES = new byte[1 << 16];

    static void copy() {
        System.arraycopy(BYTES, 1, BYTES, 0, BYTES.length - 1);
    }

    static void allocate() {
        Map<String, long[]> map = new HashMap<>();
        for (int number = 0; number < 1000; number++) {
            map.put("key" + number, new long[number & 63]);
        }
        sink = map.size();
    }

    /** A loop for each kind, since an inlined method's time may count for its neighbour. */
    static void work(String kind) {
        switch (kind) {
            case "jni": while (true) jni();
            case "lambda": while (true) lambda();
            case "dispatch": while (true) dispatch();
            case "copy": while (true) copy();
            default: while (true) allocate();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        System.load(arguments[0]);
        for (int index = 1; index < arguments.length; index++) {
            String kind = arguments[index];
            new Thread(kind) {
                @Override
                public void run() {
                    work(kind);
                }
            }.start();
        }
        Thread.sleep(500);
        System.out.println("warm");
    }
}
