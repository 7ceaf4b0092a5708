package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.Stream;

/** Bytes that are not quite, or not at all, what they should be. */
final class Damage {
  private static final int RANDOM_ONES = 20;

  private Damage() {}

  /** Returns each prefix, a flip in each byte, a longer one, and others of the same size. */
  static Stream<Bytes> of(Bytes real, Random random) {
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
}
