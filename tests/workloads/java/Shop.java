/** A call chain that is inlined whole, over two leaves at 75:25. Usage: java Shop SECONDS */
public class Shop {
    static volatile long sink;

    static long price(long total, long rounds) {
        for (long number = 0; number < rounds; number++) {
            total = total * 31 + (total >> 3);
        }
        return total;
    }

    static long tax(long total, long rounds) {
        for (long number = 0; number < rounds; number++) {
            total = total * 31 + (total >> 3);
        }
        return total;
    }

    static long totals(long total, long rounds) {
        return tax(price(total, 3 * rounds), rounds);
    }

    static long checkout(long total, long rounds) {
        return totals(total + 1, rounds);
    }

    static long route(long total, long rounds) {
        return checkout(total + 2, rounds);
    }

    static void serve(int requests, long rounds) {
        for (int request = 0; request < requests; request++) {
            sink = route(sink, rounds);
        }
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        for (int warming = 0; warming < 10_000; warming++) {
            serve(10, 100);
        }
        System.out.println("warm");
        while (System.nanoTime() < end) {
            serve(10, 2000);
        }
    }
}
