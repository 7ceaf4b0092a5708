package dev.tagma.internal.testing;

import dev.tagma.Bytes;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.Stream;

/** Bytes that are not quite, or not at all, what they should be. */
public final class Damage {
  private static final int RANDOM_ONES = 20;

  private static final byte[] EDGES = {
    0, 1, 2, 0x7f, (byte) 0x80, (byte) 0xff, '\n', '-', '9', ' ', ':'
  };

  private Damage() {}

  /**
   * Returns so many seeded copies, each with up to three bytes changed, added or removed, or cut
   * short. {@code -Dseeds} scales their number.
   */
  public static Stream<byte[]> copies(byte[] real, int count) {
    Random random = new Random(1);
    return Stream.generate(() -> {
          Bytes bytes = Bytes.of(real);
          for (int edits = 1 + random.nextInt(3); edits > 0 && !bytes.isEmpty(); edits--) {
            bytes = edit(bytes, random);
          }
          return bytes.toByteArray();
        })
        .limit(Math.max(1, (long) count * Integer.getInteger("tagma.seeds", 100) / 100));
  }

  /**
   * Sends such copies of a conversation to a port on loopback, and waits for the end of each reply.
   * Returns how many different replies there were.
   */
  public static long converse(int port, byte[] real, int count) {
    return copies(real, count)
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

  /** Returns each prefix, a flip in each byte, a longer one, and others of the same size. */
  public static Stream<Bytes> of(Bytes real, Random random) {
    Stream.Builder<Bytes> all = Stream.builder();
    for (int i = 0; i < real.size(); i++) {
      byte[] flipped = real.toByteArray();
      flipped[i] ^= (byte) (1 << random.nextInt(Byte.SIZE));
      all.add(Bytes.of(flipped)).add(real.slice(0, i));
    }
    byte[] other = new byte[real.size()];
    all.add(Bytes.of(other)).add(real.concat(Bytes.of(new byte[1])));
    Arrays.fill(other, (byte) 0xff);
    all.add(Bytes.of(other));
    for (int i = 0; i < RANDOM_ONES; i++) {
      random.nextBytes(other);
      all.add(Bytes.of(other));
    }
    return all.build();
  }

  private static Bytes edit(Bytes bytes, Random random) {
    int at = random.nextInt(bytes.size());
    Bytes before = bytes.slice(0, at);
    Bytes other = Bytes.of(new byte[] {
      random.nextBoolean() ? EDGES[random.nextInt(EDGES.length)] : (byte) random.nextInt()
    });
    return switch (random.nextInt(10)) {
      case 0 -> before;
      case 1 -> before.concat(bytes.slice(at + 1, bytes.size()));
      case 2 -> before.concat(other).concat(bytes.slice(at, bytes.size()));
      default -> before.concat(other).concat(bytes.slice(at + 1, bytes.size()));
    };
  }
}
