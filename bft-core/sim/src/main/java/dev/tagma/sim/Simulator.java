package dev.tagma.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.server.service.ServiceFactory;
import dev.tagma.internal.sim.RandomRun;
import dev.tagma.internal.sim.workload.ServiceWorkload;
import dev.tagma.internal.yaml.EnumNames;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * Tests a service on a simulated cluster. For each seed, real replicas and clients run the service
 * while the network fails, replicas crash, and some replicas are Byzantine. Every command is
 * executed many times: on each replica, and again after restarts. All those executions must give
 * the same result and the same writes.
 *
 * <pre>{@code
 * Simulator.of(Bank::new)
 *     .commands(random -> Bank.transfer(random.nextInt(10), random.nextInt(10), random.nextInt(100)))
 *     .invariant(state -> assertEquals(0, Bank.total(state)))
 *     .run(1, 20);
 * }</pre>
 *
 * A seed always gives the same run, provided that the service and the generators use only their
 * arguments. Instances are immutable.
 */
public final class Simulator {
  private final ServiceWorkload.ServiceUnderTest underTest;
  private final ProtocolKind protocol;
  private final int f;

  private Simulator(ServiceWorkload.ServiceUnderTest underTest, ProtocolKind protocol, int f) {
    this.underTest = underTest;
    this.protocol = protocol;
    this.f = f;
  }

  /**
   * Returns a simulator that runs a service on MinBFT with f=1. Each start of a replica gets a new
   * instance from the supplier. As in {@link dev.tagma.replica.LocalCluster}, a service that holds
   * nothing but constants is metered against the default call budget. Any other service, and a
   * built-in one, runs unmetered.
   */
  public static Simulator of(Supplier<? extends Service> services) {
    return new Simulator(
        new ServiceWorkload.ServiceUnderTest(
            () -> ServiceFactory.meteredForTest(services.get()), List.of(), List.of(), List.of()),
        ProtocolKind.MINBFT,
        1);
  }

  /**
   * Returns a copy of this simulator with one more generator of commands. Clients choose among the
   * generators with equal probability.
   */
  public Simulator commands(Function<RandomGenerator, Bytes> generator) {
    return with(new ServiceWorkload.ServiceUnderTest(
        underTest.services(),
        plus(underTest.commands(), generator),
        underTest.queries(),
        underTest.invariants()));
  }

  /** Returns a copy of this simulator with one more generator of queries. */
  public Simulator queries(Function<RandomGenerator, Bytes> generator) {
    return with(new ServiceWorkload.ServiceUnderTest(
        underTest.services(),
        underTest.commands(),
        plus(underTest.queries(), generator),
        underTest.invariants()));
  }

  /**
   * Returns a copy of this simulator with one more invariant. The check is given the state after
   * each command that succeeds, and must throw if that state is wrong.
   */
  public Simulator invariant(Consumer<State> check) {
    return with(new ServiceWorkload.ServiceUnderTest(
        underTest.services(),
        underTest.commands(),
        underTest.queries(),
        plus(underTest.invariants(), check)));
  }

  /**
   * Returns a copy of this simulator with another protocol and f.
   *
   * @param protocol the protocol's name, as in {@code cluster.yaml}
   * @param f how many replicas may be faulty
   * @throws IllegalArgumentException if there is no such protocol, or f is not from 1 to 10
   */
  public Simulator cluster(String protocol, int f) {
    if (f < 1 || f > Limits.FAULTS) {
      throw new IllegalArgumentException("f must be from 1 to " + Limits.FAULTS + ", not " + f);
    }
    return new Simulator(underTest, EnumNames.choose(ProtocolKind.class, protocol), f);
  }

  /**
   * Runs the seeds from {@code firstSeed} to {@code lastSeed}, both included, on this thread.
   *
   * @throws AssertionError if the service is not deterministic or breaks an invariant, with a
   *     message that names the seed and the command; or if no command succeeded in any run
   * @throws IllegalArgumentException if there is no generator of commands, or {@code lastSeed} is
   *     below {@code firstSeed}
   */
  public void run(long firstSeed, long lastSeed) {
    if (underTest.commands().isEmpty()) {
      throw new IllegalArgumentException("there is nothing to run; call commands(...) first");
    }
    if (lastSeed < firstSeed) {
      throw new IllegalArgumentException(
          "the last seed, " + lastSeed + ", is below the first, " + firstSeed);
    }
    List<Optional<String>> failures = LongStream.rangeClosed(firstSeed, lastSeed)
        .mapToObj(this::runSeed)
        .distinct()
        .toList();
    if (failures.stream().allMatch(Optional::isPresent)) {
      throw new AssertionError("no command succeeded, so no invariant was checked: "
          + failures.get(0).orElseThrow());
    }
  }

  /**
   * Runs one seed. Returns how its last command failed if no command succeeded, and otherwise
   * empty.
   */
  private Optional<String> runSeed(long seed) {
    ServiceWorkload workload = new ServiceWorkload(underTest);
    new RandomRun(protocol, f, seed, workload).run();
    return workload.failureIfNoneSucceeded();
  }

  private Simulator with(ServiceWorkload.ServiceUnderTest changed) {
    return new Simulator(changed, protocol, f);
  }

  private static <T> List<T> plus(List<T> list, T added) {
    return Stream.concat(list.stream(), Stream.of(requireNonNull(added))).toList();
  }
}
