/** The class that Churn copies. Its cold branch is taken late, which deoptimises it. */
public class Twin000000 implements Runnable {
    static long inner(long total, int round) {
        for (long number = 0; number < 100; number++) {
            total = total * 31 + (total >> 3);
        }
        return round == 25_000 ? total / 7 : total;
    }

    static long outer(long total, int round) {
        return inner(total, round) + 1;
    }

    @Override
    public void run() {
        for (int round = 0; round < 50_000; round++) {
            Churn.sink = outer(Churn.sink, round);
        }
    }
}
