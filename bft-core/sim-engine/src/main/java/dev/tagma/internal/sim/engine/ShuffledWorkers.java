package dev.tagma.internal.sim.engine;

import dev.tagma.internal.stage.Workers;
import java.util.ArrayList;
import java.util.List;
import java.util.random.RandomGenerator;

/**
 * Workers that imitate parallel execution on the caller's thread, by running the ready jobs in a
 * seeded random order.
 */
public record ShuffledWorkers(int count, RandomGenerator random) implements Workers {
  @Override
  public void runAll(List<Job> ready) {
    List<Job> waiting = new ArrayList<>(ready);
    while (!waiting.isEmpty()) {
      waiting.addAll(waiting.remove(random.nextInt(waiting.size())).run());
    }
  }
}
