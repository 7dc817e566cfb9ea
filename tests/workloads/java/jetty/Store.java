import java.io.IOException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.servlet.ServletContextHandler;

/** A Jetty server on loopback. It prints "warm" and its port. */
public class Store extends HttpServlet {
    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        String item = request.getParameter("item");
        response.setContentType("application/json");
        response.getWriter().print(IntStream.range(0, 20)
            .mapToObj(number -> String.format("{\"%s\": %d}", item, number))
            .sorted()
            .collect(Collectors.joining(",", "[", "]")));
    }

    public static void main(String[] arguments) throws Exception {
        Server server = new Server();
        ServerConnector connector = new ServerConnector(server);
        ServletContextHandler context = new ServletContextHandler();

        connector.setHost("127.0.0.1");
        server.addConnector(connector);
        context.addServlet(Store.class, "/");
        server.setHandler(context);
        server.start();
        System.out.println("warm " + connector.getLocalPort());
    }
}
