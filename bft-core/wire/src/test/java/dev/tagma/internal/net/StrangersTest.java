package dev.tagma.internal.net;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.channel.embedded.EmbeddedChannel;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class StrangersTest {
  @Test
  void theOldestUnfinishedHandshakeMakesRoom() {
    Strangers strangers = new Strangers(2);
    EmbeddedChannel known = new EmbeddedChannel();
    strangers.admit(known, known.newSucceededFuture());
    List<EmbeddedChannel> waiting =
        Stream.generate(EmbeddedChannel::new).limit(3).toList();

    waiting.forEach(channel -> strangers.admit(channel, channel.newPromise()));

    assertThat(known.isOpen()).isTrue();
    assertThat(waiting).extracting(EmbeddedChannel::isOpen).containsExactly(false, true, true);
  }
}
