package dev.tagma.internal.script;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.Complaint;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.sim.Oracle;
import dev.tagma.internal.sim.Scheduler;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.Simulation;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A simulated cluster for a scripted schedule. Replicas are correct until the script takes one
 * over. Each step returns once all that follows from it has happened. Timers are long unless a test
 * asks otherwise, so that views change when the script says.
 */
public final class Script {
  public static final int INTERVAL = 4;
  public static final int WINDOW = 16;

  private static final long LONG_TIMEOUT_MILLIS = 40_000;

  public final Oracle oracle;
  public final Simulation sim;
  public final SimClient client;
  public final Wires wires;

  private final Map<String, Operation> named = new HashMap<>();

  private final Map<String, SimClient> callers = new LinkedHashMap<>();
  private final Map<String, SimClient.Pending> calls = new HashMap<>();

  /** Makes a cluster whose replicas have not started. */
  public Script(SimKeys keys, long seed, long timeoutMillis) {
    oracle = new Oracle(keys.cluster().protocol());
    sim = new Simulation(new Scheduler(seed), keys, timeoutMillis, () -> oracle.service(true));
    client = sim.newClient(SimKeys.WRITERS.get(0), 600_000);
    wires = new Wires(sim);
    sim.onEpoch(next -> oracle.onProtocol(next.protocol()));
  }

  public Script(ProtocolKind protocol, int f, long seed, Cadence cadence, long timeoutMillis) {
    this(new SimKeys(protocol, f, 0, cadence, UsigForm.HMAC), seed, timeoutMillis);
  }

  public Script(ProtocolKind protocol, int f, long seed, Cadence cadence) {
    this(protocol, f, seed, cadence, LONG_TIMEOUT_MILLIS);
  }

  public Script(ProtocolKind protocol, int f) {
    this(protocol, f, 1, new Cadence(INTERVAL, Cadence.MAX_BYTES));
  }

  /** Returns a cluster with f=1, and a checkpoint after so many slots. */
  public static Script withInterval(ProtocolKind protocol, int slots) {
    return new Script(protocol, 1, 1, new Cadence(slots, Cadence.MAX_BYTES));
  }

  /** Returns a cluster with the timers that users get. */
  public static Script withTimers(ProtocolKind protocol, int f) {
    return new Script(
        protocol,
        f,
        1,
        new Cadence(INTERVAL, Cadence.MAX_BYTES),
        Environment.DEFAULT_TIMEOUT_MILLIS);
  }

  public int[] allBut(int... left) {
    return IntStream.range(0, cluster().size())
        .filter(index -> IntStream.of(left).noneMatch(each -> each == index))
        .toArray();
  }

  public Script startAllBut(int... left) {
    return start(allBut(left));
  }

  /** Opens a session for each name, and from then on lets replicas hear no client. */
  public void open(String names) {
    for (String name : names.split(" ", -1)) {
      callers.put(name, sim.newClient(SimKeys.WRITERS.get(0), 600_000));
      complete(callers.get(name).call(Operation.NOTHING, outcome -> {}));
    }
    settle();
    wires.drop("c>*", ToReplica.Submit.class, ToReplica.Ask.class);
  }

  /** Has the client with a name make its command, and returns a batch of that. */
  public Batch call(String name) {
    SimClient.Pending call = oracle.write(callers.get(name), false, 0);
    calls.put(name, call);
    named.put(name, call.operation());
    return batch(now(), wires.last("c>*", ToReplica.Submit.class).envelope());
  }

  public boolean completed(String name) {
    return calls.get(name).outcome().isPresent();
  }

  /** Has all clients hear a message from a replica. */
  public void tellClients(int from, Encodable message) {
    Stream.concat(Stream.of(client), callers.values().stream())
        .forEach(each -> each.hear(new ReplicaId(from), message.encode()));
  }

  /** Returns how long something takes, in simulated time. */
  public long millisOf(Runnable steps) {
    long start = sim.scheduler().millis();
    steps.run();
    return sim.scheduler().millis() - start;
  }

  public Script start(int... replicas) {
    IntStream.of(replicas).forEach(index -> sim.replica(index).start());
    return this;
  }

  /** Completes writes, each in a slot of its own. */
  public void write(int count) {
    for (int i = 0; i < count; i++) {
      complete(oracle.write(client, false, 10));
    }
  }

  public void complete(SimClient.Pending call) {
    assertThat(sim.await(call)).isInstanceOf(Outcome.Done.class);
  }

  /** Lets everything that is going to happen, happen. */
  public void settle() {
    sim.scheduler().runFor(1_200);
    oracle.verify();
  }

  /** Ends the faults of the network, and has the correct replicas agree on a further write. */
  public void finish() {
    wires.heal();
    calls.values().forEach(this::complete);
    write(1);
    sim.awaitAgreement();
    oracle.verify();
  }

  /** Cuts a replica off from the other replicas, and not from clients. */
  public void isolate(int index) {
    wires.drop(index + ">*").drop("*>" + index);
  }

  /**
   * Has slots run at replica 0, and a view without it drop them. Under PBFT it needs the backups'
   * votes, of which they must not hear themselves.
   */
  public void letOnlyThePrimaryRun() {
    if (cluster().protocol() == ProtocolKind.PBFT) {
      wires.drop("123>123", dev.tagma.internal.pbft.Message.Vote.class);
    } else {
      isolate(0);
    }
  }

  /** Hands replicas f+1 complaints of a view, as if that many timers had run out. */
  public void depose(long view, int... replicas) {
    complain(view, replicas);
    settle();
  }

  /** Does the same, and returns at once. */
  public void complain(long view, int... replicas) {
    byte[] complaints = new PeerMessage.Complained(cluster().replicas().stream()
            .limit(cluster().f() + 1L)
            .map(id -> Complaint.sign(sim.keyring(id), id, view))
            .toList())
        .encode();
    sim.scheduler().runFor(1);
    IntStream.of(replicas).forEach(index -> sim.replica(index).hearFromAPeer(complaints));
  }

  /** Sends replicas commands with these names, one by one, from clients that never retry. */
  public void submit(String names, int... replicas) {
    Actor sender = actor(SimKeys.WRITERS.get(1));
    for (String name : names.split(" ", -1)) {
      sender.sendBytes(new ToReplica.Submit(false, envelope(name)).encode(), replicas);
      sim.scheduler().runFor(50);
    }
    settle();
  }

  /** Returns the names of the commands that have their places for good, in order. */
  public String order() {
    return named.keySet().stream()
        .filter(name -> oracle.placeOf(named.get(name)) > 0)
        .sorted(Comparator.comparingLong(name -> oracle.placeOf(named.get(name))))
        .collect(Collectors.joining(" "));
  }

  /** Returns a new session's first command. */
  public Envelope envelope(String name) {
    ClientId owner = SimKeys.WRITERS.get(1);
    named.put(name, oracle.issue(null, false, 0));
    Envelope.Header header =
        new Envelope.Header(owner, new SessionId(1, sim.scheduler().random().nextLong()), 0, 0);
    return Envelope.sign(header, List.of(named.get(name)), sim.keyring(owner));
  }

  public static Batch batch(long time, Envelope envelope) {
    return new Batch(time, Bytes.of(new byte[Batch.SEED_BYTES]), List.of(envelope));
  }

  public Batch batch(String name) {
    return batch(now(), envelope(name));
  }

  public Batch batch(long time) {
    return batch(time, envelope("#" + named.size()));
  }

  public Batch batch() {
    return batch(now());
  }

  public Batch forgedBatch() {
    Envelope.Header header = new Envelope.Header(client.id(), new SessionId(1, 1), 0, 0);
    return batch(
        now(), Envelope.sign(header, List.of(Oracle.forgedCommand()), sim.keyring(SimKeys.ROGUE)));
  }

  public long now() {
    return sim.scheduler().clock(() -> 0).wallMillis();
  }

  public Cluster cluster() {
    return sim.cluster();
  }

  public ToClient.Status status(int index) {
    sim.await("the replica has answered", () -> sim.status(index).isPresent());
    return sim.status(index).orElseThrow();
  }

  public long view(int index) {
    return status(index).executed().view();
  }

  public Actor actor(Principal identity) {
    return new Actor(sim, identity);
  }
}
