/** Splits its time 70/30 between two known call chains. Usage: java Split SECONDS */
public class Split {
    static volatile int sink;

    static int spin(int rounds) {
        int total = sink;
        for (int number = 0; number < rounds; number++) {
            total = total * 31 + (number ^ total >> 3);
        }
        return total;
    }

    static void heavy() {
        sink = spin(70_000);
    }

    static void light() {
        sink = spin(30_000);
    }

    static void round() {
        heavy();
        light();
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        for (int warming = 0; warming < 1000; warming++) {
            round();
        }
        System.out.println("warm");
        while (System.nanoTime() < end) {
            round();
        }
    }
}
