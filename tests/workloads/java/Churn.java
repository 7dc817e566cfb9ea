import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;

/**
 * Runs classes that differ only in name, each on a thread of that name, so that a wrong frame shows.
 * They are deoptimised while they run. With "unload" each is dropped after its run; with "keep" a
 * fixed set takes turns. Usage: java Churn CLASS_FOLDER unload|keep
 */
public class Churn {
    public static volatile long sink;

    static class Loader extends ClassLoader {
        Runnable make(String template, String name) throws ReflectiveOperationException {
            byte[] bytes = template.replace("Twin000000", name).getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(name, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    public static void main(String[] arguments) throws Exception {
        String template = new String(Files.readAllBytes(Paths.get(arguments[0], "Twin000000.class")),
                                     StandardCharsets.ISO_8859_1);
        boolean unloads = arguments[1].equals("unload");
        Loader lasting = new Loader();
        List<Runnable> kept = new ArrayList<>();

        System.out.println("warm");
        for (int round = 0; ; round++) {
            int number = unloads ? round % 1_000_000 : round % 400;
            String name = String.format("Twin%06d", number);
            if (!unloads && number == kept.size()) {
                kept.add(lasting.make(template, name));
            }
            Thread thread = new Thread(unloads ? new Loader().make(template, name) : kept.get(number), name);
            thread.start();
            thread.join();
            thread = null;
            if (round % 4 == 0) {
                System.gc();
            }
        }
    }
}
