package dev.tagma.internal.store;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;

class WriteSequenceTest {
  private final Random random = new Random(1);

  @Test
  void keysThatShareLongPrefixesAndEndInZerosSortAndScanLikeASortedMap() {
    assertLikeASortedMap(() -> {
      byte[] key = new byte[random.nextInt(random.nextInt(100) == 0 ? 9_000 : 14)];
      for (int i = 0; i < 3 && key.length > 0; i++) {
        key[random.nextInt(key.length)] = new byte[] {1, 127, -128, -1}[random.nextInt(4)];
      }
      return Bytes.of(key);
    });
  }

  @Test
  void keysThatAllHaveOneHashAreToldApart() {
    assertThat(KeyHash.of(collidingKey())).isEqualTo(KeyHash.of(collidingKey()));

    assertLikeASortedMap(this::collidingKey);
  }

  /** Any bytes that are followed by their own CRC have the same CRC. */
  private Bytes collidingKey() {
    Bytes start = Bytes.utf8("key " + random.nextInt(2_000));
    return start.concat(Bytes.of(ByteBuffer.allocate(4)
        .order(ByteOrder.LITTLE_ENDIAN)
        .putInt(KeyHash.of(start))
        .array()));
  }

  private void assertLikeASortedMap(Supplier<Bytes> keys) {
    WriteSequence sequence = new WriteSequence();
    SortedWriteMap model = new SortedWriteMap(new TreeMap<>());
    List<StoreWrite> halfway = List.of();
    for (int step = 1; step <= 6_000; step++) {
      Bytes key = keys.get();
      byte[] value = new byte[random.nextInt(random.nextBoolean() ? 3 : 1_000)];
      random.nextBytes(value);
      Optional<Bytes> write = Optional.of(Bytes.of(value)).filter(unused -> random.nextInt(4) > 0);
      assertThat(sequence.get(key)).isEqualTo(model.get(key));
      sequence.put(key, write);
      model.put(key, write);
      Bytes end = keys.get();
      if (step % 50 == 0 && key.compareTo(end) < 0) {
        assertThat(range(sequence, key, end)).isEqualTo(range(model, key, end));
      }
      halfway = step == 3_000 ? new Writes(model).toList() : halfway;
    }
    WriteSequence firstHalf = new WriteSequence();
    firstHalf.addFirst(3_000, sequence);

    assertThat(sequence.latest().toList()).isEqualTo(new Writes(model).toList());
    assertThat(firstHalf.latest().toList()).isEqualTo(halfway);
  }

  private static List<Object> range(WriteMap writes, Bytes from, Bytes end) {
    List<Object> entries = new ArrayList<>();
    writes.range(from, end).forEachRemaining(entries::add);
    return entries;
  }
}
