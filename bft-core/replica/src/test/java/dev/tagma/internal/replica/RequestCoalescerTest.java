package dev.tagma.internal.replica;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.stage.StageExecutor;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

class RequestCoalescerTest {
  @Test
  void requestsArePassedOnTogetherAfterOneRoundHoweverManyAClientHasQueued() {
    StageExecutor executor = new StageExecutor("verify", Throwable::printStackTrace);
    Stage verifier = executor.newStage("test");
    BlockingQueue<Runnable> ordering = new LinkedBlockingQueue<>();
    RequestCoalescer coalescer = new RequestCoalescer(verifier, ordering::add);
    StringBuilder ordered = new StringBuilder();
    for (String client : List.of("a", "a", "a", "b", "c")) {
      verifier.post(client, () -> coalescer.add(() -> ordered.append(client)));
    }
    CompletableFuture<Boolean> idle = new CompletableFuture<>();
    verifier.post("a", () -> verifier.whenDrained(() -> idle.complete(true)));

    executor.start();
    idle.join();
    executor.stop();

    for (Runnable together : ordering) {
      together.run();
      ordered.append(' ');
    }
    assertThat(ordered).hasToString("abca a ");
  }
}
