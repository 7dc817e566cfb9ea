import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** A thread in each kind of wait, for ever. Their names differ only after 15 bytes. */
public class Waits {
    static final String PREFIX = "a-thread-that-waits-";
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static final ReentrantReadWriteLock SHARED = new ReentrantReadWriteLock();
    static volatile int sink;

    interface Wait {
        void run() throws InterruptedException;
    }

    static void start(String name, Wait wait) {
        new Thread(() -> {
            try {
                wait.run();
            } catch (InterruptedException ignored) {
                sink++;
            }
        }, PREFIX + name).start();
    }

    static void enter(Object monitor) {
        synchronized (monitor) {
            sink++;
        }
    }

    static void enterOften(Object monitor) {
        for (int warming = 0; warming < 100; warming++) {
            enter(monitor);
        }
    }

    /** It blocks in compiled code, in a method that has been inlined. */
    static void blockWhenCompiled() {
        Object free = new Object();
        for (int warming = 0; warming <= 200_000; warming++) {
            enterOften(warming < 200_000 ? free : MONITOR);
        }
    }

    static void await(Object signal) throws InterruptedException {
        synchronized (signal) {
            signal.wait();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(1, task -> new Thread(task, PREFIX + "pool"));
        pool.execute(() -> sink++);
        LOCK.lock();
        SHARED.writeLock().lock();
        synchronized (MONITOR) {
            start("monitor", () -> enter(MONITOR));
            start("compiled", Waits::blockWhenCompiled);
            start("lock", LOCK::lock);
            start("reader", () -> SHARED.readLock().lock());
            start("latch", () -> new CountDownLatch(1).await());
            start("signal", () -> await(new Object()));
            start("sleep-\u00e9\u4e16", () -> Thread.sleep(Long.MAX_VALUE));
            System.out.println("warm");
            Thread.sleep(Long.MAX_VALUE);
        }
    }
}
