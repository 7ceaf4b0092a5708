package dev.tagma.internal.replica;

import dev.tagma.internal.stage.Stage;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;

/**
 * Passes a verifier's requests on together, once the clients that were waiting have had their
 * turns. Passed on as each was checked, they would make many small batches, each with its own sync
 * and messages on every replica. A request that comes alone does not wait. Only that verifier may
 * call this.
 */
final class Convoy {
  private final Stage verifier;
  private final Executor ordering;
  private List<Runnable> requests = new ArrayList<>();

  Convoy(Stage verifier, Executor ordering) {
    this.verifier = verifier;
    this.ordering = ordering;
  }

  void add(Runnable request) {
    requests.add(request);
    if (requests.size() == 1) {
      verifier.post(this, this::leave);
    }
  }

  private void leave() {
    List<Runnable> leaving = requests;
    requests = new ArrayList<>();
    ordering.execute(() -> leaving.forEach(Runnable::run));
  }
}
