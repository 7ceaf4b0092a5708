package dev.tagma.internal.sim;

import dev.tagma.internal.stage.Workers;
import java.util.ArrayList;
import java.util.List;
import java.util.random.RandomGenerator;

/** Workers on the caller's thread, which take the jobs that are ready in a seeded order. */
public record ShuffledWorkers(int count, RandomGenerator random) implements Workers {
  @Override
  public void runAll(List<Job> ready) {
    List<Job> waiting = new ArrayList<>(ready);
    while (!waiting.isEmpty()) {
      waiting.addAll(waiting.remove(random.nextInt(waiting.size())).run());
    }
  }
}
