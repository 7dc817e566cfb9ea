import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.math.BigInteger;
import java.net.InetSocketAddress;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/** A service for the benchmark of explain. GET /NAME plants a trouble. */
public class Billing {
    static volatile String trouble = "none";
    static long invoices;
    static final Semaphore connections = new Semaphore(1);
    static final Queue<byte[]> receipts = new ConcurrentLinkedQueue<>();

    static void borrowConnection() {
        connections.acquireUninterruptibly();
    }

    static final Object[] accounts = {new Object(), new Object()};

    static void parseAmount() {
        for (int attempt = 0; attempt < 5000; attempt++) {
            try {
                Long.parseLong("12.50");
            } catch (NumberFormatException e) {
                continue;
            }
        }
    }

    static void awaitSettlement() {
        try {
            Thread.sleep(200);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    static void transfer(int from) {
        synchronized (accounts[from]) {
            LockSupport.parkNanos(50_000_000);
            synchronized (accounts[1 - from]) {
                invoices++;
            }
        }
    }

    static synchronized long nextInvoice() {
        if (trouble.equals("monitor")) {
            LockSupport.parkNanos(80_000_000);
        }
        return ++invoices;
    }

    static int signInvoice(long number) {
        int bits = trouble.equals("signing") ? 4096 : 64;
        BigInteger modulus = BigInteger.ONE.shiftLeft(bits).subtract(BigInteger.valueOf(189));
        return BigInteger.valueOf(number + 2).modPow(modulus.shiftRight(1), modulus).intValue();
    }

    static void handle(HttpExchange exchange) throws IOException {
        String path = exchange.getRequestURI().getPath();
        if (!path.equals("/")) {
            trouble = path.substring(1);
        }
        if (trouble.equals("pool")) {
            borrowConnection();
            LockSupport.parkNanos(70_000_000);
            connections.release();
        }
        if (trouble.equals("receipts")) {
            receipts.add(new byte[400_000]);
        }
        if (trouble.equals("exceptions")) {
            parseAmount();
        }
        if (trouble.equals("polling")) {
            awaitSettlement();
        }
        if (trouble.equals("deadlock") && path.equals("/")) {
            transfer((int) (nextInvoice() % 2));
        }
        byte[] body = ("invoice " + signInvoice(nextInvoice())).getBytes();
        exchange.sendResponseHeaders(200, body.length);
        exchange.getResponseBody().write(body);
        exchange.close();
    }

    public static void main(String[] words) throws IOException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/", Billing::handle);
        server.setExecutor(Executors.newFixedThreadPool(8));
        server.start();
        System.out.println(server.getAddress().getPort());
    }
}
