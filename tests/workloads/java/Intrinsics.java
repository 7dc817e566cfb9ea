import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Random;
import java.util.RandomAccess;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import java.util.zip.CRC32;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** A thread for each of the library's parts that the JVM has hand-written assembly for. */
public class Intrinsics {
    static final byte[] BYTES = new byte[4096];
    static final int[] NUMBERS = new Random(1).ints(2000).toArray();
    static final BigInteger LARGE = BigInteger.probablePrime(512, new Random(1));
    static final String[] WORDS = IntStream.range(0, 20).mapToObj(each -> "item " + each).toArray(String[]::new);
    static final String TEXT = String.join(" ", WORDS);
    static final Object[] OBJECTS = {TEXT, LARGE, WORDS, Arrays.asList(WORDS), new Random()};
    static volatile Object sink;
    static volatile double angle = 0.7;

    static Object sortWords() {
        String[] words = WORDS.clone();
        Arrays.sort(words, Comparator.naturalOrder());
        return words;
    }

    static Object sortNumbers() {
        int[] numbers = NUMBERS.clone();
        Arrays.sort(numbers);
        return Arrays.equals(numbers, NUMBERS) ? null : Arrays.hashCode(numbers);
    }

    static Object search() {
        int total = 0;
        for (String word : WORDS) {
            total += TEXT.indexOf(word) + word.indexOf("m 1") + TEXT.indexOf(word.charAt(5));
        }
        return total;
    }

    static Object encode() {
        byte[] bytes = Base64.getEncoder().encode(TEXT.getBytes(StandardCharsets.UTF_8));
        return new String(Base64.getDecoder().decode(bytes), StandardCharsets.UTF_8).toCharArray();
    }

    static Object digest() throws Exception {
        CRC32 check = new CRC32();
        check.update(BYTES);
        for (String kind : new String[] {"MD5", "SHA-1", "SHA-256", "SHA-512"}) {
            check.update(MessageDigest.getInstance(kind).digest(BYTES));
        }
        return check;
    }

    static Object encrypt() throws Exception {
        Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding");
        cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(BYTES, 0, 16, "AES"), new GCMParameterSpec(128, BYTES, 0, 12));
        for (int count = 0; count < 20; count++) {
            cipher.update(BYTES);
        }
        return cipher.doFinal();
    }

    static Object multiply() {
        return LARGE.pow(5).multiply(LARGE).modPow(LARGE.shiftRight(400), LARGE.shiftLeft(1).setBit(0));
    }

    static Object compute() {
        return Math.sin(angle) + Math.cos(angle) + Math.tan(angle) + Math.log(angle) + Math.exp(angle) + Math.pow(angle, 1.3);
    }

    static Object classify() {
        int total = 0;
        for (int count = 0; count < 1000; count++) {
            Object each = OBJECTS[count % OBJECTS.length];
            total += each instanceof Comparable ? 1 : each instanceof RandomAccess ? 2 : 3;
        }
        return total;
    }

    public static void main(String[] arguments) throws InterruptedException {
        Map<String, Callable<Object>> kinds = new LinkedHashMap<>();
        kinds.put("sortWords", Intrinsics::sortWords);
        kinds.put("sortNumbers", Intrinsics::sortNumbers);
        kinds.put("search", Intrinsics::search);
        kinds.put("encode", Intrinsics::encode);
        kinds.put("digest", Intrinsics::digest);
        kinds.put("encrypt", Intrinsics::encrypt);
        kinds.put("multiply", Intrinsics::multiply);
        kinds.put("compute", Intrinsics::compute);
        kinds.put("classify", Intrinsics::classify);
        kinds.forEach((kind, work) -> new Thread(() -> {
            try {
                while (true) {
                    sink = work.call();
                }
            } catch (Exception failure) {
                throw new AssertionError(failure);
            }
        }, kind).start());
        Thread.sleep(500);
        System.out.println("warm");
    }
}
