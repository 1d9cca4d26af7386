import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.GZIPOutputStream;

/** Serves a hundred requests a second in one of three ways, and prints each second. */
public class Service {
  static final List<byte[]> kept = new ArrayList<>();
  static final Map<Integer, byte[]> cache = new HashMap<>();

  /** The stream is never closed, so zlib's state stays until a collection. */
  static void pack() throws IOException {
    GZIPOutputStream stream = new GZIPOutputStream(new ByteArrayOutputStream());
    stream.write(new byte[200]);
    stream.finish();
  }

  public static void main(String[] args) throws Exception {
    long start = System.nanoTime();
    for (int request = 1; request < 30_000; request++) {
      switch (args[0]) {
        case "streams" -> pack();
        case "leak" -> kept.add(new byte[50_000]);
        default -> {
          for (int i = 0; i < 200; i++) cache.put((200 * request + i) % 4000, new byte[2000]);
        }
      }
      if (request % 100 == 0) System.out.println(request / 100 + " s");
      Thread.sleep(Math.max(10L * request - (System.nanoTime() - start) / 1_000_000, 0));
    }
  }
}
