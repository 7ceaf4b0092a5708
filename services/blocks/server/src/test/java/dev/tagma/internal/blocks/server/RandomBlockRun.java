package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Payload;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.client.Failure;
import dev.tagma.internal.blocks.client.Repair;
import dev.tagma.internal.blocks.client.Volumes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.sim.Scheduler;
import dev.tagma.internal.sim.Violation;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * One seed's run. Clients read, write and trim two blocks while up to f servers lie or lose their
 * disks, other clients lie, anyone crashes, and links stall and break. Then all but the lying
 * servers mend their ways, and every call must succeed.
 *
 * <p>A run with rewrites also has admins that rewrite and crash. Its servers' clocks run fast, so
 * that writes which are under way can count as stalled. A call may fail only if a fence has stopped
 * a stalled or lying write, and none may give a wrong result.
 */
final class RandomBlockRun {
  /** What runs should reach. */
  enum Event {
    F_SERVERS_LIED,
    SECOND_PREPARE,
    WHOLE_BLOCK,
    WRITE_BACK,
    WRITE_BACK_UNPROVEN,
    COMMIT_REFUSED,
    FRAGMENT_INCONSISTENT,
    FRAGMENT_SWEPT_AWAY,
    FORGED_BLOCK_READ,
    CLIENT_CRASHED,
    SERVER_MENDED,
    SERVER_REBUILT,
    COMMIT_FENCED
  }

  private static final int[][] SHAPES = {{1, 2}, {1, 2}, {1, 3}, {1, 4}, {2, 3}, {2, 4}, {3, 4}};
  private static final List<ClientId> USERS =
      List.of(World.WRITER, World.WRITER, World.READER, World.READER);
  private static final int HOT_BLOCKS = 2;
  private static final int CALLS_PER_USER = 16;
  private static final byte[] ZEROS = new byte[World.BLOCK_BYTES];

  private final World world;
  private final Scheduler chance;
  private final Loot loot;
  private final Set<Integer> liars = new TreeSet<>();
  private final LyingClient rogue;
  private final List<RegisterHistory> histories =
      Stream.generate(() -> new RegisterHistory(ZEROS)).limit(HOT_BLOCKS).toList();
  private final List<SimUser> users = new ArrayList<>();
  private final Set<Bytes> forged = new HashSet<>();
  private final Set<Event> events = EnumSet.noneOf(Event.class);
  private final Map<Digest, Long> firstPreparedMicros = new HashMap<>();
  private final Set<Digest> roguesWrites = new HashSet<>();

  private final boolean rewrites;
  private boolean hasFenced;
  private int working;
  private long prepares;

  RandomBlockRun(long seed, boolean rewrites) {
    this.rewrites = rewrites;
    int[] shape = SHAPES[Math.floorMod(seed, SHAPES.length)];
    world = new World(seed, shape[0], shape[1]);
    chance = world.scheduler;
    loot = new Loot(world);
    rogue = new LyingClient(world, loot, liars);
    world.tap = this::observe;
    if (rewrites) {
      world.serverClockRate = chance.pick(List.of(200L, 2_000L, 100_000L, 100_000L));
      world.servers.forEach(SimServer::crash);
      world.servers.forEach(SimServer::start);
    }
  }

  Set<Event> run() {
    List<Integer> order = new ArrayList<>(world.shape.everyServer());
    Collections.shuffle(order, new Random(chance.random().nextLong()));
    liars.addAll(order.subList(0, world.shape.f() - (chance.chance(0.25) ? 1 : 0)));
    liars.forEach(
        liar -> world.server(liar).conduct = new LyingServer(world, world.server(liar), loot));
    note(Event.F_SERVERS_LIED, liars.size() == world.shape.f());
    SimServer unlucky = world.server(order.get(world.shape.f() - 1));

    LongSupplier calm = world.delayMicros;
    double stalls = chance.pick(List.of(0.0, 0.01, 0.1));
    int stallMicros = chance.pick(List.of(5_000, 50_000, 400_000));
    world.delayMicros =
        () -> chance.chance(stalls) ? chance.random().nextInt(stallMicros) : calm.getAsLong();
    for (ClientId id : USERS) {
      users.add(new SimUser(world, id));
      working++;
      work(users.size() - 1, CALLS_PER_USER);
    }
    chance.every(2_000, () -> working > 0, () -> world.servers.forEach(SimServer::start));
    int[] rewritesLeft = {rewrites ? 30 : 0};
    chance.every(
        chance.pick(List.of(3, 20, 100)),
        () -> working > 0 && rewritesLeft[0]-- > 0,
        this::rewrite);
    int[] faultsLeft = {40};
    chance.every(
        chance.pick(List.of(1, 5, 40, 150)),
        () -> working > 0 && faultsLeft[0]-- > 0,
        () -> fault(unlucky));
    check(
        chance.runUntil(() -> working == 0, 20 * SimUser.TIMEOUT_MILLIS),
        Violation.Property.LIVE,
        "calls did not end");

    world.delayMicros = calm;
    world.servers.forEach(SimServer::crash);
    world.servers.forEach(SimServer::start);
    chance.runFor(1_000);
    if (rewrites) {
      chance.runFor(10 * SimUser.TIMEOUT_MILLIS);
      if (IntStream.range(0, HOT_BLOCKS)
          .mapToObj(World.BLOCK::at)
          .anyMatch(this::hasWriteBehindFence)) {
        new SimUser(world, World.ADMIN).repair(Repair.Mode.REWRITE);
      }
    }
    finish();
    return events;
  }

  /** Returns whether a rewrite was cut short over a write that can still be committed elsewhere. */
  private boolean hasWriteBehindFence(BlockId block) {
    List<Dossier> dossiers = world.servers.stream()
        .filter(server -> !liars.contains(server.index))
        .map(server -> server.dossier(block))
        .toList();
    return dossiers.stream()
        .flatMap(dossier -> Stream.concat(
            Stream.of(dossier.latest().stamp()),
            dossier.staged().stream().map(Dossier.Staged::stamp)))
        .anyMatch(stamp -> dossiers.stream()
            .anyMatch(other ->
                other.fence().isAfter(stamp) && stamp.isAfter(other.latest().stamp())));
  }

  private void rewrite() {
    SimUser admin = new SimUser(world, World.ADMIN);
    admin.startRepair(Repair.Mode.REWRITE, outcome -> admin.crash(), why -> admin.crash());
    chance.after(chance.random().nextInt(chance.pick(List.of(20_000, 2_000_000))), admin::crash);
  }

  private void finish() {
    readEverything();
    Repair.Outcome outcome = new SimUser(world, World.ADMIN).repair(Repair.Mode.MEND);
    note(Event.SERVER_MENDED, !outcome.mended().isEmpty());
    note(Event.SERVER_REBUILT, !outcome.rebuilt().isEmpty());
    check(
        liars.containsAll(outcome.absent().keySet()),
        Violation.Property.LIVE,
        "a repair left out " + outcome.absent());
    check(
        outcome.unreadable().isEmpty(),
        Violation.Property.LIVE,
        "a repair could not read " + outcome.unreadable());
    readEverything();
    for (int index = 0; index < HOT_BLOCKS; index++) {
      byte[] value = world.randomBlock();
      RegisterHistory.Call call = histories.get(index).write(value);
      users.get(0).write(World.BLOCK.at(index), value);
      call.end(value);
    }
    readEverything();
    for (RegisterHistory history : histories) {
      check(history.isLinearizable(), Violation.Property.LIN, history.toString());
    }
  }

  private void readEverything() {
    for (SimUser user : users) {
      for (int index = 0; index < HOT_BLOCKS; index++) {
        histories.get(index).read().end(user.read(World.BLOCK.at(index)));
      }
    }
  }

  private void work(int who, int callsLeft) {
    if (callsLeft == 0) {
      working--;
      return;
    }
    Runnable next = () -> chance.after(
        chance.random().nextInt(chance.pick(List.of(1, 3_000, 20_000))),
        () -> work(who, callsLeft - 1));
    int index = chance.random().nextInt(HOT_BLOCKS);
    Consumer<Failure> failed = why -> {
      check(why.equals(Failure.CLOSED) || hasFenced, Violation.Property.LIVE, why.reason());
      next.run();
    };
    Volumes volumes = users.get(who).volumes;
    long offset = (long) index * World.BLOCK_BYTES;
    if (USERS.get(who).equals(World.READER) || chance.chance(0.3)) {
      RegisterHistory.Call call = histories.get(index).read();
      byte[] into = new byte[World.BLOCK_BYTES];
      volumes.read(
          World.VOLUME,
          offset,
          into,
          () -> {
            call.end(into);
            note(Event.FORGED_BLOCK_READ, forged.contains(Bytes.of(into)));
            next.run();
          },
          failed);
    } else if (chance.chance(0.1)) {
      List<RegisterHistory.Call> calls =
          histories.stream().map(history -> history.write(ZEROS)).toList();
      volumes.zero(
          World.VOLUME,
          0,
          100L * World.BLOCK_BYTES,
          () -> {
            calls.forEach(call -> call.end(ZEROS));
            next.run();
          },
          failed);
    } else {
      byte[] value = world.randomBlock();
      loot.learn(value);
      RegisterHistory.Call call = histories.get(index).write(value);
      volumes.write(
          World.VOLUME,
          offset,
          value,
          () -> {
            call.end(value);
            next.run();
          },
          failed);
    }
  }

  /** Only the unlucky server's disk fails, and it counts among the f. */
  private void fault(SimServer unlucky) {
    int index = chance.random().nextInt(HOT_BLOCKS);
    SimServer server = chance.pick(world.servers);
    switch (chance.random().nextInt(18)) {
      case 0 -> server.crash();
      case 1 -> server.crashSoon();
      case 2 -> world.disconnect(link -> chance.chance(0.2));
      case 3 -> {
        int who = chance.random().nextInt(users.size());
        users.get(who).crash();
        users.set(who, new SimUser(world, USERS.get(who)));
        events.add(Event.CLIENT_CRASHED);
      }
      case 4 -> {
        if (chance.chance(0.3)) {
          unlucky.loseDisk();
        } else {
          unlucky.file.rot();
        }
      }
      case 5 -> {
        SimUser admin = new SimUser(world, World.ADMIN);
        admin.startRepair(Repair.Mode.MEND, outcome -> admin.crash(), why -> admin.crash());
      }
      case 6, 7, 8, 9 -> {
        byte[] value = world.randomBlock();
        forged.add(Bytes.of(value));
        histories.get(index).write(value);
        rogue.write(World.BLOCK.at(index), value);
      }
      case 10, 11 -> world.slowDown(0.25);
      default -> rogue.writeBack(World.BLOCK.at(index));
    }
    chance.every(
        chance.pick(List.of(2, 30, 300)),
        () -> working > 0 && server.desk() == null,
        server::start);
  }

  private void observe(World.Call call) {
    if (liars.contains(call.server())) {
      return;
    }
    boolean isHonest = !call.client().equals(World.ROGUE);
    if (call.request() instanceof Request.Prepare prepare) {
      prepares++;
      firstPreparedMicros.putIfAbsent(prepare.stamp().digest(), chance.micros());
      if (!isHonest) {
        roguesWrites.add(prepare.stamp().digest());
      }
      note(Event.SECOND_PREPARE, isHonest && prepare.stamp().number() > 0);
      note(Event.WHOLE_BLOCK, isHonest && prepare.payload() instanceof Payload.Whole);
      note(Event.FRAGMENT_SWEPT_AWAY, isHonest && call.reply() == Reply.Refusal.MISSING);
      note(Event.FRAGMENT_INCONSISTENT, call.reply() == Reply.Refusal.INCONSISTENT);
    } else if (call.request() instanceof Request.Rewrite) {
      prepares++;
    } else if (call.request() instanceof Request.WriteBack) {
      note(
          Event.WRITE_BACK,
          call.client().equals(World.WRITER) && call.reply() instanceof Reply.Granted);
      note(Event.WRITE_BACK_UNPROVEN, call.reply() == Reply.Refusal.UNPROVEN);
    } else if (call.request() instanceof Request.Commit commit) {
      hasFenced |= isHonest && call.reply() == Reply.Refusal.FENCED;
      // The lying client also poses as the reader, with stamps that nobody wrote.
      if (call.reply() == Reply.Refusal.FENCED && call.client().equals(World.WRITER)) {
        checkWasStalled(commit.stamp().digest());
      }
      note(
          Event.COMMIT_FENCED,
          call.client().equals(World.WRITER) && call.reply() == Reply.Refusal.FENCED);
      note(
          Event.COMMIT_REFUSED,
          call.client().equals(World.WRITER) && call.reply() == Reply.Refusal.UNPROVEN);
    }
    if (call.reply() instanceof Reply.Granted granted) {
      check(
          granted.voucher().number() <= prepares, Violation.Property.BOUND, "a number has skipped");
    }
  }

  private void checkWasStalled(Digest write) {
    long ageMillis = (chance.micros() - firstPreparedMicros.getOrDefault(write, 0L))
        * world.serverClockRate
        / 1000;
    check(
        roguesWrites.contains(write) || ageMillis + 1 >= Request.Rewrite.ABANDONED_AFTER_MILLIS,
        Violation.Property.LIVE,
        "a fence stopped a write that was only " + ageMillis + " ms old");
  }

  private void note(Event event, boolean happened) {
    if (happened) {
      events.add(event);
    }
  }

  private static void check(boolean holds, Violation.Property property, String detail) {
    Violation.check(holds, property, () -> detail);
  }
}
