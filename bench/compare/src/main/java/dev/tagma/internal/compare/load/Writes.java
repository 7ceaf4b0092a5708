package dev.tagma.internal.compare.load;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.util.concurrent.ThreadLocalRandom;

/**
 * The keys and values that every system is given. The keys are those of {@code redis-benchmark}.
 */
public final class Writes {
  public static final int KEY_BYTES = 16;
  public static final int VALUE_BYTES = 100;

  private Writes() {}

  /** Returns the key of a number, such as {@code key:000000000042}. */
  public static byte[] key(long number) {
    byte[] key = "key:000000000000".getBytes(US_ASCII);
    int at = KEY_BYTES;
    for (long rest = number; rest > 0; rest /= 10) {
      key[--at] = (byte) ('0' + rest % 10);
    }
    return key;
  }

  static byte[] randomKey(int keys) {
    return key(ThreadLocalRandom.current().nextInt(keys));
  }

  /** Returns a value that no store can compress. */
  public static byte[] randomValue() {
    byte[] value = new byte[VALUE_BYTES];
    ThreadLocalRandom.current().nextBytes(value);
    return value;
  }
}
