package dev.tagma.internal.testing;

import dev.tagma.Bytes;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.Stream;

/** Makes corrupted variants of valid bytes, for tests of how code handles malformed input. */
public final class ByteMutations {
  private static final int RANDOM_VARIANTS = 20;

  /** Byte values that parsers tend to treat specially. */
  private static final byte[] BOUNDARY_BYTES = {
    0, 1, 2, 0x7f, (byte) 0x80, (byte) 0xff, '\n', '-', '9', ' ', ':'
  };

  private ByteMutations() {}

  /**
   * Returns {@code count} mutated copies of valid bytes, which are the same on every run. Each copy
   * has one to three edits: a byte is changed, inserted or removed, or the end is cut off.
   * {@code -Dseeds=N} scales the number of copies by N / 100.
   */
  public static Stream<byte[]> mutatedCopies(byte[] valid, int count) {
    Random random = new Random(1);
    return Stream.generate(() -> {
          Bytes bytes = Bytes.of(valid);
          for (int edits = 1 + random.nextInt(3); edits > 0 && !bytes.isEmpty(); edits--) {
            bytes = edit(bytes, random);
          }
          return bytes.toByteArray();
        })
        .limit(Math.max(1, (long) count * Integer.getInteger("tagma.seeds", 100) / 100));
  }

  /**
   * Sends mutated copies of a valid conversation to a port on loopback, each on a new connection,
   * and reads each reply to its end. Returns how many distinct replies there were.
   */
  public static long sendMutatedCopies(int port, byte[] valid, int count) {
    return mutatedCopies(valid, count)
        .map(bytes -> {
          try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
            socket.getOutputStream().write(bytes);
            socket.shutdownOutput();
            return Arrays.hashCode(socket.getInputStream().readAllBytes());
          } catch (ConnectException e) {
            throw new AssertionError(e);
          } catch (IOException reset) {
            return 0;
          }
        })
        .distinct()
        .count();
  }

  /**
   * Returns systematic corruptions of valid bytes: every proper prefix, a bit flip in each byte,
   * the bytes with a zero appended, and all-zero, all-ones and random bytes of the same size.
   */
  public static Stream<Bytes> variantsOf(Bytes valid, Random random) {
    Stream.Builder<Bytes> all = Stream.builder();
    for (int i = 0; i < valid.size(); i++) {
      byte[] flipped = valid.toByteArray();
      flipped[i] ^= (byte) (1 << random.nextInt(Byte.SIZE));
      all.add(Bytes.of(flipped)).add(valid.slice(0, i));
    }
    byte[] other = new byte[valid.size()];
    all.add(Bytes.of(other)).add(valid.concat(Bytes.of(new byte[1])));
    Arrays.fill(other, (byte) 0xff);
    all.add(Bytes.of(other));
    for (int i = 0; i < RANDOM_VARIANTS; i++) {
      random.nextBytes(other);
      all.add(Bytes.of(other));
    }
    return all.build();
  }

  private static Bytes edit(Bytes bytes, Random random) {
    int at = random.nextInt(bytes.size());
    Bytes before = bytes.slice(0, at);
    Bytes other = Bytes.of(new byte[] {
      random.nextBoolean()
          ? BOUNDARY_BYTES[random.nextInt(BOUNDARY_BYTES.length)]
          : (byte) random.nextInt()
    });
    return switch (random.nextInt(10)) {
      case 0 -> before;
      case 1 -> before.concat(bytes.slice(at + 1, bytes.size()));
      case 2 -> before.concat(other).concat(bytes.slice(at, bytes.size()));
      default -> before.concat(other).concat(bytes.slice(at + 1, bytes.size()));
    };
  }
}
