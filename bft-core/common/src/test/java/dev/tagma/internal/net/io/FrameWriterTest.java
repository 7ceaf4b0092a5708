package dev.tagma.internal.net.io;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.embedded.EmbeddedChannel;
import org.junit.jupiter.api.Test;

class FrameWriterTest {
  @Test
  void aMessageCountsAgainstTheByteBudgetUntilTheSocketHasTakenIt() {
    EmbeddedChannel stalled = new EmbeddedChannel(new ChannelOutboundHandlerAdapter() {
      @Override
      public void flush(ChannelHandlerContext context) {}
    });
    ByteBudget budget = new ByteBudget(3 << 20);
    FrameWriter writer = new FrameWriter(stalled, budget);

    writer.add(new byte[2 << 20]);
    stalled.runPendingTasks();
    assertThat(budget.tryAcquire(2 << 20)).isFalse();

    stalled.finishAndReleaseAll();
    writer.close();
    assertThat(budget.tryAcquire(3 << 20)).isTrue();
  }
}
