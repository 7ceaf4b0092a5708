package dev.tagma.internal.sim;

import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.yaml.Spelling;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * One seed's run: clients work while the network misbehaves and replicas crash and lose power, one
 * by one and all at once. Then the faults end, and everything must complete and converge.
 */
public final class RandomRun {
  private static final long FAULTY_MILLIS = 4_000;
  private static final int CALLS_OUTSTANDING = 24;
  private static final long LOG_BYTES_PER_WINDOW_SLOT = 32 << 10;

  /** What happened in a run, so that a test can tell that its faults were real. */
  public record Report(
      long commands, long checkpointSlot, int blackouts, int tornLogs, long fingerprint) {}

  private final Scheduler scheduler;
  private final SplittableRandom random;
  private final Oracle oracle = new Oracle();
  private final Simulation sim;
  private final List<SimClient> clients = new ArrayList<>();
  private final int window;
  private boolean faulty = true;
  private int blackouts;

  private RandomRun(ProtocolKind protocol, int f, long seed) {
    scheduler = new Scheduler(seed);
    random = scheduler.random();
    Cadence cadence = new Cadence(random.nextInt(2, 7), random.nextInt(1 << 10, 32 << 10));
    window = cadence.window();
    sim = new Simulation(
        scheduler,
        new SimKeys(protocol, f, cadence, pick(List.of(UsigForm.values()))),
        oracle.service());
  }

  /**
   * Runs a seed.
   *
   * @throws AssertionError naming the seed, if a property is broken or a replica stops
   */
  public static Report run(ProtocolKind protocol, int f, long seed) {
    try {
      return new RandomRun(protocol, f, seed).run();
    } catch (Violation | RuntimeException e) {
      throw new AssertionError(
          Spelling.of(protocol) + " with f=" + f + " fails on seed " + seed + ": " + e.getMessage(),
          e);
    }
  }

  private Report run() {
    sim.heal();
    for (int i = random.nextInt(1, 5); i > 0; i--) {
      clients.add(sim.newClient(
          scheduler.chance(0.15) ? SimKeys.READER : pick(SimKeys.WRITERS),
          scheduler.chance(0.3) ? random.nextInt(100, 1500) : 120_000));
    }
    scheduler.every(random.nextInt(3, 30), () -> faulty, this::work);
    scheduler.every(random.nextInt(60, 500), () -> faulty, this::strike);
    scheduler.every(100, () -> true, this::checkBounds);
    scheduler.runFor(FAULTY_MILLIS);

    faulty = false;
    sim.heal();
    sim.await(
        "every call has ended",
        () -> clients.stream().allMatch(client -> client.outstanding() == 0));
    SimClient last = sim.newClient(SimKeys.WRITERS.get(0), 120_000);
    for (SimClient.Pending call : List.of(oracle.write(last, false, 0), oracle.read(last, false))) {
      Outcome outcome = sim.await(call);
      Violation.check(
          outcome instanceof Outcome.Done,
          Violation.Property.LIVE,
          () -> "a call on a healed cluster ended as " + outcome);
    }
    sim.awaitAgreement();
    oracle.verify();
    Violation.check(
        sim.network().rejections().isEmpty(),
        Violation.Property.VALID,
        () -> sim.network().rejections().toString());
    return new Report(
        oracle.commandsExecuted(),
        sim.status(0).orElseThrow().checkpoint(),
        blackouts,
        sim.replicas().stream().mapToInt(replica -> replica.disk().tornFiles()).sum(),
        sim.network().fingerprint());
  }

  private void work() {
    SimClient client = pick(clients);
    // A replica catches up from its peers' logs, so none may fall further behind than those reach.
    var executed =
        IntStream.range(0, sim.replicas().size()).mapToLong(sim::executed).summaryStatistics();
    if (executed.getMax() - executed.getMin() > window) {
      return;
    }
    for (int i = random.nextInt(1, 5); i > 0 && client.outstanding() < CALLS_OUTSTANDING; i--) {
      if (scheduler.chance(0.3)) {
        oracle.read(client, scheduler.chance(0.2));
      } else {
        oracle.write(client, scheduler.chance(0.05), random.nextInt(200));
      }
    }
  }

  private void strike() {
    SimReplica replica = pick(sim.replicas());
    switch (random.nextInt(10)) {
      case 0 ->
        sim.network()
            .setWeather(new SimNetwork.Weather(
                random.nextInt(100, 20_000), rarely(0.2), rarely(0.2), rarely(0.2)));
      case 1 -> {
        sim.network().setWeather(SimNetwork.Weather.CALM);
        sim.network().setFilter(SimNetwork.Filter.ALL);
      }
      case 2 -> {
        Set<Principal> deaf = Set.of(pick(sim.replicas()).id());
        boolean oneWay = random.nextBoolean();
        sim.network()
            .setFilter((from, to, message) ->
                !(deaf.contains(to) && (!oneWay || from.equals(replica.id()))));
      }
      case 3 -> replica.resetConnections();
      case 4 -> replica.setStallChance(rarely(0.03));
      case 5 ->
        replica.setSkew(
            scheduler.chance(0.8)
                ? random.nextInt(-2_000, 2_000)
                : random.nextInt(-12_000, 12_000));
      case 6 -> crash(replica, random.nextBoolean());
      case 7 -> replica.failAfter(random.nextInt(30), () -> crash(replica, scheduler.chance(0.7)));
      case 8 -> replica.failAfter(random.nextInt(30), this::blackout);
      default -> blackout();
    }
  }

  private void crash(SimReplica replica, boolean losesPower) {
    if (losesPower) {
      replica.cutPower();
    } else {
      replica.kill();
    }
    scheduler.after(random.nextInt(300_000), replica::start);
  }

  private void blackout() {
    blackouts++;
    sim.replicas().forEach(replica -> crash(replica, true));
  }

  private void checkBounds() {
    oracle.verify();
    for (SimReplica replica : sim.replicas()) {
      long bytes = replica.disk().bytes();
      Violation.check(
          bytes <= LOG_BYTES_PER_WINDOW_SLOT * window,
          Violation.Property.BOUND,
          () -> replica.id() + "'s log has " + bytes + " bytes");
    }
  }

  private double rarely(double highest) {
    return random.nextBoolean() ? 0 : random.nextDouble(highest);
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
