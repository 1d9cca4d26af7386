import java.util.Arrays;
import java.util.zip.Deflater;

/** Threads that allocate in Java's heap and in malloc's, and print each round. */
public final class Busy {
  static void work(int number) {
    byte[] output = new byte[1 << 10];
    while (true) {
      for (int i = 0; i < 20; ++i) {
        byte[] input = new byte[1 << 16];
        Arrays.fill(input, (byte) i);
        Deflater deflater = new Deflater();
        deflater.setInput(input);
        deflater.finish();
        deflater.deflate(output);
        deflater.end();
      }
      System.out.println("worker " + number);
    }
  }

  public static void main(String[] arguments) {
    new Thread(() -> work(1)).start();
    work(0);
  }
}
