// Leaks direct buffers, prints a line, and waits.
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

public class Buffers {
  static final List<Object> kept = new ArrayList<>();

  static void leakDirect() {
    kept.add(ByteBuffer.allocateDirect(16 << 10));
  }

  public static void main(String[] arguments) throws Exception {
    for (int i = 0; i < 8000; i++) {
      leakDirect();
      if (i % 20 == 0) Thread.sleep(1);
    }
    System.out.println("ready");
    Thread.sleep(600_000);
  }
}
