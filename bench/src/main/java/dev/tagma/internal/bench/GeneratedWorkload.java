package dev.tagma.internal.bench;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.client.ServiceException;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.text.Text;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * A workload whose calls a user's generators make. Each call comes from one of the generators,
 * which are equally likely. Only one thread at a time runs them, so they may keep state.
 *
 * <p>A call in which the service throws has been ordered and run like any other, so it counts. But
 * the user is told how many there were, since they may be cheaper than real work.
 */
public final class GeneratedWorkload implements Workload {
  private final List<CallGenerator> generators;
  private final RandomGenerator random = new SplittableRandom(1);

  private long calls;
  private long serviceErrors;
  private @Nullable String firstServiceError;

  public GeneratedWorkload(List<CallGenerator> generators) {
    this.generators = generators;
  }

  @Override
  public CompletableFuture<?> call(TagmaClient client) {
    CallGenerator generator;
    Bytes request;
    synchronized (this) {
      generator = generators.get(random.nextInt(generators.size()));
      request = generator.next(random);
      calls++;
    }
    // This is outside the lock, since it may wait for the callbacks, which take the lock.
    return (generator.makesQueries() ? client.query(request) : client.submit(request))
        .exceptionally(this::countServiceError);
  }

  private synchronized Bytes countServiceError(Throwable error) {
    if (!(error instanceof ServiceException)) {
      throw new CompletionException(error);
    }
    if (serviceErrors++ == 0) {
      firstServiceError = error.getMessage();
    }
    return Bytes.EMPTY;
  }

  @Override
  public synchronized Optional<String> checkRun() {
    long failed = serviceErrors;
    long all = calls;
    serviceErrors = 0;
    calls = 0;
    if (failed == 0) {
      return Optional.empty();
    }
    String message = "the service threw in %s of %s calls, at first: %s"
        .formatted(failed, all, Text.printable(requireNonNull(firstServiceError)));
    if (failed == all) {
      throw new FatalException(message + ". Check that the generator makes calls that it accepts");
    }
    return Optional.of(message);
  }
}
