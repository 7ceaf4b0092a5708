package dev.tagma.internal.net;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import org.junit.jupiter.api.Test;

class GreetingTest {
  @Test
  void aPeerIsAdmittedIfItSpeaksThisVersionAndElseToldWhy() {
    Greeting.checkOpening(opening(1, 3), "tagma", 1);
    assertThatThrownBy(() -> Greeting.checkOpening(opening(2, 3), "tagma", 1))
        .hasMessage("it speaks wire versions 2 to 3, and this release speaks 1");
    assertThatThrownBy(() -> Greeting.checkOpening(opening(1, 1), "archive", 1))
        .hasMessage("it does not speak archive");
  }

  private static Decoder opening(int lowest, int highest) {
    return new Decoder(
        new Encoder().text("tagma").number(lowest).number(highest).toArray());
  }
}
