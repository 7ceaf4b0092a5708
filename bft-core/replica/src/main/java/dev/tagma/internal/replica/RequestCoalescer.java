package dev.tagma.internal.replica;

import dev.tagma.internal.stage.Stage;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;

/**
 * Passes the requests that one verifier has checked to the ordering stage in groups. A group is
 * passed on once each client that was waiting at the verifier has had a turn, so a request that
 * comes alone does not wait. Passing requests on one by one would make many small batches, each
 * with its own disk sync and messages on every replica.
 *
 * <p>Only tasks of that verifier may call this class.
 */
final class RequestCoalescer {
  private final Stage verifier;
  private final Executor ordering;
  private List<Runnable> requests = new ArrayList<>();

  RequestCoalescer(Stage verifier, Executor ordering) {
    this.verifier = verifier;
    this.ordering = ordering;
  }

  void add(Runnable request) {
    requests.add(request);
    if (requests.size() == 1) {
      // The coalescer is a source of its own, so its turn comes after one turn of each waiting
      // client.
      verifier.post(this, this::flush);
    }
  }

  private void flush() {
    List<Runnable> group = requests;
    requests = new ArrayList<>();
    ordering.execute(() -> group.forEach(Runnable::run));
  }
}
