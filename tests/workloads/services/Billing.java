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
