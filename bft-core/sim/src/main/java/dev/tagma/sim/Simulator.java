package dev.tagma.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.server.Services;
import dev.tagma.internal.sim.RandomRun;
import dev.tagma.internal.sim.ServiceWorkload;
import dev.tagma.internal.yaml.Spelling;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * Tests a service on a simulated cluster. For each seed, real replicas and clients run it while the
 * network fails, replicas crash, and some lie. Every command is executed many times: on each
 * replica, and again after restarts. All those executions must give the same result and the same
 * writes.
 *
 * <pre>{@code
 * Simulator.of(Bank::new)
 *     .commands(random -> Bank.transfer(random.nextInt(10), random.nextInt(10), random.nextInt(100)))
 *     .invariant(state -> assertEquals(0, Bank.total(state)))
 *     .run(1, 20);
 * }</pre>
 *
 * A seed always gives the same run, if the service and the generators draw on nothing else.
 * Instances are immutable.
 */
public final class Simulator {
  private final ServiceWorkload.Subject subject;
  private final ProtocolKind protocol;
  private final int f;

  private Simulator(ServiceWorkload.Subject subject, ProtocolKind protocol, int f) {
    this.subject = subject;
    this.protocol = protocol;
    this.f = f;
  }

  /**
   * Returns a simulator of MinBFT with f=1. Each start of a replica gets a new service from the
   * supplier. A service that holds nothing but constants is metered against the default budget, and
   * any other runs as it is, by the rule of {@link dev.tagma.replica.LocalCluster}.
   */
  public static Simulator of(Supplier<? extends Service> services) {
    return new Simulator(
        new ServiceWorkload.Subject(
            () -> Services.meteredForTest(services.get()), List.of(), List.of(), List.of()),
        ProtocolKind.MINBFT,
        1);
  }

  /** Returns one with a further kind of command. Clients choose among the kinds evenly. */
  public Simulator commands(Function<RandomGenerator, Bytes> generator) {
    return with(new ServiceWorkload.Subject(
        subject.services(),
        plus(subject.commands(), generator),
        subject.queries(),
        subject.invariants()));
  }

  /** Returns one with a further kind of query. */
  public Simulator queries(Function<RandomGenerator, Bytes> generator) {
    return with(new ServiceWorkload.Subject(
        subject.services(),
        subject.commands(),
        plus(subject.queries(), generator),
        subject.invariants()));
  }

  /**
   * Returns one with a further check, which sees the state after each command that succeeds, and
   * throws if it is wrong.
   */
  public Simulator invariant(Consumer<State> check) {
    return with(new ServiceWorkload.Subject(
        subject.services(),
        subject.commands(),
        subject.queries(),
        plus(subject.invariants(), check)));
  }

  /**
   * Returns one of another cluster.
   *
   * @param protocol as in {@code cluster.yaml}
   * @param f how many replicas may be faulty
   * @throws IllegalArgumentException if there is no such protocol, or f is not from 1 to 10
   */
  public Simulator cluster(String protocol, int f) {
    if (f < 1 || f > Limits.FAULTS) {
      throw new IllegalArgumentException("f must be from 1 to " + Limits.FAULTS + ", not " + f);
    }
    return new Simulator(subject, Spelling.choose(ProtocolKind.class, protocol), f);
  }

  /**
   * Runs the seeds from the first to the last, both included, on this thread.
   *
   * @throws AssertionError naming the seed and the command, if the service is not deterministic or
   *     breaks an invariant; and if every command threw
   * @throws IllegalArgumentException if there are no commands, or no seeds
   */
  public void run(long firstSeed, long lastSeed) {
    if (subject.commands().isEmpty()) {
      throw new IllegalArgumentException("there is nothing to run; call commands(...) first");
    }
    if (lastSeed < firstSeed) {
      throw new IllegalArgumentException(
          "the last seed, " + lastSeed + ", is below the first, " + firstSeed);
    }
    List<Optional<String>> futilities = LongStream.rangeClosed(firstSeed, lastSeed)
        .mapToObj(this::runSeed)
        .distinct()
        .toList();
    if (futilities.stream().allMatch(Optional::isPresent)) {
      throw new AssertionError("no command succeeded, so no invariant was checked: "
          + futilities.get(0).orElseThrow());
    }
  }

  /** Returns how a command failed, if all did. */
  private Optional<String> runSeed(long seed) {
    ServiceWorkload workload = new ServiceWorkload(subject);
    new RandomRun(protocol, f, seed, workload).run();
    return workload.futility();
  }

  private Simulator with(ServiceWorkload.Subject changed) {
    return new Simulator(changed, protocol, f);
  }

  private static <T> List<T> plus(List<T> list, T added) {
    return Stream.concat(list.stream(), Stream.of(requireNonNull(added))).toList();
  }
}
