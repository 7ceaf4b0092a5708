package dev.tagma.internal.sim.script;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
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
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.replica.peer.Complaint;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.check.LinearizabilityOracle;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.keys.SimKeys;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A simulated cluster that a test drives step by step, to reproduce one particular schedule. Its
 * replicas are correct until the test takes one over with an {@link ScriptedIntruder}. Most steps
 * run the simulation until their effects have happened. Timeouts are long unless the test asks
 * otherwise, so views change only when the test makes them.
 */
public final class ScriptedCluster {
  /** The checkpoint interval in slots, unless a test chooses another. */
  public static final int INTERVAL = 4;
  /** The window, in slots, that results from that checkpoint interval. */
  public static final int WINDOW = 16;

  private static final long LONG_TIMEOUT_MILLIS = 40_000;

  public final LinearizabilityOracle oracle;
  public final Simulation sim;
  public final SimClient client;
  public final ScriptedNetwork network;

  /** The commands that the test has given names, by name. */
  private final Map<String, Operation> commandsByName = new HashMap<>();

  private final Map<String, SimClient> callers = new LinkedHashMap<>();
  private final Map<String, SimClient.SimCall> calls = new HashMap<>();

  /** Makes a cluster whose replicas have not started. */
  public ScriptedCluster(SimKeys keys, long seed, long timeoutMillis) {
    oracle = new LinearizabilityOracle(keys.cluster().protocol());
    sim = new Simulation(new Scheduler(seed), keys, timeoutMillis, () -> oracle.service(true));
    client = sim.newClient(SimKeys.WRITERS.get(0), 600_000);
    network = new ScriptedNetwork(sim);
    sim.onEpoch(next -> oracle.onProtocol(next.protocol()));
  }

  public ScriptedCluster(
      ProtocolKind protocol,
      int f,
      long seed,
      CheckpointInterval checkpointInterval,
      long timeoutMillis) {
    this(new SimKeys(protocol, f, 0, checkpointInterval, UsigForm.HMAC), seed, timeoutMillis);
  }

  public ScriptedCluster(
      ProtocolKind protocol, int f, long seed, CheckpointInterval checkpointInterval) {
    this(protocol, f, seed, checkpointInterval, LONG_TIMEOUT_MILLIS);
  }

  public ScriptedCluster(ProtocolKind protocol, int f) {
    this(protocol, f, 1, new CheckpointInterval(INTERVAL, CheckpointInterval.MAX_BYTES));
  }

  /** Returns a cluster with f=1 and a checkpoint interval of {@code slots} slots. */
  public static ScriptedCluster withInterval(ProtocolKind protocol, int slots) {
    return new ScriptedCluster(
        protocol, 1, 1, new CheckpointInterval(slots, CheckpointInterval.MAX_BYTES));
  }

  /**
   * Returns a cluster with the default timeout, so that its replicas start view changes by
   * themselves.
   */
  public static ScriptedCluster withTimers(ProtocolKind protocol, int f) {
    return new ScriptedCluster(
        protocol,
        f,
        1,
        new CheckpointInterval(INTERVAL, CheckpointInterval.MAX_BYTES),
        OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS);
  }

  /** Returns the ids of all replicas except the given ones. */
  public int[] allBut(int... excluded) {
    return IntStream.range(0, cluster().size())
        .filter(index -> IntStream.of(excluded).noneMatch(each -> each == index))
        .toArray();
  }

  public ScriptedCluster startAllBut(int... excluded) {
    return start(allBut(excluded));
  }

  /**
   * Opens a client session for each of the space-separated names. From then on the clients'
   * envelopes and their requests for replies are dropped, so the test decides which replica gets
   * which command.
   */
  public void openSessions(String names) {
    for (String name : names.split(" ", -1)) {
      callers.put(name, sim.newClient(SimKeys.WRITERS.get(0), 600_000));
      complete(callers.get(name).call(Operation.NOTHING, outcome -> {}));
    }
    runBriefly();
    network.drop("c>*", ToReplica.Submit.class, ToReplica.AskReply.class);
  }

  /**
   * Has the named client from {@link #openSessions} call a command, and returns a batch that holds
   * its envelope.
   */
  public Batch call(String name) {
    SimClient.SimCall call = oracle.write(callers.get(name), false, 0);
    calls.put(name, call);
    commandsByName.put(name, call.operation());
    return batch(now(), network.last("c>*", ToReplica.Submit.class).envelope());
  }

  public boolean completed(String name) {
    return calls.get(name).outcome().isPresent();
  }

  /** Delivers a message to all the test's clients at once, as if the given replica had sent it. */
  public void injectAtClients(int from, Encodable message) {
    Stream.concat(Stream.of(client), callers.values().stream())
        .forEach(each -> each.inject(new ReplicaId(from), message.encode()));
  }

  /** Runs some steps, and returns how much simulated time they took. */
  public long millisOf(Runnable steps) {
    long start = sim.scheduler().millis();
    steps.run();
    return sim.scheduler().millis() - start;
  }

  public ScriptedCluster start(int... replicas) {
    IntStream.of(replicas).forEach(index -> sim.replica(index).start());
    return this;
  }

  /** Makes {@code count} writes one after another, so that each completes in a slot of its own. */
  public void write(int count) {
    for (int i = 0; i < count; i++) {
      complete(oracle.write(client, false, 10));
    }
  }

  /** Runs the simulation until a call ends, and asserts that it succeeded. */
  public void complete(SimClient.SimCall call) {
    assertThat(sim.await(call)).isInstanceOf(CallOutcome.Done.class);
  }

  /**
   * Runs the simulation for 1.2 s, which is long enough for the effects of the previous step to
   * happen, and throws any violation that the oracle has found.
   */
  public void runBriefly() {
    sim.scheduler().runFor(1_200);
    oracle.verify();
  }

  /**
   * Ends a test by checking liveness and agreement. It stops dropping messages, completes the named
   * calls and one more write, and waits until the correct replicas agree.
   */
  public void finish() {
    network.heal();
    calls.values().forEach(this::complete);
    write(1);
    sim.awaitAgreement();
    oracle.verify();
  }

  /** Cuts a replica off from the other replicas. Clients can still reach it. */
  public void isolate(int index) {
    network.drop(index + ">*").drop("*>" + index);
  }

  /**
   * Forces the given replicas out of a view, as {@link #complain} does, and then runs the
   * simulation briefly.
   */
  public void forceViewChange(long view, int... replicas) {
    complain(view, replicas);
    runBriefly();
  }

  /**
   * Delivers f+1 complaints about a view to each of the given replicas, as if that many timers had
   * expired. It does not wait for the view change.
   */
  public void complain(long view, int... replicas) {
    byte[] complaints = new PeerMessage.Complained(cluster().replicas().stream()
            .limit(cluster().f() + 1L)
            .map(id -> Complaint.sign(sim.keyring(id), id, view))
            .toList())
        .encode();
    sim.scheduler().runFor(1);
    IntStream.of(replicas).forEach(index -> sim.replica(index).injectFromAPeer(complaints));
  }

  /**
   * Sends the replicas a new command for each of the space-separated names, one after another. Each
   * command has its own session, and is never retried.
   */
  public void submit(String names, int... replicas) {
    ScriptedSender sender = newSender(SimKeys.WRITERS.get(1));
    for (String name : names.split(" ", -1)) {
      sender.sendBytes(new ToReplica.Submit(false, envelope(name)).encode(), replicas);
      sim.scheduler().runFor(50);
    }
    runBriefly();
  }

  /** Returns the names of the commands that are final, in their order and separated by spaces. */
  public String finalOrder() {
    return commandsByName.keySet().stream()
        .filter(name -> oracle.placeOf(commandsByName.get(name)) > 0)
        .sorted(Comparator.comparingLong(name -> oracle.placeOf(commandsByName.get(name))))
        .collect(Collectors.joining(" "));
  }

  /**
   * Issues a command with the given name, and returns it in the first envelope of a new session.
   */
  public Envelope envelope(String name) {
    ClientId owner = SimKeys.WRITERS.get(1);
    commandsByName.put(name, oracle.issue(null, false, 0));
    Envelope.Header header =
        new Envelope.Header(owner, new SessionId(1, sim.scheduler().random().nextLong()), 0, 0);
    return Envelope.sign(header, List.of(commandsByName.get(name)), sim.keyring(owner));
  }

  public static Batch batch(long time, Envelope envelope) {
    return new Batch(time, Bytes.of(new byte[Batch.SEED_BYTES]), List.of(envelope));
  }

  public Batch batch(String name) {
    return batch(now(), envelope(name));
  }

  public Batch batch(long time) {
    return batch(time, envelope("#" + commandsByName.size()));
  }

  public Batch batch() {
    return batch(now());
  }

  /**
   * Returns a batch whose envelope claims to be a correct client's, but is signed with another
   * client's key.
   */
  public Batch forgedBatch() {
    Envelope.Header header = new Envelope.Header(client.id(), new SessionId(1, 1), 0, 0);
    return batch(
        now(),
        Envelope.sign(
            header,
            List.of(LinearizabilityOracle.forgedCommand()),
            sim.keyring(SimKeys.FAULTY_CLIENT)));
  }

  public long now() {
    return sim.scheduler().clock(() -> 0).wallMillis();
  }

  public ClusterConfig cluster() {
    return sim.cluster();
  }

  public ToClient.Status status(int index) {
    sim.await("the replica has answered", () -> sim.status(index).isPresent());
    return sim.status(index).orElseThrow();
  }

  public long view(int index) {
    return status(index).executed().view();
  }

  public ScriptedSender newSender(Principal identity) {
    return new ScriptedSender(sim, identity);
  }
}
