import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URL;

/** Calls upstream.py: Checkout PORT DELAY COUNT. */
public class Checkout {
    static int fetchPrices(URL url) throws Exception {
        return ((HttpURLConnection) url.openConnection(Proxy.NO_PROXY)).getResponseCode();
    }

    public static void main(String[] words) throws Exception {
        for (int i = 0; i < Integer.parseInt(words[2]); i++) {
            fetchPrices(new URL("http://127.0.0.1:" + words[0] + "/" + words[1]));
        }
    }
}
