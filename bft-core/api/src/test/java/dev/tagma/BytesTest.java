package dev.tagma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.ReadOnlyBufferException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class BytesTest {
  @Test
  void changingAnArrayThatItTookOrReturnedDoesNotChangeIt() {
    byte[] source = {1, 2, 3};
    Bytes bytes = Bytes.of(source);

    source[0] = 9;
    bytes.toByteArray()[1] = 9;
    assertThat(bytes.asByteBuffer().get(2)).isEqualTo((byte) 3);
    assertThatThrownBy(() -> bytes.asByteBuffer().put((byte) 9))
        .isInstanceOf(ReadOnlyBufferException.class);

    assertThat(bytes.toByteArray()).containsExactly(1, 2, 3);
  }

  @Test
  void ordersAsUnsignedWithAPrefixFirst() {
    List<Bytes> sorted =
        List.of(Bytes.EMPTY, of(0), of(0, 0), of(1), of(127), of(128), of(255), of(255, 0));
    List<Bytes> shuffled = new ArrayList<>(sorted);
    Collections.shuffle(shuffled, new Random(1));

    Collections.sort(shuffled);

    assertThat(shuffled).isEqualTo(sorted);
  }

  @Test
  void slicesAndJoins() {
    Bytes whole = Bytes.utf8("año");

    assertThat(whole.slice(0, 1).concat(whole.slice(1, 4)))
        .isEqualTo(whole)
        .hasSameHashCodeAs(whole);
    assertThat(whole.startsWith(Bytes.utf8("añ"))).isTrue();
    assertThat(whole.startsWith(Bytes.utf8("años"))).isFalse();
    assertThatThrownBy(() -> whole.slice(2, 5)).isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> whole.slice(3, 2)).isInstanceOf(IndexOutOfBoundsException.class);
  }

  @Test
  void toStringEscapesAndTruncatesToOneShortLine() {
    assertThat(Bytes.utf8("a\n\\")).hasToString("a\\x0a\\x5c");
    assertThat(Bytes.utf8("x".repeat(1000))).hasToString("x".repeat(64) + "... (1000 bytes)");
  }

  private static Bytes of(int... values) {
    byte[] bytes = new byte[values.length];
    for (int i = 0; i < values.length; i++) {
      bytes[i] = (byte) values[i];
    }
    return Bytes.of(bytes);
  }
}
