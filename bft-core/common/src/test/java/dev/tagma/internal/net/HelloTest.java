package dev.tagma.internal.net;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import org.junit.jupiter.api.Test;

class HelloTest {
  @Test
  void aPeerOfAnotherProtocolOrVersionIsRefusedWithTheReason() {
    Hello.checkHeader(header(1, 3), "tagma", 1);
    assertThatThrownBy(() -> Hello.checkHeader(header(2, 3), "tagma", 1))
        .hasMessage("it speaks wire versions 2 to 3, and this release speaks 1");
    assertThatThrownBy(() -> Hello.checkHeader(header(1, 1), "archive", 1))
        .hasMessage("it does not speak archive");
  }

  private static Decoder header(int lowest, int highest) {
    return new Decoder(
        new Encoder().text("tagma").number(lowest).number(highest).toArray());
  }
}
