package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.client.BlockFailure;
import dev.tagma.internal.blocks.client.StoreRepair;
import dev.tagma.internal.blocks.client.VolumeIo;
import dev.tagma.internal.blocks.coding.PreparePayload;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.engine.ViolationError;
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
 * One seed's simulation of a block store under random faults. Clients read, write and trim two
 * blocks. Meanwhile up to f servers are Byzantine or lose their disks, other clients are Byzantine,
 * any process crashes, and links stall and break. Then all faults stop except the Byzantine
 * servers, and every call must succeed.
 *
 * <p>A run with rewrites also has admins that start rewrites and crash. Its servers' clocks run
 * fast, so that writes which are under way can count as abandoned. A call may then fail, but only
 * if a fence has stopped a stalled or Byzantine write. No call may ever give a wrong result.
 */
final class RandomBlockRun {
  /**
   * The situations that the runs as a whole must reach, which shows that they exercise the rare
   * paths.
   */
  enum Event {
    F_SERVERS_BYZANTINE,
    SECOND_PREPARE,
    WHOLE_BLOCK,
    WRITE_BACK,
    WRITE_BACK_UNPROVEN,
    COMMIT_REFUSED,
    FRAGMENT_INCONSISTENT,
    STAGED_FRAGMENT_DROPPED,
    FORGED_BLOCK_READ,
    CLIENT_CRASHED,
    SERVER_REPAIRED,
    SERVER_REBUILT,
    COMMIT_FENCED
  }

  private static final int[][] F_AND_M_CHOICES = {
    {1, 2}, {1, 2}, {1, 3}, {1, 4}, {2, 3}, {2, 4}, {3, 4}
  };
  private static final List<ClientId> CLIENTS = List.of(
      SimBlockStore.WRITER, SimBlockStore.WRITER, SimBlockStore.READER, SimBlockStore.READER);
  private static final int HOT_BLOCKS = 2;
  private static final int CALLS_PER_CLIENT = 16;
  private static final byte[] ZEROS = new byte[SimBlockStore.BLOCK_BYTES];

  private final SimBlockStore sim;
  private final Scheduler scheduler;
  private final AdversaryKnowledge adversary;
  private final Set<Integer> byzantineServers = new TreeSet<>();
  private final ByzantineBlockClient byzantineClient;
  private final List<RegisterHistory> histories =
      Stream.generate(() -> new RegisterHistory(ZEROS)).limit(HOT_BLOCKS).toList();
  private final List<SimBlockClient> clients = new ArrayList<>();
  private final Set<Bytes> forged = new HashSet<>();
  private final Set<Event> events = EnumSet.noneOf(Event.class);
  private final Map<Digest, Long> firstPreparedMicros = new HashMap<>();
  private final Set<Digest> byzantineWrites = new HashSet<>();

  private final boolean rewrites;
  private boolean hasFenced;
  private int activeClients;
  /**
   * How many prepares and rewrites the correct servers have received. Numbers never skip, so no
   * timestamp number may exceed this.
   */
  private long prepares;

  RandomBlockRun(long seed, boolean rewrites) {
    this.rewrites = rewrites;
    int[] fAndM = F_AND_M_CHOICES[Math.floorMod(seed, F_AND_M_CHOICES.length)];
    sim = new SimBlockStore(seed, fAndM[0], fAndM[1]);
    scheduler = sim.scheduler;
    adversary = new AdversaryKnowledge(sim);
    byzantineClient = new ByzantineBlockClient(sim, adversary, byzantineServers);
    sim.onCall = this::observe;
    if (rewrites) {
      sim.serverClockRate = scheduler.pick(List.of(200L, 2_000L, 100_000L, 100_000L));
      sim.servers.forEach(SimBlockServer::crash);
      sim.servers.forEach(SimBlockServer::start);
    }
  }

  Set<Event> run() {
    List<Integer> order = new ArrayList<>(sim.codeParams.everyServer());
    Collections.shuffle(order, new Random(scheduler.random().nextLong()));
    byzantineServers.addAll(
        order.subList(0, sim.codeParams.f() - (scheduler.chance(0.25) ? 1 : 0)));
    byzantineServers.forEach(byzantineServer -> sim.server(byzantineServer).behaviour =
        new ByzantineServerBehaviour(sim, sim.server(byzantineServer), adversary));
    recordEvent(Event.F_SERVERS_BYZANTINE, byzantineServers.size() == sim.codeParams.f());
    SimBlockServer diskFaultServer = sim.server(order.get(sim.codeParams.f() - 1));

    LongSupplier normalDelay = sim.delayMicros;
    double stallProbability = scheduler.pick(List.of(0.0, 0.01, 0.1));
    int stallMicros = scheduler.pick(List.of(5_000, 50_000, 400_000));
    sim.delayMicros = () -> scheduler.chance(stallProbability)
        ? scheduler.random().nextInt(stallMicros)
        : normalDelay.getAsLong();
    for (ClientId id : CLIENTS) {
      clients.add(new SimBlockClient(sim, id));
      activeClients++;
      issueCalls(clients.size() - 1, CALLS_PER_CLIENT);
    }
    scheduler.every(
        2_000, () -> activeClients > 0, () -> sim.servers.forEach(SimBlockServer::start));
    int[] rewritesLeft = {rewrites ? 30 : 0};
    scheduler.every(
        scheduler.pick(List.of(3, 20, 100)),
        () -> activeClients > 0 && rewritesLeft[0]-- > 0,
        this::rewrite);
    int[] faultsLeft = {40};
    scheduler.every(
        scheduler.pick(List.of(1, 5, 40, 150)),
        () -> activeClients > 0 && faultsLeft[0]-- > 0,
        () -> injectFault(diskFaultServer));
    check(
        scheduler.runUntil(() -> activeClients == 0, 20 * SimBlockClient.TIMEOUT_MILLIS),
        ViolationError.Property.LIVE,
        "calls did not end");

    sim.delayMicros = normalDelay;
    sim.servers.forEach(SimBlockServer::crash);
    sim.servers.forEach(SimBlockServer::start);
    scheduler.runFor(1_000);
    if (rewrites) {
      scheduler.runFor(10 * SimBlockClient.TIMEOUT_MILLIS);
      if (IntStream.range(0, HOT_BLOCKS)
          .mapToObj(SimBlockStore.BLOCK::withIndex)
          .anyMatch(this::hasWriteBehindFence)) {
        new SimBlockClient(sim, SimBlockStore.ADMIN).repair(StoreRepair.Mode.REWRITE);
      }
    }
    checkAfterFaults();
    return events;
  }

  /**
   * Returns whether an unfinished rewrite has left a fence at one correct server above a write that
   * a correct server has staged or committed, and that the fenced server has not committed. Reads
   * of the block can then fail until it is rewritten.
   */
  private boolean hasWriteBehindFence(BlockId block) {
    List<BlockRecord> blockRecords = sim.servers.stream()
        .filter(server -> !byzantineServers.contains(server.index))
        .map(server -> server.blockRecord(block))
        .toList();
    return blockRecords.stream()
        .flatMap(blockRecord -> Stream.concat(
            Stream.of(blockRecord.latest().timestamp()),
            blockRecord.staged().stream().map(BlockRecord.StagedWrite::timestamp)))
        .anyMatch(timestamp -> blockRecords.stream()
            .anyMatch(other -> other.fence().isAfter(timestamp)
                && timestamp.isAfter(other.latest().timestamp())));
  }

  private void rewrite() {
    SimBlockClient admin = new SimBlockClient(sim, SimBlockStore.ADMIN);
    admin.startRepair(StoreRepair.Mode.REWRITE, outcome -> admin.crash(), why -> admin.crash());
    scheduler.after(
        scheduler.random().nextInt(scheduler.pick(List.of(20_000, 2_000_000))), admin::crash);
  }

  private void checkAfterFaults() {
    readEverything();
    StoreRepair.Outcome outcome =
        new SimBlockClient(sim, SimBlockStore.ADMIN).repair(StoreRepair.Mode.REPAIR);
    recordEvent(Event.SERVER_REPAIRED, !outcome.repaired().isEmpty());
    recordEvent(Event.SERVER_REBUILT, !outcome.rebuilt().isEmpty());
    check(
        byzantineServers.containsAll(outcome.absent().keySet()),
        ViolationError.Property.LIVE,
        "a repair left out " + outcome.absent());
    check(
        outcome.unreadable().isEmpty(),
        ViolationError.Property.LIVE,
        "a repair could not read " + outcome.unreadable());
    readEverything();
    for (int index = 0; index < HOT_BLOCKS; index++) {
      byte[] value = sim.randomBlock();
      RegisterHistory.Call call = histories.get(index).write(value);
      clients.get(0).write(SimBlockStore.BLOCK.withIndex(index), value);
      call.end(value);
    }
    readEverything();
    for (RegisterHistory history : histories) {
      check(history.isLinearizable(), ViolationError.Property.LIN, history.toString());
    }
  }

  private void readEverything() {
    for (SimBlockClient client : clients) {
      for (int index = 0; index < HOT_BLOCKS; index++) {
        histories.get(index).read().end(client.read(SimBlockStore.BLOCK.withIndex(index)));
      }
    }
  }

  private void issueCalls(int clientIndex, int callsLeft) {
    if (callsLeft == 0) {
      activeClients--;
      return;
    }
    Runnable next = () -> scheduler.after(
        scheduler.random().nextInt(scheduler.pick(List.of(1, 3_000, 20_000))),
        () -> issueCalls(clientIndex, callsLeft - 1));
    int index = scheduler.random().nextInt(HOT_BLOCKS);
    Consumer<BlockFailure> failed = why -> {
      check(
          why.equals(BlockFailure.CLOSED) || hasFenced, ViolationError.Property.LIVE, why.reason());
      next.run();
    };
    VolumeIo volumes = clients.get(clientIndex).volumes;
    long offset = (long) index * SimBlockStore.BLOCK_BYTES;
    if (CLIENTS.get(clientIndex).equals(SimBlockStore.READER) || scheduler.chance(0.3)) {
      RegisterHistory.Call call = histories.get(index).read();
      byte[] into = new byte[SimBlockStore.BLOCK_BYTES];
      volumes.read(
          SimBlockStore.VOLUME,
          offset,
          into,
          () -> {
            call.end(into);
            recordEvent(Event.FORGED_BLOCK_READ, forged.contains(Bytes.of(into)));
            next.run();
          },
          failed);
    } else if (scheduler.chance(0.1)) {
      List<RegisterHistory.Call> calls =
          histories.stream().map(history -> history.write(ZEROS)).toList();
      volumes.zero(
          SimBlockStore.VOLUME,
          0,
          100L * SimBlockStore.BLOCK_BYTES,
          () -> {
            calls.forEach(call -> call.end(ZEROS));
            next.run();
          },
          failed);
    } else {
      byte[] value = sim.randomBlock();
      adversary.learn(value);
      RegisterHistory.Call call = histories.get(index).write(value);
      volumes.write(
          SimBlockStore.VOLUME,
          offset,
          value,
          () -> {
            call.end(value);
            next.run();
          },
          failed);
    }
  }

  /**
   * Injects one random fault. Only the disk of {@code diskFaultServer} ever fails, and that server
   * counts among the f faulty ones.
   */
  private void injectFault(SimBlockServer diskFaultServer) {
    int index = scheduler.random().nextInt(HOT_BLOCKS);
    SimBlockServer server = scheduler.pick(sim.servers);
    switch (scheduler.random().nextInt(18)) {
      case 0 -> server.crash();
      case 1 -> server.crashSoon();
      case 2 -> sim.disconnect(link -> scheduler.chance(0.2));
      case 3 -> {
        int clientIndex = scheduler.random().nextInt(clients.size());
        clients.get(clientIndex).crash();
        clients.set(clientIndex, new SimBlockClient(sim, CLIENTS.get(clientIndex)));
        events.add(Event.CLIENT_CRASHED);
      }
      case 4 -> {
        if (scheduler.chance(0.3)) {
          diskFaultServer.loseDisk();
        } else {
          diskFaultServer.file.corruptAllSlots();
        }
      }
      case 5 -> {
        SimBlockClient admin = new SimBlockClient(sim, SimBlockStore.ADMIN);
        admin.startRepair(StoreRepair.Mode.REPAIR, outcome -> admin.crash(), why -> admin.crash());
      }
      case 6, 7, 8, 9 -> {
        byte[] value = sim.randomBlock();
        forged.add(Bytes.of(value));
        histories.get(index).write(value);
        byzantineClient.write(SimBlockStore.BLOCK.withIndex(index), value);
      }
      case 10, 11 -> sim.slowDown(0.25);
      default -> byzantineClient.writeBack(SimBlockStore.BLOCK.withIndex(index));
    }
    scheduler.every(
        scheduler.pick(List.of(2, 30, 300)),
        () -> activeClients > 0 && server.handler() == null,
        server::start);
  }

  private void observe(SimBlockStore.Call call) {
    if (byzantineServers.contains(call.server())) {
      return;
    }
    boolean isCorrectClient = !call.client().equals(SimBlockStore.BYZANTINE);
    if (call.request() instanceof BlockRequest.Prepare prepare) {
      prepares++;
      firstPreparedMicros.putIfAbsent(prepare.timestamp().digest(), scheduler.micros());
      if (!isCorrectClient) {
        byzantineWrites.add(prepare.timestamp().digest());
      }
      recordEvent(Event.SECOND_PREPARE, isCorrectClient && prepare.timestamp().number() > 0);
      recordEvent(
          Event.WHOLE_BLOCK,
          isCorrectClient && prepare.payload() instanceof PreparePayload.WholeBlock);
      recordEvent(
          Event.STAGED_FRAGMENT_DROPPED,
          isCorrectClient && call.reply() == BlockReply.Refusal.MISSING);
      recordEvent(Event.FRAGMENT_INCONSISTENT, call.reply() == BlockReply.Refusal.INCONSISTENT);
    } else if (call.request() instanceof BlockRequest.Rewrite) {
      prepares++;
    } else if (call.request() instanceof BlockRequest.WriteBack) {
      recordEvent(
          Event.WRITE_BACK,
          call.client().equals(SimBlockStore.WRITER)
              && call.reply() instanceof BlockReply.Prepared);
      recordEvent(Event.WRITE_BACK_UNPROVEN, call.reply() == BlockReply.Refusal.UNPROVEN);
    } else if (call.request() instanceof BlockRequest.Commit commit) {
      hasFenced |= isCorrectClient && call.reply() == BlockReply.Refusal.FENCED;
      // Check only the writer's commits. The Byzantine client also uses the reader's identity, with
      // timestamps that nobody wrote.
      if (call.reply() == BlockReply.Refusal.FENCED && call.client().equals(SimBlockStore.WRITER)) {
        checkWasStalled(commit.timestamp().digest());
      }
      recordEvent(
          Event.COMMIT_FENCED,
          call.client().equals(SimBlockStore.WRITER) && call.reply() == BlockReply.Refusal.FENCED);
      recordEvent(
          Event.COMMIT_REFUSED,
          call.client().equals(SimBlockStore.WRITER)
              && call.reply() == BlockReply.Refusal.UNPROVEN);
    }
    if (call.reply() instanceof BlockReply.Prepared prepared) {
      check(
          prepared.timestampProof().number() <= prepares,
          ViolationError.Property.BOUND,
          "a number has skipped");
    }
  }

  private void checkWasStalled(Digest write) {
    long ageMillis = (scheduler.micros() - firstPreparedMicros.getOrDefault(write, 0L))
        * sim.serverClockRate
        / 1000;
    check(
        byzantineWrites.contains(write)
            || ageMillis + 1 >= BlockRequest.Rewrite.ABANDONED_AFTER_MILLIS,
        ViolationError.Property.LIVE,
        "a fence stopped a write that was only " + ageMillis + " ms old");
  }

  private void recordEvent(Event event, boolean happened) {
    if (happened) {
      events.add(event);
    }
  }

  private static void check(boolean holds, ViolationError.Property property, String detail) {
    ViolationError.check(holds, property, () -> detail);
  }
}
