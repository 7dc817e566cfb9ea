/**
 * Allocates three bytes of long[] for each byte of Order, and now and then prints how many.
 * Usage: java Garbage
 */
public class Garbage {
    static final int ROUNDS = 10_007;
    static final int TURNS = 100;
    static volatile Object sink;

    /** 64 bytes, with or without compact headers. */
    static class Order {
        long a, b, c, d, e, f;
        int g;
    }

    static void orders() {
        sink = new Order();
    }

    static void arrays() {
        sink = new long[22];
    }

    public static void main(String[] arguments) {
        System.out.println("warm");
        while (true) {
            for (int turn = 0; turn < TURNS; turn++) {
                for (int round = 0; round < ROUNDS; round++) {
                    orders();
                }
                for (int round = 0; round < ROUNDS; round++) {
                    arrays();
                }
            }
            System.out.println(256L * ROUNDS * TURNS);
        }
    }
}
