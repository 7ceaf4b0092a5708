package dev.tagma.internal.replica;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.stage.Crew;
import dev.tagma.internal.stage.Stage;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

class ConvoyTest {
  @Test
  void requestsLeaveTogetherAfterOneRoundHoweverMuchAClientHasQueued() {
    Crew crew = new Crew("verify", Throwable::printStackTrace);
    Stage verifier = crew.newStage();
    BlockingQueue<Runnable> ordering = new LinkedBlockingQueue<>();
    Convoy convoy = new Convoy(verifier, ordering::add);
    StringBuilder ordered = new StringBuilder();
    for (String client : List.of("a", "a", "a", "b", "c")) {
      verifier.post(client, () -> convoy.add(() -> ordered.append(client)));
    }
    CompletableFuture<Boolean> idle = new CompletableFuture<>();
    verifier.post("a", () -> verifier.whenDrained(() -> idle.complete(true)));

    crew.start();
    idle.join();
    crew.stop();

    for (Runnable together : ordering) {
      together.run();
      ordered.append(' ');
    }
    assertThat(ordered).hasToString("abca a ");
  }
}
